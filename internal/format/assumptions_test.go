package format_test

import (
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

func TestTimeZone(t *testing.T) {
	for _, c := range []struct{ typeName, text, want string }{
		{"timestamptz", "2025-07-01 12:00", "2025-07-01T10:00:00Z"},
		{"timestamptz", "24.01.2025 12:00", "2025-01-24T11:00:00Z"},
		{"timestamptz", "2025-07-01", "2025-06-30T22:00:00Z"},
		{"timestamptz", "2025-10-26T02:30+01:00", "2025-10-26T01:30:00Z"},
		{"timestamptz", "2025-10-26 01:59:59", "2025-10-25T23:59:59Z"},
		{"timestamptz", "2025-10-26 02:00", "NULL bad …comes twice in Europe/Oslo…"},
		{"timestamptz", "2025-10-26 03:00", "2025-10-26T02:00:00Z"},
		{"timestamptz", "2025-03-30 02:30", "NULL bad …never comes…"},
		{"timestamptz", "0001-01-01 00:00", "0001-01-01T00:00:00Z"},
		{"timestamptz", "1751364000", "2025-07-01T10:00:00Z"},
		{"timestamp", "2025-07-01 12:00", "2025-07-01T12:00:00"},
		{"timestamp", "2025-07-01T10:00Z", "2025-07-01T12:00:00"},
		{"timestamp", "1751364000", "2025-07-01T12:00:00"},
		{"timestamp", "2025-10-26T01:30Z", "NULL bad …comes twice…"},
		{"date", "2025-07-01", "2025-07-01"},
		{"date", "2025-07-01T00:00+02:00", "2025-07-01"},
	} {
		cfg := config(t, "v "+c.typeName, flow.Reading{TimeZone: "Europe/Oslo"})
		expect(t, transcript(source("a.csv", "v\n"+c.text), cfg), c.want)
	}
	expect(
		t,
		inferred(format.Config{Reading: flow.Reading{TimeZone: "UTC"}}, source("-", "v\n2025-07-01 12:00")),
		"v timestamptz",
	)
}

func TestSpellingsContradictEachOther(t *testing.T) {
	const local, offset = "2025-07-01 12:00", "2025-07-01T12:00Z"
	type input struct{ zone, text string }
	for _, c := range []struct {
		typeName    string
		first, then input
		want        string
	}{
		{"timestamp", input{"", local}, input{"", offset}, "error: …has an offset…"},
		{"timestamptz", input{"", offset}, input{"", local}, "error: …has no offset…"},
		{"timestamptz", input{"", local}, input{"", "1751364000"}, "error: …has an offset…"},
		{"timestamptz", input{"", offset}, input{"", "2025-07-01"}, "2025-07-01T00:00:00Z"},
		{"timestamptz", input{"", local}, input{"UTC", offset}, "2025-07-01T12:00:00Z"},
		{"timestamptz", input{"", offset}, input{"Asia/Tokyo", local}, "2025-07-01T03:00:00Z"},
		{"timestamp", input{"", offset}, input{"Asia/Tokyo", local}, "error: …list the column as timestamptz…"},
		{"timestamptz", input{"Asia/Tokyo", local}, input{"", local}, "error: …would be read in UTC…"},
		{"timestamptz", input{"Asia/Tokyo", local}, input{"Europe/Oslo", local}, "2025-07-01T10:00:00Z"},
	} {
		var got string
		seen := format.Spellings{}
		for _, in := range []input{c.first, c.then} {
			cfg := config(t, "v "+c.typeName, flow.Reading{TimeZone: in.zone})
			cfg.Spelled = func(c format.Column, s record.Spelling) error { return seen.Note(c, s, in.zone) }
			got = transcript(source("a.csv", "v\n"+in.text), cfg)
		}
		expect(t, got, c.want)
	}
}

func TestRowsAroundTheData(t *testing.T) {
	const header, rows, read = "code,n,v\n", "A,1,x\nB,2,y\n", "A|1|x\nB|2|y"
	for _, c := range []struct{ content, want string }{
		{"Made by,Stores,For\n" + header + rows, "warning: …title\n" + read},
		{"Z,9,z\n" + header + rows, "error: …missing column…"},
		{header + rows + "(2 rows affected)\n", read + "\nwarning: …as a note…"},
		{header + rows + "Generated on:,2025-03-04,\nEnd of report,,\n", read + "\nwarning: …\nwarning: …"},
		{header + rows + "Source: the stores,,\n", read + "\n…bad line 4 …a note…"},
		{header + rows + "Subtotal,3,\nTotal,3,\n", read + "\n…bad line 4 …bad line 5 …"},
		{header + rows + "TRAILER,2,\n", read + "\n…bad line 4 …"},
		{header + rows + "\"Source: the stores\",,\n", read + "\nSource: the stores|NULL|NULL"},
		{header + rows + "\"Generated on March 4, 2025\",,\n", read + "\nwarning: …as a note…"},
		{header + rows + "\"Source: stores, Oslo\",,\n", read + "\n…bad line 4 …a note…"},
		{header + rows + "TRL,2,20250304\n", read + "\n…bad line 4 …"},
		{header + rows + "Total,3,0\n", read + "\n…bad line 4 …"},
		{header + rows + "TRL,2,z\n", read + "\nTRL|2|z"},
		{header + rows + "New York,,\n", read + "\nNew York|NULL|NULL"},
		{header + rows + "C,,\n", read + "\nC|NULL|NULL"},
		{header + "End of file,,\n" + rows, "End of file|NULL|NULL\n" + read},
	} {
		expect(t, transcript(source("a.csv", c.content), config(t, "code text; n int; v text", flow.Reading{})), c.want)
	}
	expect(
		t,
		inferred(format.Config{}, source("a.csv", "List,,\nBy,Stores,Oslo\n,,\n"+header+rows)),
		"code text; n bigint; v text",
	)
}

func TestColumnsFromThePath(t *testing.T) {
	placed := flow.Mappings{"v": mapping(flow.FileName), "n": mapping(flow.FileRow)}
	for _, c := range []struct {
		path, content string
		reading       flow.Reading
		want          string
	}{
		{"v=a%2Fb/N=7/x.csv", "id\n1", flow.Reading{}, "1|a/b|7"},
		{"v=far/v=near/n=__HIVE_DEFAULT_PARTITION__/x.jsonl", `{"id":1}`, flow.Reading{}, "1|near|NULL"},
		{"v=folder/other=1/x.csv", "id,v,n\n1,own,2", flow.Reading{}, "1|own|2"},
		{"v=a/x.csv", "1,2", flow.Reading{Headerless: true}, "1|a|2"},
		{"v=a/n=z/x.csv", "id\n1", flow.Reading{}, `1|a|NULL bad line 2 …"z"…`},
		{"id=1/x.csv", "v,n\na,2,3", flow.Reading{}, "1|NULL|NULL bad line 2 …"},
		{"in/x.csv", "id\n\n5\n6", flow.Reading{Mappings: placed}, "5|x.csv|1\n6|x.csv|2"},
		{"in/x.csv", "5\n6", flow.Reading{Mappings: placed, Headerless: true}, "5|x.csv|1\n6|x.csv|2"},
	} {
		expect(t, transcript(source(c.path, c.content), config(t, "id int; v text; n int", c.reading)), c.want)
	}
}

func TestAnOrderInAnotherUnitIsRefused(t *testing.T) {
	cfg := config(t, "at timestamp", flow.Reading{TimeUnit: "ms"})
	cfg.Columns[0].OnDelete = true
	expect(
		t,
		transcript(source("a.csv", "at\n1751364000000\n1751364000"), cfg),
		"2025-07-01T10:00:00\nNULL bad line 3 …another unit…",
	)
}
