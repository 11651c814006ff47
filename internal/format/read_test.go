package format_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

const (
	cleanCSV     = "id,name,spend,born\n1,Zoë 🙂,1234.50,2001-03-24\n2,\"Bo, \"\"B\"\"\",-0.25,\n3,,7.00,1999-12-31\n"
	cleanColumns = "id bigint; name text; spend decimal(18,2); born date"
	cleanRows    = "1|Zoë 🙂|1234.50|2001-03-24\n2|Bo, \"B\"|-0.25|NULL\n3|NULL|7.00|1999-12-31"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

func inUTF16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func untidyFiles() map[string]string {
	objects := []string{
		`{"id":1,"name":"Zo\u00eb 🙂","spend":1234.50,"born":"2001-03-24"}`,
		`{"ID":2,"name":"Bo, \"B\"","spend":-0.25}`,
		`{"born":"1999-12-31","id":3,"name":null,"spend":7.00}`,
	}
	return map[string]string{
		"clean":           cleanCSV,
		"bom":             "\uFEFF" + cleanCSV,
		"crlf":            strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"cr":              strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"no last newline": strings.TrimSpace(cleanCSV),
		"blank rows":      "\n" + strings.Replace(cleanCSV, "\n2", "\n \n,,,\n2", 1) + ",,,\n\n",
		"title":           "Customers\nExported,2025-03-04\n\n" + cleanCSV,
		"padded title":    "Customers,,,\n" + cleanCSV,
		"joined files":    strings.Replace(cleanCSV, "\n3", "\nid,name,spend,born\n3", 1),
		"last separator":  strings.ReplaceAll(cleanCSV, "\n", ",\n"),
		"spaces": "id, name, spend, born\n1, Zoë 🙂, 1234.50, 2001-03-24\n2, \"Bo, \"\"B\"\"\", -0.25, \n" +
			"3, , 7.00, 1999-12-31\n",
		"tabs": "id \tname\tspend\tborn\n1\tZoë 🙂\t1,234.50\t3/24/2001\n2\tBo, \"B\"\t(0.25)\t\n" +
			"3\t\t7.00\tDec 31, 1999\n",
		"german": "sep=;\nid;name;spend;born\n1;Zoë 🙂;1.234,50;24.03.2001\n2;Bo, \"B\";-0,25;\n3;;7," +
			"00;31.12.1999\n",
		"utf-16":        inUTF16(cleanCSV, unicode.LittleEndian, unicode.UseBOM),
		"utf-16be":      inUTF16(cleanCSV, unicode.BigEndian, unicode.UseBOM),
		"gzip":          gzipped(cleanCSV[:20]) + gzipped(cleanCSV[20:]),
		"zstd":          zstded(cleanCSV),
		"json lines":    strings.Join(objects, "\r\n\n"),
		"json array":    "[" + strings.Join(objects, ",") + "]",
		"indented json": strings.ReplaceAll(strings.Join(objects, "\n"), "{", "{\n  "),
	}
}

func TestUntidyFilesReadAsTheCleanOne(t *testing.T) {
	for name, content := range untidyFiles() {
		t.Run(name, func(t *testing.T) {
			want := cleanRows
			if strings.Contains(name, "title") {
				want = "warning: -:…title\n" + want
			}
			expect(t, transcript(source("-", content), config(t, cleanColumns, flow.Reading{})), want)
			expect(t, inferred(format.Config{}, source("-", content)), cleanColumns)
		})
	}
}

func TestFiles(t *testing.T) {
	marker := `\N`
	unmarkedLE := inUTF16("id,name\n1,é\n", unicode.LittleEndian, unicode.IgnoreBOM)
	unmarkedBE := inUTF16("id,name\n1,é\n", unicode.BigEndian, unicode.IgnoreBOM)
	for _, c := range []struct {
		name, content string
		reading       flow.Reading
		want          string
	}{
		{"empty.csv", "", flow.Reading{}, ""},
		{"header.csv", "id,name\n", flow.Reading{}, ""},
		{"order.csv", "NAME , Id\n a ,1\n\"\",2\n\"x\r\n\"\"\ny\",\" 3\"\n", flow.Reading{}, "1| a \n2|\n3|x\r\n\"\ny"},
		{"marker.csv", "id,name\n1,\\N\n2,\n,\"\\N\"\n", flow.Reading{Null: &marker}, "1|NULL\n2|\nNULL|\\N"},
		{"unset-marker.csv", "id,name\n\\N,a\n", flow.Reading{}, "NULL|a"},
		{"headerless.csv", "1|a,b\n2|c\n", flow.Reading{Headerless: true}, "1|a,b\n2|c"},
		{"long-delimiter.csv", "id|@|name\n1|@|a|b\n", flow.Reading{Delimiter: "|@|"}, "1|a|b"},
		{"ragged.csv", "id,name\n1,a,b\n2\n3,c\n", flow.Reading{},
			"1|NULL bad line 2 [1]: the row has 3 fields…\n2|NULL bad line 3 [1]: …\n3|c"},
		{"ragged-late-key.csv", "name,id\na,1,2\n", flow.Reading{}, "NULL|NULL bad line 2 [0 1]: …"},
		{"nameless.csv", "id,name,\n1,a,x\n", flow.Reading{}, "1|NULL bad line 2 [1]: field 3 holds \"x\"…"},
		{"totals.csv", "name,id,\nTotal,1,\nb,2,\nTotal,3,\n", flow.Reading{},
			"1|Total\n2|b\nNULL|NULL bad line 4…totals…"},
		{"data-above-header.csv", "1,a\nid,name\n2,b\n", flow.Reading{},
			"error: data-above-header.csv:1: missing column…source.header: false…"},
		{"missing.csv", "id,naem\n", flow.Reading{},
			"error: missing.csv:1: missing column \"name\"\nhint: the input has \"naem\"…"},
		{"twice.csv", "id,name,ID\n", flow.Reading{}, "error: twice.csv:1: column \"ID\" appears twice…"},
		{"unknown.csv", "id,name,a,b\n", flow.Reading{},
			"error: unknown.csv:1: unknown column \"a\", \"b\"…on_new_column…"},
		{"open-quote.csv", "id,name\n1,\"a\n2,b\n", flow.Reading{}, "error: open-quote.csv:2: a quote opens…"},
		{"stray-quote.csv", "id,name\n1,\"a\"b\"\n", flow.Reading{}, "error: stray-quote.csv:2: a quoted field…"},
		{"1252.csv", "id,name\n1,\x80\xe9\n", flow.Reading{},
			"error: 1252.csv:2: the text is not valid UTF-8…source.encoding…"},
		{"1252.csv", "id,name\n1,\x80\xe9\n", flow.Reading{Encoding: "windows-1252"}, "1|€é"},
		{"not-1252.csv", "id,name\n1,é\n", flow.Reading{Encoding: "windows-1252"}, "error: …remove source.encoding"},
		{"surrogate.csv", inUTF16("id,name\n1,", unicode.LittleEndian, unicode.UseBOM) + "\x00\xd8", flow.Reading{},
			"error: surrogate.csv:2: …not valid UTF-16…"},
		{"lost.csv", "id,name\n1,a\x81\n", flow.Reading{Encoding: "windows-1252"}, "error: lost.csv:2: …WINDOWS-1252…"},
		{"kept.csv", "\ufeffid,name\n1,é\uFFFD\n", flow.Reading{Encoding: "latin-1"}, "1|é\uFFFD"},
		{"le.csv", unmarkedLE, flow.Reading{}, "error: le.csv: …UTF-16 without a byte-order mark…utf-16le…"},
		{"le.csv", unmarkedLE, flow.Reading{Encoding: "latin-1"}, "error: le.csv: …UTF-16 without a byte-order mark…"},
		{"le.csv", unmarkedLE, flow.Reading{Encoding: "utf-16"}, "1|é"},
		{"be.csv", unmarkedBE, flow.Reading{Encoding: "utf-16"}, "error: be.csv: …UTF-16 without a byte-order mark…"},
		{"be.csv", unmarkedBE, flow.Reading{Encoding: "utf-16be"}, "1|é"},
		{"32.csv", "\xff\xfe\x00\x00i\x00\x00\x00d\x00\x00\x00", flow.Reading{}, "error: 32.csv: …UTF-32…"},
		{"cut.csv.gz", gzipped("id,name\n1,a\n")[:30], flow.Reading{}, "error: cut.csv.gz: the input is cut short…"},
		{"cut.csv.zst", zstded("id,name\n1,a\n")[:15], flow.Reading{}, "error: cut.csv.zst: the input is cut short…"},
		{"book.xlsx", "PK\x03\x04", flow.Reading{}, "error: …cut short or damaged…"},
		{"book.xls", "\xd0\xcf\x11\xe0", flow.Reading{}, "error: …spreadsheet…"},
		{"wide.csv", strings.Repeat("a,", record.MaxColumns) + "a\n", flow.Reading{},
			"error: wide.csv:1: …4096 columns…"},
		{"long.csv", "id,name\n1," + strings.Repeat("a", record.MaxRecordBytes), flow.Reading{},
			"error: long.csv:2: …32 MiB…"},
		{"broken.jsonl", "{\"id\":1,\n[1]\n{\"id\":\"x\",\"name\":2}\n", flow.Reading{},
			"NULL|NULL bad line 1 [0 1]…\nNULL|NULL bad line 2…\nNULL|2 bad line 3 [0]: column \"id\": \"x\" is " +
				"not a valid bigint…"},
		{"two-on-a-line.jsonl", `{"id":1}{"id":2}`, flow.Reading{}, "NULL|NULL bad line 1…"},
		{"twice.jsonl", `{"id":1,"name":"a","Name":"b"}`, flow.Reading{}, "1|NULL bad line 1 [1]: …twice…"},
		{"absent.jsonl", `{"id":1}`, flow.Reading{}, "1|NULL\nwarning: absent.jsonl: no record has \"name\"…"},
		{"unknown.jsonl", `{"id":1,"nam":2}`, flow.Reading{},
			"error: unknown.jsonl:1: unknown column \"nam\"\nhint: …\"name\"?…"},
		{"tombstone.jsonl", "null\n", flow.Reading{}, "NULL|NULL bad line 1…tombstone…"},
		{"envelope.jsonl", `{"after":{},"source":{},"op":"c"}`, flow.Reading{},
			"error: envelope.jsonl:1: …source.format: debezium"},
		{"lines.json", "[\n{\"id\":1,\n\"name\":\"]}\\\"\"},\n\n7]", flow.Reading{}, "1|]}\"\nNULL|NULL bad line 5…"},
		{"broken-element.json", `[{"id":1,"name":NaN},{"id":2,"name":"b"},]`, flow.Reading{},
			"NULL|NULL bad line 1…is not a JSON object…\n2|b"},
		{"cut.json", `[{"id":1,"name":"a"},`, flow.Reading{}, "1|a\nerror: cut.json:1: …closing bracket…"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect(t, transcript(source(c.name, c.content), config(t, "id bigint; name text", c.reading)), c.want)
		})
	}
}

func TestCells(t *testing.T) {
	var none flow.Reading
	for _, c := range []struct {
		typ, cell string
		reading   flow.Reading
		want      string
	}{
		{"int", " ", none, "NULL"},
		{"int", "1,234", none, "NULL bad…source.decimal_mark…"},
		{"int", "1,234", flow.Reading{ThousandsMark: ","}, "1234"},
		{"int", "12,34,567", none, "1234567"},
		{"int", "1,23,4", none, "NULL bad…"},
		{"int", "1\u202f234-", none, "-1234"},
		{"int", "−１２", none, "-12"},
		{"int", "--1", none, "NULL bad…"},
		{"bigint", "1.23457E+15", none, "NULL bad…spreadsheet…"},
		{"double", "1.234", none, "1.234"},
		{"double", "1.234", flow.Reading{DecimalMark: ","}, "1234"},
		{"double", "1.5", flow.Reading{DecimalMark: ","}, "NULL bad…source.decimal_mark…"},
		{"double", "1,5", flow.Reading{DecimalMark: "."}, "NULL bad…"},
		{"double", "0,125", none, "0.125"},
		{"double", "1'234.5", none, "1234.5"},
		{"double", "1,5E-3", none, "0.0015"},
		{"boolean", "Yes", none, "true"},
		{"boolean", "maybe", none, "NULL bad…"},
		{"date", "03/04/2025", none, "NULL bad…source.date_order…"},
		{"date", "03/04/2025", flow.Reading{DateOrder: "dmy"}, "2025-04-03"},
		{"date", "03/04/2025", flow.Reading{DateOrder: "mdy"}, "2025-03-04"},
		{"date", "13/04/2025", flow.Reading{DateOrder: "mdy"}, "NULL bad…source.date_order mdy…"},
		{"date", "4/4/2025", none, "2025-04-04"},
		{"date", "2025/3/4", none, "2025-03-04"},
		{"date", "4-MAR-2025", flow.Reading{DateOrder: "mdy"}, "2025-03-04"},
		{"date", "13/04/25", none, "NULL bad…century…"},
		{"date", "20250304", none, "2025-03-04"},
		{"date", "45720", none, "NULL bad…source.time_unit…"},
		{"date", "20151", flow.Reading{TimeUnit: "ms"}, "2025-03-04"},
		{"timestamp", "March 4th, 2025 12:06 AM", none, "2025-03-04T00:06:00"},
		{"timestamptz", "Tue, 04 Mar 2025 05:06:07 +0100", none, "2025-03-04T04:06:07Z"},
		{"timestamp", "1741064767.25", none, "2025-03-04T05:06:07.250000"},
		{"timestamp", "1741064767000123", none, "2025-03-04T05:06:07.000123"},
		{"timestamp", "253402214400000", none, "NULL bad…source.time_unit…"},
		{"timestamp", "-1", flow.Reading{TimeUnit: "ms"}, "1969-12-31T23:59:59.999000"},
		{"timestamp", "1741064767000", flow.Reading{TimeUnit: "us"},
			"warning: …source.time_unit\n1970-01-21T03:37:44.767000"},
		{"timestamp", "1741064767000000001", none, "NULL bad…microsecond…"},
		{"time", "5:06:07 pm", none, "17:06:07"},
		{"blob", "AQI=", none, "AQI="},
		{"blob", "not base64", none, "NULL bad…"},
		{"json", `{"b":1.0, "a":2}`, none, `{"a":2,"b":1}`},
		{"text", flow.DebeziumUnavailable, none, "NULL bad…source.unavailable…"},
	} {
		t.Run(c.typ+" "+c.cell, func(t *testing.T) {
			content := "v\n\"" + strings.ReplaceAll(c.cell, `"`, `""`) + "\"\n"
			expect(t, transcript(source("a.csv", content), config(t, "v "+c.typ, c.reading)), c.want)
		})
	}
}

func TestAPointIsRefusedWhereItMayMarkThousands(t *testing.T) {
	for content, want := range map[string]string{
		"id\tv\n1\t1.234\n2\t2,5\n": "1|1.234\nerror: a.csv:2: …source.decimal_mark…",
		"id\tv\n1\t2,5\n2\t1.234\n": "1|2.5\nerror: a.csv:3: …source.decimal_mark…",
		"id;v\n1;1.234\n":           "1|1.234\nerror: a.csv:2: …source.decimal_mark…",
		"id;v\n1;1.234\n2;2.5\n":    "1|1.234\n2|2.5",
	} {
		expect(t, transcript(source("a.csv", content), config(t, "id int; v double", flow.Reading{})), want)
	}
}

func TestColumnsThatMayBeAbsentOrUnknown(t *testing.T) {
	cfg := config(t, "id int; added text", flow.Reading{})
	cfg.Columns[1].Optional, cfg.Retired = true, []string{"Old"}
	expect(t, transcript(source("a.csv", "old,id\nx,1\n"), cfg), "1|NULL")
	expect(t, transcript(source("a.jsonl", `{"old":"x","id":1}`), cfg), "1|NULL")

	err := format.Read(t.Context(), source("a.csv", "id,b,c\n"), cfg, nil)
	if !errors.Is(err, record.ErrUnknownColumn) || !strings.Contains(err.Error(), `unknown column "b", "c"`+"\n") {
		t.Errorf("got %v, want the unknown columns b and c", err)
	}
	cfg.IgnoreUnknown = true
	expect(t, transcript(source("a.csv", ",id,b\n0,1,x\n"), cfg), "1|NULL")
}

func TestRowsKnowTheirPlaceAndRecord(t *testing.T) {
	for content, want := range map[string]string{
		"id\n\"\n1\"\n\n2\n":                   "2.0 \"\n1\";5.0 2;",
		"[{\"id\":1},{\"id\":2},\n{\"id\":3}]": `1.0 {"id":1};1.1 {"id":2};2.0 {"id":3};`,
	} {
		got := ""
		err := format.Read(
			t.Context(),
			source("-", content),
			config(t, "id int", flow.Reading{}),
			func(row *format.Row) error {
				got += fmt.Sprintf("%d.%d %s;", row.Line, row.Index, row.Record())
				return nil
			},
		)
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestAGzipCutLateYieldsNoHalfRow(t *testing.T) {
	var content strings.Builder
	for i := range 60_000 {
		fmt.Fprintf(&content, "%d,complete\n", i*7919)
	}
	packed := gzipped("id,name\n" + content.String())
	err := format.Read(
		t.Context(),
		source("a.csv.gz", packed[:len(packed)-100]),
		config(t, "id int; name text", flow.Reading{}),
		func(row *format.Row) error {
			if row.Values[1].Text != "complete" {
				t.Errorf("line %d is half a row: %v", row.Line, row.Values)
			}
			return nil
		},
	)
	expect(t, fmt.Sprint(err), "a.csv.gz:59…cut short…")
}

func TestReadStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := format.Read(
		ctx,
		source("a.csv", cleanCSV),
		config(t, cleanColumns, flow.Reading{}),
		nil,
	); !errors.Is(
		err,
		context.Canceled,
	) {
		t.Errorf("got %v", err)
	}
}
