// Package carrier writes the generators' JSON Lines in each of the other formats that a file can have.
//
// Equal input gives equal bytes, since a batch is known by those. Like the model, the package must import nothing of
// the product.
package carrier

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// Format is a way to write a file.
type Format struct {
	Name, Extension string
	Settings        []string // the keys of source that it needs
	Packs           bool     // it takes any lines, and not only rows of texts
	Sparse          bool     // a record can lack a field
	Headless        bool     // the fields are the spec's columns, in order
	NoEmptyText     bool     // an empty one is NULL
	// Write takes the columns that a header must name.
	Write func(columns []string, lines string) string
}

// Lines is the format that the generators write themselves.
var Lines = Format{Name: "jsonl", Extension: ".jsonl", Packs: true, Sparse: true,
	Write: func(_ []string, lines string) string { return lines }}

// Others are the rest.
var Others = []Format{
	{Name: "gzip", Extension: ".jsonl.gz", Packs: true, Sparse: true,
		Write: packed(func(to io.Writer) io.WriteCloser { return gzip.NewWriter(to) })},
	{Name: "zstd", Extension: ".jsonl.zst", Packs: true, Sparse: true,
		Write: packed(func(to io.Writer) io.WriteCloser {
			return must(zstd.NewWriter(to, zstd.WithZeroFrames(true)))
		})},
	{Name: "json", Extension: ".json", Settings: []string{"rows: data.items"}, Sparse: true, Write: document},
	{Name: "csv", Extension: ".csv", Write: plainCSV},
	{Name: "european csv", Extension: ".csv", Headless: true, Write: europeanCSV, Settings: []string{
		"format: csv", `delimiter: ";"`, "encoding: latin-1", "header: false", `null: "-"`, `escape: '\'`,
		`decimal_mark: ","`, `thousands_mark: "'"`, "date_order: dmy",
	}},
	{Name: "parquet", Extension: ".parquet", Write: parquetFile},
	{Name: "avro", Extension: ".avro", Write: avroFile},
	{Name: "xlsx", Extension: ".xlsx", Settings: []string{"sheet: Data"}, NoEmptyText: true, Write: workbook},
}

// Rows reads lines whose values are all texts or null.
func Rows(lines string) (rows []model.Row) {
	for line := range strings.Lines(lines) {
		var fields map[string]*string
		check(json.Unmarshal([]byte(line), &fields))
		row := model.Row{}
		for column, text := range fields {
			if text != nil {
				row[column] = *text
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// Cells spells a row's values in the order of the columns.
func Cells(row model.Row, columns []string, null string, spell func(text string) string) (cells []string) {
	for _, column := range columns {
		if text, present := row[column]; present {
			cells = append(cells, spell(text))
		} else {
			cells = append(cells, null)
		}
	}
	return cells
}

func packed(packer func(io.Writer) io.WriteCloser) func([]string, string) string {
	return func(_ []string, lines string) string {
		var file strings.Builder
		to := packer(&file)
		must(io.WriteString(to, lines))
		check(to.Close())
		return file.String()
	}
}

func document(_ []string, lines string) string {
	return `{"data": {"items": [` + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",\n") + "]}}\n"
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
