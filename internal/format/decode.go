package format

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format/avro"
	"github.com/scd2c/scd2c/internal/format/cdc"
	"github.com/scd2c/scd2c/internal/format/csv"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
	"github.com/scd2c/scd2c/internal/format/xlsx"
)

const parquetMagic = "PAR1"

var unsupportedFormats = []struct{ magic, name string }{
	{"\xd0\xcf\x11\xe0", "an .xls spreadsheet, or one with a password"},
	{"\xfd7zXZ\x00", "compressed with xz"},
	{"BZh91AY&SY", "compressed with bzip2"},
	{"\x1f\x8b", "compressed twice"},
}

// openAs opens src and chooses its syntax: any format but those of change capture.
func openAs(src Source, reading flow.Reading) (*textio.Input, flow.Format, error) {
	s, err := textio.Open(src)
	if err != nil {
		return nil, "", err
	}
	syntax, err := chooseSyntax(s, reading)
	return s, syntax, src.Wrap(0, err)
}

func chooseSyntax(s *textio.Input, reading flow.Reading) (flow.Format, error) {
	for _, unsupported := range unsupportedFormats {
		if strings.HasPrefix(s.Head, unsupported.magic) {
			return "", diag.Data.Errorf("the input is %s", unsupported.name).
				WithHint("save it as CSV, JSON Lines, Parquet, Avro or .xlsx; gzip and zstd are read as they are")
		}
	}
	switch binary := binaryFormat(s.Head); {
	case binary == "":
	case reading.Format == "", reading.Format == binary, reading.Format == flow.Debezium && binary == flow.Avro:
		return binary, nil
	default:
		return "", diag.Data.Errorf("the input is %s, not %s", binaryNames[binary], reading.Format).
			WithHint("correct source.format")
	}
	stated := cmp.Or(reading.Format, formatByName(s.Name))
	switch {
	case stated == flow.Parquet:
		return flow.Parquet, nil
	case s.Head == "" && binaryNames[stated] != "" && s.Location == nil:
		return "", diag.Data.Errorf("the input is empty, and so is not %s", binaryNames[stated]).
			WithHint("copy or export it again")
	case stated == flow.Workbook,
		stated == flow.Avro && s.Message == nil && !jsonStart.MatchString(s.Head): // Avro messages come as JSON
		return "", diag.Data.Errorf("the input is not %s", binaryNames[stated]).
			WithHint("export it again, or set source.format to what it is")
	}
	if err := s.ToUTF8(reading.Encoding); err != nil {
		return "", err
	}
	switch {
	case stated == flow.CSV, stated == "" && !jsonStart.MatchString(s.Head):
		return flow.CSV, nil
	case s.Location == nil && arrayStart.MatchString(s.Head):
		return flow.JSONArray, nil
	}
	return flow.JSONLines, nil
}

var binaryNames = map[flow.Format]string{
	flow.Parquet: "Parquet", flow.Avro: "an Avro container file", flow.Workbook: "an .xlsx workbook",
}

// Binary names the compression or the format that an input's first bytes show, or is "" if they may be text.
func Binary(head string) string {
	return cmp.Or(textio.Compression(head), binaryNames[binaryFormat(head)])
}

func binaryFormat(head string) flow.Format {
	switch {
	case strings.HasPrefix(head, avro.Magic):
		return flow.Avro
	case strings.HasPrefix(head, xlsx.Magic):
		return flow.Workbook
	// A CSV file may start with PAR1 too, but only Parquet has a control character after it.
	case len(head) > 4 && head[:4] == parquetMagic && head[4] < ' ' && !strings.ContainsAny(head[4:5], "\t\r\n"):
		return flow.Parquet
	}
	return ""
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*[{\]]|null\r?\n)`)
	// An object with a line break after its brace is indented, and is read like the elements of an array.
	arrayStart = regexp.MustCompile(`^\s*(\[|\{[ \t]*\r?\n\s*")`)
)

var extensions = map[string]flow.Format{
	".csv": flow.CSV, ".tsv": flow.CSV, ".json": flow.JSONLines, ".jsonl": flow.JSONLines, ".ndjson": flow.JSONLines,
	".parquet": flow.Parquet, ".pq": flow.Parquet, ".avro": flow.Avro, ".xlsx": flow.Workbook, ".xlsm": flow.Workbook,
}

func formatByName(name string) flow.Format {
	extension := strings.ToLower(filepath.Ext(name))
	if slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd"}, extension) {
		return formatByName(strings.TrimSuffix(name, filepath.Ext(name)))
	}
	return extensions[extension]
}

// Decode feeds the records of src to out, without converting them.
func Decode(src Source, cfg *Config, out record.Consumer) error {
	if len(cfg.Mappings) > 0 {
		out = newShaper(src, cfg, out)
	}
	out, err := withPlace(src, cfg, out)
	if err != nil {
		return err
	} else if src.Changes != nil {
		return cdc.DecodeChanges(src, cfg, out)
	}
	s, syntax, err := openAs(src, cfg.Reading)
	if err != nil {
		return err
	}
	switch {
	case s.Head == "":
		return nil
	case syntax == flow.Parquet:
		return parquet.Decode(s, out)
	case syntax == flow.CSV:
		return csv.Decode(s, cfg, out)
	case syntax == flow.Workbook:
		return xlsx.Decode(s, cfg, out)
	}
	items, columns, err := openItems(s, syntax, cfg.Rows)
	if err != nil {
		return err
	}
	if cfg.Format.HasEnvelope() {
		return cdc.Decode(s, items, cfg, out)
	}
	// A file of Debezium's messages is better refused for that than for its columns.
	if len(columns) > 0 && !record.Has(columns, "source", "op", "after") {
		if err := out.Header(s.At(0), columns, ""); err != nil {
			return err
		}
	}
	return json.Decode(s, items, cfg, out)
}

// openItems reads JSON, or Avro as JSON. Only Avro has columns.
func openItems(s *textio.Input, syntax flow.Format, rows string) (json.Items, []record.Cell, error) {
	if syntax != flow.Avro {
		return json.Split(s, syntax, rows), nil, nil
	}
	file, err := avro.Open(s)
	if err != nil {
		return nil, nil, err
	}
	return file.Each, file.Columns(), nil
}

// Detect returns the source's format, and tells the change-capture formats from plain JSON.
func Detect(src Source, r flow.Reading) (flow.Format, error) {
	if r.Format != "" {
		return r.Format, nil
	}
	s, syntax, err := openAs(src, r)
	if err != nil || syntax == flow.CSV || syntax == flow.Parquet || syntax == flow.Workbook {
		return syntax, err
	}
	items, _, err := openItems(s, syntax, r.Rows)
	if err != nil {
		return "", err
	}
	// A feed may start with heartbeats and tombstones, which do not show its format.
	const enough = 100
	var parser json.Parser
	format, seen, done := syntax, 0, errors.New("seen enough")
	err = items(func(item json.Item) error {
		members, _ := parser.Members(item.Text, nil)
		if payload, _, wrapped := json.UnwrapMessage(members); wrapped {
			members, _ = parser.Members(payload.Text, nil)
		}
		format = cmp.Or(json.EnvelopeFormat(members), format)
		seen++
		if seen == enough || format.HasEnvelope() {
			return done
		}
		return nil
	})
	if err != nil && !errors.Is(err, done) {
		return "", err
	}
	return format, nil
}

// Sheets returns the sheets that a workbook shows, and none for any other input.
func Sheets(src Source) []string {
	s, syntax, err := openAs(src, flow.Reading{})
	if err != nil || syntax != flow.Workbook {
		return nil
	}
	return xlsx.Sheets(s)
}

// FindRows returns the likely source.rows of an input that is one JSON document with its rows under a key, or "".
func FindRows(src Source, r flow.Reading) string {
	s, syntax, err := openAs(src, r)
	name := strings.ToLower(filepath.Base(src.Name))
	hasLines := strings.Contains(name, ".jsonl") || strings.Contains(name, ".ndjson")
	if err != nil || hasLines || syntax != flow.JSONLines && syntax != flow.JSONArray {
		return ""
	}
	if whole, _ := Detect(src, r); whole.HasEnvelope() { // one message
		return ""
	}
	return json.FindRows(s)
}
