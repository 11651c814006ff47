package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
)

func mapping(names ...string) flow.Mapping { return flow.Mapping{From: names} }

func TestFromAndDefault(t *testing.T) {
	city, either := flow.Mappings{"v": mapping("address.city")}, flow.Mappings{"v": mapping("Security", "Company")}
	fallback := flow.Mappings{"v": {HasDefault: true, Default: value.Of("I")}}
	for name, c := range map[string]struct {
		mappings      flow.Mappings
		content, want string
	}{
		"second name":     {either, "id, COMPANY\n1,a", "1|a"},
		"first name wins": {either, "id,Company,Security\n1,a,b\n2,a,", "1|b\n2|NULL"},
		"neither name":    {either, "id\n1", `error: -:1: missing column "Security"…`},
		"a name twice":    {either, "id,Company,company\n1,a,b", `error: -:1: column "Company" appears twice…`},
		"under a title": {flow.Mappings{"id": mapping("No"), "v": mapping("Company")},
			"Report\nNo,Company\n1,a", "warning: …title\n1|a"},
		"own name not read": {either, "id,v,Company\n1,a,b",
			`error: -:1: the input has "v", but …"Security", "Company"…`},
		"swapped":    {flow.Mappings{"id": mapping("v"), "v": mapping("id")}, `{"v":1,"id":"a"}`, "1|a"},
		"read twice": {flow.Mappings{"v": mapping("id")}, "id\n1", "1|1"},
		"key of a long row": {flow.Mappings{"id": mapping("no")}, "no,v\n1,a,b",
			"1|NULL bad line 2 [1]: the row has 3 fields…"},
		"key after a field": {flow.Mappings{"id": mapping("no"), "v": mapping("w")}, "w,no\na,1,2",
			"NULL|NULL bad line 2 [0 1]: the row has 3 fields…"},

		"path":           {city, `{"id":1,"Address":{"zip":1,"CITY":"Oslo"}}`, "1|Oslo"},
		"very name wins": {city, `{"id":1,"address":{"city":"Oslo"},"address.city":"Rome"}`, "1|Rome"},
		"dots inside": {flow.Mappings{"v": mapping("a.b.c")}, `{"id":1,"a":{"b.c":"x"}}` + "\n" +
			`{"id":2,"a.b":{"c":"y"}}`, "1|x\n2|y"},
		"element": {flow.Mappings{"v": mapping("tags.1.n")}, `{"id":1,"tags":[{},{"n":"x"}]}` + "\n" +
			`{"id":2,"tags":[]}`, "1|x\n2|NULL"},
		"JSON in a cell": {city, "id,address\n1,\"{\"\"city\"\":\"\"Oslo\"\"}\"\n2,", "1|Oslo\n2|NULL"},
		"through a scalar": {city, `{"id":1,"address":"Oslo"}`,
			`1|NULL bad line 1 [1]: column "v": "address" holds "Oslo", which is no object…`},
		"through an array": {city, `{"id":1,"address":[{"city":"Oslo"}]}`, `1|NULL bad line 1 [1]: …no object…`},
		"a member twice": {city, `{"id":1,"address":{"City":"a","CITY":"b"}}`,
			`1|NULL bad line 1 [1]: …"city" twice…`},
		"never there":     {city, `{"id":1,"address":null}`, "1|NULL\nwarning: -: no record has \"address.city\"…"},
		"still unknown":   {city, `{"id":1,"other":{}}`, `error: -:1: unknown column "other"…`},
		"default":         {fallback, "id\n1", "1|I"},
		"null is no lack": {fallback, `{"id":1}` + "\n" + `{"id":2,"v":null}`, "1|I\n2|NULL"},
		"default of a path": {flow.Mappings{"v": {From: []string{"a.b"}, HasDefault: true, Default: value.Of("I")}},
			`{"id":1,"a":null}` + "\n" + `{"id":2,"a":{"b":null}}`, "1|I\n2|NULL"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(
				t,
				transcript(source("-", c.content), config(t, "id int; v text", flow.Reading{Mappings: c.mappings})),
				c.want,
			)
		})
	}
}

func TestFromInMessages(t *testing.T) {
	reading := flow.Reading{
		Format:   flow.Debezium,
		Mappings: flow.Mappings{"id": mapping("part_id"), "v": mapping("$message.source.file")},
	}
	content := debezium(
		"u",
		`{"part_id":7}`,
		`{"part_id":8}`,
		fromMySQL,
	) + debezium(
		"d",
		`{"part_id":8}`,
		"null",
		fromMySQL,
	)
	expect(
		t,
		transcript(source("-", content), config(t, "id int; v text", reading)),
		"delete 7|NULL @…\nupsert 8|binlog.000042 @…\ndelete 8|NULL @…",
	)

	// Maxwell's old row has only what changed, and a change to the second name is no change of key.
	reading = flow.Reading{Format: flow.Maxwell, Mappings: flow.Mappings{"id": mapping("a", "b")}}
	content = maxwell("update", `"position":"b.1:4","commit":true,"data":{"a":1,"b":2},"old":{"b":3}`)
	expect(t, transcript(source("-", content), config(t, "id int", reading)), "upsert 1 @1,4,9223372036854775806"+when)

	cfg := config(
		t,
		"id int; v text",
		flow.Reading{Format: flow.Debezium, Mappings: flow.Mappings{"v": mapping("doc.city")}},
	)
	cfg.Unavailable, cfg.Columns[1].Placeholder = flow.DebeziumUnavailable, true
	content = debezium(
		"u",
		"null",
		`{"id":1,"doc":"{\"city\":\"Oslo\"}"}`,
		fromMySQL,
	) + debezium(
		"u",
		"null",
		`{"id":1,"doc":"__debezium_unavailable_value"}`,
		fromMySQL,
	)
	expect(t, transcript(source("-", content), cfg), "upsert 1|Oslo @…\nupsert 1|__debezium_unavailable_value @…")
}

func TestAbsentFields(t *testing.T) {
	cfg := config(t, "id int; a text; b text", flow.Reading{KeepAbsent: true})
	cfg.Columns[1].MayLack, cfg.Columns[2].MayLack = true, true
	for content, want := range map[string]string{`{"id":1,"a":null}` + "\n" + `{"id":1}` + "\n" +
		`{"id":1,"a":1,"b":2}`: "[2][1 2][]", "id,b\n1,": "[1]"} {
		got := ""
		err := format.Read(t.Context(), source("-", content), cfg, func(row *format.Row) error {
			got += fmt.Sprint(row.Absent)
			return nil
		})
		if got != want || err != nil {
			t.Errorf("%s: got %s, %v", content, got, err)
		}
	}
	cfg.Format = flow.Debezium
	expect(
		t,
		transcript(source("-", debezium("u", `{"id":1}`, `{"id":2,"a":"x"}`, fromMySQL)), cfg),
		`delete 1|…upsert 2|x|NULL …column "b": the update changes the key…`,
	)
}

func TestRows(t *testing.T) {
	for content, want := range map[string]string{
		`{"n":1,"s":"}\"]","data":{"skip":[{"id":9}],"Items":[{"id":1},{"id":2}],"ok":true}}`:      "1\n2",
		`{"data.items":[{"id":1}]}` + "\n" + `{"data":{"items":[]}} {"data":{"items":[{"id":2}]}}`: "1\n2",
		"{\n\"data\": {\"items\": [\n{\"id\": NaN},\n7,\n{\"id\": 3}\n]}}": "NULL bad " +
			"line 3 …\nNULL bad line 4 …\n3",
		`{"error":"try later"}`: `error: -:1: the document has no array at "data.items"; it has ` +
			`"error"…source.rows…`,
		`{"data":{"items":null}}`:                `error: -:1: the document has no array at "data.items"…`,
		`[{"id":1}]`:                             `error: -:1: the document has no array at "data.items"…`,
		`{"data":{"items":[{"id":1}]`:            "1\nerror: -:1: the input is cut short…",
		`{"data":{"items":[{"id":1}]},"next":"a`: "1\nerror: -:1: the input is cut short…",
		`{"data" {"items":[]}}`:                  "error: -:1: the JSON has an unexpected '{'…",
	} {
		expect(t, transcript(source("-", content), config(t, "id int", flow.Reading{Rows: "data.items"})), want)
	}
	expect(
		t,
		transcript(source("-", `{"items":[{"id":1}]}`), config(t, "id int", flow.Reading{})),
		`error: …if the rows are in "items", set source.rows…`,
	)

	topic := source("-", `{"items":[{"id":1},{"id":2}]}`+"\n"+`{"items":`+"\n"+`{"items":[{"id":3}]}`)
	topic.Message = func(int64) format.Message { return format.Message{} }
	expect(
		t,
		transcript(topic, config(t, "id int", flow.Reading{Rows: "items"})),
		"1\n2\nNULL bad line 2 …no array at \"items\"…\n3",
	)
}

func TestFindRows(t *testing.T) {
	for content, want := range map[string]string{
		`{"links":[{"a":1}],"ids":[1,2,3],"data":{"items":[{"id":1},{"id":2}]}}`: "data.items",
		`{"id":1,"lines":[{"n":1}]}` + "\n" + `{"id":2,"lines":[{"n":1}]}`:       "",
		`[{"id":1,"lines":[{"n":1}]}]`:                                           "",
		canal("INSERT", `"data":[{"id":"1"}]`):                                   "",
		`{"schema":{"fields":[{"field":"id"}]},"payload":{"id":1}}`:              "",
	} {
		if got := format.FindRows(source("a.json", content), flow.Reading{}); got != want {
			t.Errorf("%s: got %q", content, got)
		}
	}
}

func TestEscape(t *testing.T) {
	const content = `id,v` + "\n" + `1,"5\" nail, \"x\""` + "\n" + `2,"C:\\dir\n\\"` + "\n" + `3,a\\b` + "\n" +
		`4,"two\"` + "\n" + `lines"` + "\n" + `5,""`
	expect(
		t,
		transcript(source("-", content), config(t, "id int; v text", flow.Reading{Escape: `\`})),
		`1|5" nail, "x"`+"\n"+`2|C:\dir\n\`+"\n"+`3|a\\b`+"\n4|two\"\nlines\n5|",
	)
	expect(
		t,
		transcript(source("-", content), config(t, "id int; v text", flow.Reading{})),
		`error: -:2: …set source.escape: '\'`,
	)
}

func readOne(t *testing.T, typeName, text string, reading flow.Reading) string {
	return transcript(source("-", fmt.Sprintf(`{"v":%q}`, text)), config(t, "v "+typeName, reading))
}

func TestOutOfRange(t *testing.T) {
	for given, clamped := range map[string]string{
		"date infinity": "9999-12-31", "date -Infinity": "0001-01-01", "date 0000-00-00": "0001-01-01",
		"date 0044-03-15 BC": "0001-01-01", "date +10000-01-01": "9999-12-31",
		"timestamp 0000-00-00 00:00:00":         "0001-01-01T00:00:00",
		"timestamp 9223372036825200000":         "9999-12-31T23:59:59.999999",
		"timestamp -0001-12-31T00:00:00":        "0001-01-01T00:00:00",
		"timestamptz 9999-12-31T23:00:00-02:00": "9999-12-31T23:59:59.999999Z",
		"timestamptz -9223372036832400000":      "0001-01-01T00:00:00Z",
		"time 24:00:00":                         "23:59:59.999999", "time 838:59:59": "23:59:59.999999",
		"time -01:00:00": "00:00:00",
	} {
		typeName, text, _ := strings.Cut(given, " ")
		expect(
			t,
			readOne(t, typeName, text, flow.Reading{}),
			"NULL bad …hint: set source.out_of_range to as_null or clamp",
		)
		expect(t, readOne(t, typeName, text, flow.Reading{OutOfRange: flow.RangeAsNull}), "NULL")
		expect(t, readOne(t, typeName, text, flow.Reading{OutOfRange: flow.RangeClamp}), clamped)
	}
	for _, given := range []string{"date 2025-02-30", "date 2025-00-00", "timestamp 2025-03-04 24:00:00",
		"time 12:61:00", "double infinity"} {
		typeName, text, _ := strings.Cut(given, " ")
		expect(t, readOne(t, typeName, text, flow.Reading{OutOfRange: flow.RangeClamp}), "NULL bad …")
	}
	expect(
		t,
		inferred(
			format.Config{Reading: flow.Reading{OutOfRange: flow.RangeClamp}},
			source("-", "a,b\n2025-03-04,1\ninfinity,1\n0000-00-00,1"),
		),
		"a date; b bigint",
	)
}

func TestSubMicroseconds(t *testing.T) {
	for given, cut := range map[string]string{
		"timestamp 2025-03-04 10:00:00.1234569":           "2025-03-04T10:00:00.123456",
		"timestamptz 2025-03-04T10:00:00.999999999+01:00": "2025-03-04T09:00:00.999999Z",
		"timestamp 24.03.2025 10:00:00,1234567":           "2025-03-24T10:00:00.123456",
		"time 10:00:00.0000001":                           "10:00:00",
		"timestamp 1741082400123456789":                   "2025-03-04T10:00:00.123456",
		"timestamp 1741082400.1234567":                    "2025-03-04T10:00:00.123456",
	} {
		typeName, text, _ := strings.Cut(given, " ")
		expect(t, readOne(t, typeName, text, flow.Reading{}), "NULL bad …hint: set source.sub_microseconds: cut…")
		expect(t, readOne(t, typeName, text, flow.Reading{CutFinerTimes: true}), cut)
	}
	expect(
		t,
		inferred(
			format.Config{Reading: flow.Reading{CutFinerTimes: true}},
			source("-", "a,b\n2025-03-04 10:00:00.1234567,0.1234567"),
		),
		"a timestamp; b decimal(18,9)",
	)
}
