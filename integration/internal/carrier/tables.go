package carrier

import (
	"archive/zip"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/hamba/avro/v2"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/charmap"
)

func inQuotes(text string) string { return `"` + text + `"` }

func plainCSV(columns []string, lines string) string {
	text := strings.Join(columns, ",") + "\n"
	for _, row := range Rows(lines) {
		text += strings.Join(Cells(row, columns, "", inQuotes), ",") + "\n"
	}
	return text
}

var (
	fraction = regexp.MustCompile(`^(-?\d+)\.(\d+)$`)
	date     = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)$`)
)

func europeanCSV(columns []string, lines string) (text string) {
	for _, row := range Rows(lines) {
		text += strings.Join(Cells(row, columns, "-", func(cell string) string {
			return inQuotes(date.ReplaceAllString(fraction.ReplaceAllString(cell, "$1,$2"), "$3.$2.$1"))
		}), ";") + "\r\n"
	}
	return must(charmap.ISO8859_1.NewEncoder().String(text))
}

func parquetFile(columns []string, lines string) string {
	fields := parquet.Group{}
	for _, column := range columns {
		fields[column] = parquet.Optional(parquet.String())
	}
	var file strings.Builder
	schema := parquet.NewSchema("rows", fields)
	to := parquet.NewWriter(&file, schema)
	for _, row := range Rows(lines) {
		var values parquet.Row
		for i, field := range schema.Fields() {
			if text, present := row[field.Name()]; present {
				values = append(values, parquet.ByteArrayValue([]byte(text)).Level(0, 1, i))
			} else {
				values = append(values, parquet.NullValue().Level(0, 0, i))
			}
		}
		must(to.WriteRows([]parquet.Row{values}))
	}
	check(to.Close())
	return file.String()
}

// avroFile lays the container out itself, since the library writes the entries of its header in any order.
func avroFile(columns []string, lines string) string {
	const marker = "0123456789abcdef"
	var fields []string
	for _, column := range columns {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":["null","string"]}`, column))
	}
	rows, block, file := Rows(lines), avro.NewWriter(nil, 0), avro.NewWriter(nil, 0)
	for _, row := range rows {
		for _, column := range columns {
			text, present := row[column]
			if !present {
				block.WriteLong(0)
				continue
			}
			block.WriteLong(1)
			block.WriteString(text)
		}
	}
	file.WriteLong(1)
	file.WriteString("avro.schema")
	file.WriteString(`{"type":"record","name":"row","fields":[` + strings.Join(fields, ",") + "]}")
	file.WriteLong(0)
	must(io.WriteString(file, marker))
	if len(rows) > 0 {
		file.WriteLong(int64(len(rows)))
		file.WriteBytes(block.Buffer())
		must(io.WriteString(file, marker))
	}
	return "Obj\x01" + string(file.Buffer())
}

func workbook(columns []string, lines string) string {
	cell := func(text string) string { return `<c t="str"><v>` + text + "</v></c>" }
	rows := "<row>"
	for _, column := range columns {
		rows += cell(column)
	}
	for _, row := range Rows(lines) {
		rows += "</row><row>" + strings.Join(Cells(row, columns, "<c/>", cell), "")
	}
	return Workbook(rows + "</row>")
}

// Workbook has one sheet, named Data, with the rows that the XML gives.
func Workbook(rows string) string {
	link := func(kind, target string) string {
		return fmt.Sprintf(`<Relationships><Relationship Id="1" `+
			`Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s" Target=%q/></Relationships>`,
			kind, target)
	}
	var file strings.Builder
	archive := zip.NewWriter(&file)
	for _, part := range [][2]string{
		{"_rels/.rels", link("officeDocument", "xl/workbook.xml")},
		{"xl/workbook.xml", `<workbook xmlns:r="r"><sheets><sheet name="Data" r:id="1"/></sheets></workbook>`},
		{"xl/_rels/workbook.xml.rels", link("worksheet", "data.xml")},
		{"xl/data.xml", "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"},
	} {
		must(io.WriteString(must(archive.Create(part[0])), part[1]))
	}
	check(archive.Close())
	return file.String()
}
