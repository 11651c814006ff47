package format_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
)

// checkRows reads src and checks what Read promises of every row, whatever the input.
func checkRows(t *testing.T, src format.Source, cfg format.Config) {
	var line int64
	index := -1
	_ = format.Read(t.Context(), src, cfg, func(row *format.Row) error {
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
		return nil
	})
}

func FuzzDecoders(f *testing.F) {
	formats := []flow.Format{"", flow.Debezium, flow.Canal, flow.Maxwell}
	for _, content := range untidyFiles() {
		f.Add(content)
	}
	for _, c := range envelopeCases {
		f.Add(c.content)
	}
	f.Add(strings.ReplaceAll(wrappedMessage, "\n", ""))
	f.Add(avroFile(f, idAndText, "null", avroRow{"id": 1, "v": "a"}))
	f.Add(workbook(f, "", textRow("id", "v")+textRow("1", "a")))
	f.Fuzz(func(t *testing.T, content string) {
		if strings.HasPrefix(content, "PAR1") {
			t.Skip("the library allocates whatever a damaged footer asks for")
		}
		for _, kind := range formats {
			cfg := config(t, cleanColumns, flow.Reading{Format: kind})
			cfg.IgnoreUnknown = true
			checkRows(t, source("-", content), cfg)

			cfg = format.Config{Reading: cfg.Reading}
			columns, _ := infer.Columns(t.Context(), []format.Source{source("-", content)}, cfg)
			for i, c := range columns {
				cfg.Columns = append(cfg.Columns, format.Column{Column: c, Key: i == 0})
			}
			checkRows(t, source("-", content), cfg)
		}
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
