package format_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hamba/avro/v2/ocf"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
)

// checkRows reads src and checks what Read promises of every row and error, whatever the input.
func checkRows(t *testing.T, src format.Source, cfg format.Config) {
	var line int64
	index := -1
	err := format.Read(t.Context(), src, cfg, func(row *format.Row) error {
		if row.Line < line || row.Line == line && row.Index <= index {
			t.Errorf("row %d.%d follows row %d.%d", row.Line, row.Index, line, index)
		}
		line, index = row.Line, row.Index
		for i, v := range row.Values {
			if again, err := value.Parse(v.Text, cfg.Columns[i].Type); v.Valid && (err != nil || again != v) {
				t.Errorf("%q is not a canonical %s", v.Text, cfg.Columns[i].Type)
			}
		}
		if !utf8.ValidString(row.Record()) || !utf8.ValidString(fmt.Sprint(row.Problem)) ||
			len(row.Unreadable) > 0 && row.Problem == nil {
			t.Errorf("record %q, problem %q, unreadable %v", row.Record(), row.Problem, row.Unreadable)
		}
		if cfg.Format.HasEnvelope() && row.Problem == nil && (!row.Event.Time.Valid || row.Event.Stamp == nil) {
			t.Errorf("a good row has the event %v", row.Event)
		}
		if row.Problem != nil && len(format.RereadKeys(t.Context(), row.Record(), row.Context(), cfg)) == 0 {
			t.Errorf("the quarantined record %q has no row", row.Record())
		}
		if line > 1000 { // a few bytes can rightly stand for any number of rows
			return errEnough
		}
		return nil
	})
	if err != nil && diag.From(err).Kind == diag.Internal {
		t.Errorf("the input is not blamed: %v", err)
	}
}

var errEnough = diag.Data.Errorf("enough rows")

// checkInput reads an input with the given columns, and then with those that it shows.
func checkInput(t *testing.T, content string, reading flow.Reading) {
	src, cfg := source("-", content), config(t, cleanColumns, reading)
	cfg.IgnoreUnknown, cfg.Tombstones = true, reading.KeepAbsent
	for i := range cfg.Columns {
		cfg.Columns[i].Optional = i > 0
	}
	checkRows(t, src, cfg)

	cfg = format.Config{Reading: reading}
	columns, _ := infer.Columns(t.Context(), []format.Source{src}, cfg)
	for i, c := range columns {
		cfg.Columns = append(cfg.Columns, format.Column{Column: c, Key: i == 0})
	}
	checkRows(t, src, cfg)
}

// readings has the envelopes, and the settings that make a decoder take another way.
var readings = []flow.Reading{
	{}, {Format: flow.Debezium}, {Format: flow.Canal}, {Format: flow.Maxwell}, {Format: flow.Captured},
	{Format: flow.Debezium, KeepAbsent: true, Decimals: "base64", OnlyTable: "stock.part*",
		Mappings: flow.Mappings{"name": mapping("$message.source.file")}},
	{Escape: `\`, Null: new(`\N`), Encoding: "windows-1252", DecimalMark: ",", DateOrder: "dmy", TimeUnit: "ms"},
	{Headerless: true, Delimiter: "¦", TimeZone: "Europe/Oslo", OutOfRange: flow.RangeClamp, CutFinerTimes: true},
	{Rows: "data.rows", Mappings: flow.Mappings{"name": mapping("tags.0.name", "name")}},
}

// FuzzDecoders reaches compression, encodings, CSV, JSON, the envelopes, mappings and the quarantine's records.
func FuzzDecoders(f *testing.F) {
	for _, content := range untidyFiles() {
		f.Add(content, uint8(0))
	}
	addAs := func(kind flow.Format, content string) {
		for i, reading := range readings {
			if reading.Format == kind {
				f.Add(content, uint8(i))
			}
		}
	}
	for _, c := range envelopeCases {
		addAs(c.reading.Format, c.content)
	}
	const document = `{"_id":{"$oid":"0123456789abcdef01234567"},"id":{"$numberLong":"1"},"born":{"$date":5},` +
		`"spend":{"$numberDecimal":"1.5"},"name":{"$binary":{"base64":"AQI=","subType":"04"}}}`
	addAs(flow.Debezium, debezium("c", "null", strconv.Quote(document), fromMongo))
	addAs(flow.Debezium, strings.ReplaceAll(wrappedMessage, "\n", ""))
	addAs(flow.Captured, `{"copy":1,"commit":2,"time":5,"op":"upsert","row":{"id":"1","name":{"unchanged":true}}}`)
	addAs("", `{"data":{"rows":[{"id":1,"tags":[{"name":"a"}],"born":1741046400000}]}}`)
	addAs("", "id;name;spend\n1;\"a\\\"\xe9\";1,5\n2;\\N;\n2 rows\n")
	addAs("", "1¦a¦1.5¦infinity\n")
	f.Fuzz(func(t *testing.T, content string, which uint8) {
		reading := readings[int(which)%len(readings)]
		checkInput(t, content, reading)
		if src := source("-", content); reading.Format == "" {
			reading.Rows = format.FindRows(src, reading)
			if kind, err := format.Detect(src, reading); kind == "" && err == nil {
				t.Error("there is neither a format nor an error")
			}
		}
	})
}

// FuzzBinaryFiles reaches Parquet, Avro and workbooks. A change to a whole file seldom gets past its lengths and
// checksums, so it also builds sound files around a changed schema, row or piece of XML.
func FuzzBinaryFiles(f *testing.F) {
	const (
		whole = iota
		avroSchemaAndRow
		sheetAndEdit
		kinds
	)
	type nested struct {
		ID     int32            `parquet:"id,delta"`
		Tags   []string         `parquet:"tags,list"`
		Counts map[int32]int64  `parquet:"counts"`
		Name   *string          `parquet:"name,dict,snappy"`
		Legacy deprecated.Int96 `parquet:"legacy,zstd"`
	}
	files := []string{
		parquetOf(f, flatRow{ID: 1, Name: new("a"), Photo: []byte{1}}),
		parquetOf(f, nested{ID: 1, Tags: []string{"a"}, Counts: map[int32]int64{1: 2}, Name: new("a")}, nested{}),
		workbook(f, "", textRow("id", "v")+textRow("1", "a")),
	}
	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		files = append(files, avroFile(f, idAndText, codec, avroRow{"id": 1, "v": "a"}))
	}
	for _, content := range files {
		f.Add(uint8(whole), content, "")
	}
	for _, field := range [][2]string{
		{`["null","string"]`, "\x02\x02a"},
		{`{"type":"array","items":{"type":"map","values":"float"}}`, "\x02\x02\x02a1234\x00\x00"},
		{`["null",{"type":"record","name":"n","fields":[{"name":"n","type":["null","n"]}]}]`, "\x02\x02\x00"},
		{`{"type":"enum","name":"e","symbols":["A","B"]}`, "\x02"},
		{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, "\x04\x07\xcf"},
		{`{"type":"bytes","logicalType":"big-decimal"}`, "\x08\x04\x07\xcf\x04"},
		{`{"type":"fixed","name":"u","size":16,"logicalType":"uuid"}`, "0123456789abcdef"},
		{`{"type":"long","logicalType":"timestamp-micros"}`, "\x01"},
		{`{"type":"int","connect.name":"io.debezium.time.Date"}`, "\x0e"},
	} {
		f.Add(uint8(avroSchemaAndRow), `{"name":"id","type":"int"},{"name":"v","type":`+field[0]+`}`, "\x02"+field[1])
	}
	const cells = `<row r="2"><c r="A2" s="7"><v>1</v></c><c t="s"><v>1</v></c><c s="2"><f>A2</f><v>45720.2</v></c>` +
		`</row><row><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c><c s="4"><v>1.5E+3</v></c></row>`
	for _, edit := range []string{
		`</sheetData>|</sheetData><mergeCells><mergeCell ref="B2:B3"/></mergeCells>`,
		`<workbookPr |<workbookPr date1904="1"`, `00000|[$-409]d\.m\.yy h:mm;0.0%`, `b_x000D_|_xD83D__xDE42_`,
		`/xl/b.xml|../xl/b.xml`,
	} {
		f.Add(uint8(sheetAndEdit), textRow("id", "name", "born")+cells, edit)
	}
	f.Fuzz(func(t *testing.T, kind uint8, content, more string) {
		switch kind % kinds {
		case avroSchemaAndRow:
			content = handMadeAvro(content, []byte(more))
		case sheetAndEdit:
			old, edited, _ := strings.Cut(more, "|")
			content = workbook(t, "", content, cmp.Or(old, "|"), edited)
		}
		checkInput(t, content, flow.Reading{})
	})
}

// FuzzInferredTypesHoldTheirValues also reads the cells as each other type.
func FuzzInferredTypesHoldTheirValues(f *testing.F) {
	for _, cell := range []string{"1", "-0.50", "1,234.5", "1.5e10", "(3)", "2025-03-04", "13/4/2025 5:06 PM",
		"4 Mar 2025", "05:06:07", "true", "1741064767.5"} {
		f.Add(cell, cell)
		f.Add(cell, "12345678901234567")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if strings.Contains(a+b, "\x00") || strings.Contains(a+b, "debezium") {
			t.Skip("no type holds these")
		}
		quote := strings.NewReplacer(`"`, `""`)
		src := source("a.csv", fmt.Sprintf("id,v\n1,\"%s\"\n2,\"%s\"\n", quote.Replace(a), quote.Replace(b)))
		reading := flow.Reading{Delimiter: ","}
		for _, typ := range []string{"bigint", "decimal(9,2)", "double", "date", "time", "timestamptz", "json"} {
			checkRows(t, src, config(t, "id int; v "+typ, reading))
		}
		if columns := inferred(format.Config{Reading: reading}, src); strings.HasPrefix(columns, "id bigint; v ") {
			if got := transcript(src, config(t, columns, reading)); strings.Contains(got, "|NULL bad line") {
				t.Errorf("%s: %s", columns, got)
			}
		}
	})
}

func benchmarkRead(b *testing.B, name, header, row string, reading flow.Reading) {
	const rows = 20_000
	src := source(name, header+strings.Repeat(row, rows))
	cfg := config(b, "id bigint; name text; spend decimal(12,2); at timestamp; op text", reading)
	b.SetBytes(src.Size)
	b.ReportAllocs()
	for b.Loop() {
		if err := format.Read(b.Context(), src, cfg, func(*format.Row) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

func BenchmarkRead(b *testing.B) {
	const object = `{"id":1234567,"name":"Ann Lee","spend":1234.50,"at":"2025-03-04T05:06:07","op":"U"}`
	b.Run("csv", func(b *testing.B) {
		benchmarkRead(
			b,
			"a.csv",
			"id,name,spend,at,op\n",
			"1234567,Ann Lee,1234.50,2025-03-04T05:06:07,U\n",
			flow.Reading{},
		)
	})
	b.Run("jsonl", func(b *testing.B) { benchmarkRead(b, "a.jsonl", "", object+"\n", flow.Reading{}) })
	b.Run("debezium", func(b *testing.B) {
		benchmarkRead(b, "a.jsonl", "", debezium("u", object, object, fromMySQL), flow.Reading{Format: flow.Debezium})
	})
}
