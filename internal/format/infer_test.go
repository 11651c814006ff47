package format_test

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

func TestInferredTypes(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-2|":                          "bigint",
		"007|8":                          "text",
		"+4912345|+4954321":              "text",
		"12345678901234567890123|1":      "text",
		"|":                              "text",
		"19.90|5.25":                     "decimal(18,2)",
		"3.14|0.875|1":                   "decimal(18,6)",
		"12345678901234.50|1.25":         "decimal(38,2)",
		"3.140000104904175|1":            "double",
		"0.12345678901234567890123|1":    "decimal(38,25)",
		"1.5e-7|2":                       "double",
		"1.23457E+15":                    "error: …spreadsheet…",
		"12E3|14E5":                      "text",
		"1|n/a":                          "text",
		"TRUE|false":                     "boolean",
		"Y|N":                            "text",
		"2025-03-04|2025-02-30":          "text",
		"2025-03-04|2025-03-04 05:06":    "timestamp",
		"2025-03-04T05:06:07+01:00":      "timestamptz",
		"2025-03-04T05:06:07.1234567Z":   "text",
		"2025-03-04T05:06Z|2025-03-04":   "timestamptz",
		"05:06:07|23:00:00.5":            "time",
		"1.2.3|10.0.1|1.10.12":           "text",
		"13/04/2025|03/04/2025":          "error: a.csv:3: column \"v\": …source.date_order…",
		"03/04/2025|soon":                "text",
		"1,234|5":                        "error: …source.decimal_mark…",
		"1,2|3,4":                        "error: …source.decimal_mark…",
		"555 123 456":                    "error: …list the column as text",
		"1,234.50|5.00":                  "decimal(18,2)",
		"kg|1.5|2.5":                     "error: a.csv:2: this row looks like units…",
		flow.DebeziumUnavailable + "|a1": "text",

		"01234567-89ab-cdef-0123-456789abcdef": "uuid",
		"01234567-89AB-CDEF-0123-456789ABCDEF": "text",
	} {
		content := "k,v\nx,\"" + strings.ReplaceAll(cells, "|", "\"\nx,\"") + "\"\n"
		expect(t, strings.TrimPrefix(inferred(format.Config{}, source("a.csv", content)), "k text; v "), want)
	}
}

func TestInfer(t *testing.T) {
	expect(t, inferred(format.Config{}, source("a.csv", "")), "")
	expect(t, inferred(format.Config{}, source("a.csv", "a,b\n")), "a text; b text")
	expect(t, inferred(format.Config{}, source("a.csv", "1,Ann\n2,Bo\n")), "error: a.csv:1: …source.header: false…")
	expect(t, inferred(format.Config{}, source("a.csv", "a,b\n1,2\nx,y,z\n3,4\n")), "a bigint; b bigint")
	expect(t, inferred(format.Config{AmbiguousAsText: true}, source("a.csv", "a\n03/04/2025\n")), "a text")
	expect(
		t,
		inferred(config(t, "a varchar(10)", flow.Reading{}), source("a.csv", "a,b\n03/04/2025,1\n")),
		"a varchar(10); b bigint",
	)
	expect(
		t,
		inferred(
			format.Config{},
			source("a.jsonl", `{"a":"12","b":[1],"c":1,"d":1}`),
			source("b.jsonl", `{"e":true,"B":"x","c":"x","d":0.5}`),
		),
		"a text; b json; c text; d decimal(18,6); e boolean",
	)
}

func TestAnInputOfOnlyBadRowsIsNotTakenForEmpty(t *testing.T) {
	messages := format.Config{Reading: flow.Reading{Format: flow.Debezium}}
	expect(t, inferred(format.Config{}, source("f", "{\"id\":1\n{\"id\":2\n")), "error: f:1: …is not a JSON object…")
	expect(t, inferred(messages, source("f", `{"id":1}`)), "error: f:1: …source.format: jsonl")
	expect(t, inferred(format.Config{}, source("f", "{\"id\":1\n{\"id\":2}\n")), "id bigint")
	expect(t, inferred(messages, source("f", "null\n"+`{"ts_ms":1}`)), "")
}
