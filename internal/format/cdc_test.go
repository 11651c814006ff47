package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

const (
	when      = " 2025-03-04T05:06:07Z"
	fromMySQL = `"connector":"mysql","db":"stock","table":"part","file":"binlog.000042","pos":9120,"row":2,` +
		`"ts_ms":1741064767000`
	fromPG      = `"connector":"postgresql","db":"shop","schema":"stock","table":"part","ts_ms":1741064767000`
	canalHeader = `"database":"stock","table":"part","es":1741064767000,"mysqlType":{"id":"int unsigned",` +
		`"name":"varbinary","price":"decimal"}`
)

func debezium(op, before, after, source string) string {
	return fmt.Sprintf(
		`{"before":%s,"after":%s,"source":{%s},"op":%q,"ts_ms":1741064768000}`+"\n",
		before,
		after,
		source,
		op,
	)
}

func canal(kind, rest string) string {
	return fmt.Sprintf(`{%s,"isDdl":false,"type":%q,%s}`+"\n", canalHeader, kind, rest)
}

func maxwell(kind, rest string) string {
	return fmt.Sprintf(`{"database":"stock","table":"part","type":%q,"ts":1741064767,%s}`+"\n", kind, rest)
}

var wrappedMessage = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[
{"field":"id","type":"int32"},
{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2",` +
	`"connect.decimal.precision":"9"}},
{"field":"made","type":"int32","name":"io.debezium.time.Date"},
{"field":"seen","type":"int64","name":"io.debezium.time.MicroTimestamp"},
{"field":"opens","type":"int64","name":"io.debezium.time.MicroTime"},
{"field":"doc","type":"string","name":"io.debezium.data.Json"},
{"field":"photo","type":"bytes"}]}]},"payload":` +
	debezium(
		"c",
		"null",
		`{"id":7,"price":"/wY=","made":-1,"seen":5,"opens":60000000,"doc":"{\"a\": 1}","photo":"AQI="}`,
		fromMySQL,
	) + "}"

var envelopeCases = []struct {
	name    string
	reading flow.Reading
	content string
	want    string
}{
	{"debezium changes", flow.Reading{Format: flow.Debezium},
		debezium("u", `{"id":7,"name":"a"}`, `{"id":7,"name":"b"}`, fromMySQL) +
			debezium("u", `{"id":7}`, `{"id":8,"name":"b"}`, fromMySQL) +
			debezium("d", `{"id":8,"name":{"a":1,"a":2},"other":1}`, "null", fromMySQL) +
			"null\n" + `{"schema":null,"payload":null}` + "\n" + `{"ts_ms":1}` + "\n" +
			`{"source":{},"ddl":"CREATE TABLE x (a int)"}` + "\n" +
			debezium("t", "null", "null", fromMySQL),
		"upsert 7|b @42,9120,2" + when + "\ndelete 7|NULL @42,9120,2" + when + "\nupsert 8|b @42,9120,2" + when +
			"\ndelete 8|NULL @42,9120,2" + when + "\ntruncate NULL|NULL @42,9120,2" + when},
	{"debezium snapshot without a time", flow.Reading{Format: flow.Debezium},
		debezium("c", "null", `{"id":7,"name":"a"}`, `"file":"b.000003","pos":154,"ts_ms":0,"snapshot":true`),
		"upsert 7|a @3,154,-1 2025-03-04T05:06:08Z"},
	{"postgresql", flow.Reading{Format: flow.Debezium, OnlyTable: "stock.part"},
		debezium("u", "null", `{"id":7,"name":"a"}`, fromPG+`,"lsn":9,"sequence":"[\"5\",\"9\"]"`) +
			debezium("r", "null", `{"id":7}`, fromPG+`,"sequence":"[null,\"4\"]"`) +
			debezium("r", "null", `{"id":7}`, fromPG+`,"sequence":"[\"5\",\"9\"]","snapshot":"incremental"`) +
			debezium("c", "null", `{"id":7}`, fromPG+`,"lsn":9`) + debezium("c", "null", `{"id":7}`, fromPG),
		"upsert 7|a @5,9,0" + when + "\nupsert 7|NULL @-1,4,-1" + when + "\nupsert 7|NULL @5,9,-3" + when +
			"\nupsert 7|NULL @9,9,0" + when + "\nNULL|NULL bad line 5…log position…"},
	{
		"postgresql transaction that was open during the snapshot",
		flow.Reading{Format: flow.Debezium},
		debezium(
			"r",
			"null",
			`{"id":7,"name":"a"}`,
			fromPG+`,"lsn":900,"sequence":"[null,\"900\"]","snapshot":"last"`,
		) +
			debezium(
				"u",
				"null",
				`{"id":7,"name":"b"}`,
				fromPG+`,"lsn":850,"sequence":"[null,\"850\"]","snapshot":"false"`,
			) +
			debezium(
				"r",
				"null",
				`{"id":7,"name":"b"}`,
				fromPG+`,"lsn":990,"sequence":"[\"950\",\"990\"]","snapshot":"true"`,
			),
		"upsert 7|a @-1,900,-1" + when + "\nupsert 7|b @850,850,0" + when + "\nupsert 7|b @950,990,-1" + when,
	},
	{"debezium bad rows", flow.Reading{Format: flow.Debezium},
		debezium("x", "null", "{}", fromMySQL) + debezium("d", "null", "null", fromMySQL) + `{"id":1}`,
		"NULL|NULL bad line 1…unknown op \"x\"…bad line 2…\"before\"…bad line 3…not a debezium message…"},
	{"a schema registry's JSON, then its Avro", flow.Reading{Format: flow.Debezium},
		"\x00\x00\x00\x00\x01" + debezium("c", "null", `{"id":7}`, fromMySQL) + "\x00\x00\x01\x86\xa1\x02\x0e\n",
		"NULL|NULL bad line 1…schema registry…JsonConverter does\nerror: f:2: …schema registry…JsonConverter does"},
	{
		"another envelope",
		flow.Reading{Format: flow.Debezium},
		maxwell("insert", `"data":{}`),
		"error: f:1: …source.format: maxwell",
	},
	{
		"two tables",
		flow.Reading{Format: flow.Debezium},
		debezium(
			"c",
			"null",
			`{"id":1,"name":"a"}`,
			fromMySQL,
		) + debezium(
			"c",
			"null",
			`{"x":1}`,
			strings.Replace(fromMySQL, "part", "bin", 1),
		),
		"upsert…error: f:2: …\"stock.part\" and \"stock.bin\"…source.only_table…",
	},
	{"only another table", flow.Reading{Format: flow.Debezium, OnlyTable: "bin"},
		debezium("c", "null", `{"x":1}`, fromMySQL), "warning: …\"stock.part\""},
	{
		"ticdc",
		flow.Reading{Format: flow.Canal},
		canal(
			"UPDATE",
			`"data":[{"id":"7","name":"\u00c3\u00a9"},{"id":"9","name":null}],"old":[{"name":"a"},{"id":"8"}],`+
				`"_tidb":{"commitTs":456409682280448003}`,
		) +
			canal(
				"DELETE",
				`"data":[{"id":"7"}],"_tidb":{"commitTs":456409682280448003,"onlyHandleKey":true}`,
			) +
			canal(
				"TIDB_WATERMARK",
				`"data":null`,
			) +
			`{"isDdl":true,"type":"CREATE","table":"bin","sql":"CREATE TABLE bin (a int)","es":1}` + "\n" +
			`{"isDdl":true,"type":"QUERY","database":"stock","table":"part","sql":"truncate table part",` +
			`"_tidb":{"commitTs":456409682280448004}}` + "\n" +
			canal(
				"INSERT",
				`"data":[{"id":"7"}],"_tidb":{"commitTs":5,"onlyHandleKey":true}`,
			),
		"upsert 7|é @456409682280448003,1,0" + when + "\ndelete 8|NULL @456409682280448003,0,0" + when +
			"\nupsert 9|NULL @456409682280448003,1,0" + when +
			"\ndelete 7|NULL @456409682280448003,0,0" + when + "\ntruncate NULL|NULL @456409682280448004,0,0" +
			when + "\nNULL|NULL bad line 6…onlyHandleKey…",
	},
	{"canal without positions", flow.Reading{Format: flow.Canal},
		canal("INSERT", `"data":[{"id":"7","name":"a"},{"id":"8","name":"b"}]`),
		"upsert 7|a @1741064767000000,," + when + "\nupsert 8|b @1741064767000000,," + when},
	{
		"maxwell",
		flow.Reading{Format: flow.Maxwell},
		maxwell("bootstrap-start", `"data":{}`) +
			maxwell("update", `"position":"binlog.000042:9120","xoffset":3,"data":{"id":8,"name":"a"},"old":{"id":7}`) +
			maxwell("delete", `"position":"binlog.000042:9120","commit":true,"data":{"id":8,"name":"a"}`),
		"delete 7|NULL @42,9120,3" + when + "\nupsert 8|a @42,9120,3" + when +
			"\ndelete 8|NULL @42,9120,9223372036854775806" + when,
	},
	{
		"maxwell without xoffset",
		flow.Reading{Format: flow.Maxwell},
		maxwell(
			"insert",
			`"position":"b.1:4","data":{"id":7,"name":"a"}`,
		) + maxwell(
			"insert",
			`"position":"b.1:4","data":{"id":8,"name":"b"}`,
		),
		"upsert 7|a @1,4,0" + when + "\nupsert 8|b @1,4,0" + when,
	},
	{
		"sql server",
		flow.Reading{Format: flow.Debezium},
		debezium(
			"r",
			"null",
			`{"id":7,"name":"a"}`,
			from("sqlserver", `"commit_lsn":"00000002:00000001:0003","change_lsn":null`),
		) +
			debezium(
				"u",
				"null",
				`{"id":7}`,
				from(
					"sqlserver",
					`"commit_lsn":"00000002:00000001:0003","change_lsn":"00000001:00040001:0002","event_serial_no":2`,
				),
			) +
			debezium(
				"u",
				"null",
				`{"id":7}`,
				from("sqlserver", `"commit_lsn":"2:1"`),
			),
		"upsert 7|a @8589934593,211106232532992,-1" + when +
			"\nupsert 7|NULL @8589934593,211106232549377,35185445830658" + when +
			"\nNULL|NULL bad line 3…log position…",
	},
	{"oracle", flow.Reading{Format: flow.Debezium},
		debezium("r", "null", `{"id":7,"name":"a"}`, from("oracle", `"scn":"1000","commit_scn":null`)) +
			debezium(
				"u",
				"null",
				`{"id":7}`,
				from("oracle", `"scn":"990","commit_scn":"1012","rs_id":" 0x000008.00000001.0010 ","ssn":3`),
			),
		"upsert 7|a @1000,-1,-1" + when + "\nupsert 7|NULL @1012,990,2148007939" + when},
	{
		"ticdc's debezium",
		flow.Reading{Format: flow.Debezium},
		`{"payload":` + strings.TrimSpace(
			debezium(
				"u",
				`{"id":7}`,
				`{"id":8,"name":"a"}`,
				from("TiCDC", `"file":"","pos":0,"commit_ts":456409682280448003`),
			),
		) + "}\n" +
			`{"ddl":"TRUNCATE TABLE part","source":{` + from(
			"TiCDC",
			`"commit_ts":456409682280448004`,
		) + "}}",
		"delete 7|NULL @456409682280448003,0,0" + when + "\nupsert 8|a @456409682280448003,1,0" + when +
			"\ntruncate NULL|NULL @456409682280448004,0,0" + when,
	},
	{
		"snapshot rows without a position",
		flow.Reading{Format: flow.Debezium},
		debezium(
			"r",
			"null",
			`{"id":7,"name":"a"}`,
			from("mysql", `"file":"","pos":0`),
		) + debezium(
			"r",
			"null",
			`{"id":7}`,
			from("postgresql", `"lsn":0`),
		) +
			debezium(
				"u",
				"null",
				`{"id":7}`,
				from("mysql", `"file":"","pos":0`),
			) + debezium(
			"r",
			"null",
			`{"id":7}`,
			from("mysql", `"file":"","pos":0,"snapshot":"incremental"`),
		),
		"upsert 7|a @-1,1741064768000000,-1" + when + "\nupsert 7|NULL @-1,1741064768000000,-1" + when +
			"\nNULL|NULL bad line 3…log position…bad line 4…log position…",
	},
	{
		"a negative binlog position",
		flow.Reading{Format: flow.Debezium},
		debezium(
			"c",
			"null",
			`{"id":7}`,
			from("mariadb", `"file":"b.000001","pos":-44`),
		),
		"error: f:1: …-44…binlog_legacy_event_pos…",
	},
	{
		"a point",
		flow.Reading{Format: flow.Canal},
		strings.Replace(
			canal("INSERT", `"data":[{"id":"7","name":"\u00c3\u00a9"}],"_tidb":{"commitTs":5}`),
			"varbinary",
			"POINT",
			1,
		),
		"upsert 7|é @…",
	},
}

func from(connector, position string) string {
	return fmt.Sprintf(`"connector":%q,"db":"stock","table":"part","ts_ms":1741064767000,%s`, connector, position)
}

func TestANewKeyCannotLeaveAValueAsBefore(t *testing.T) {
	const row, refusal = `{"id":8,"name":"` + flow.DebeziumUnavailable + `"}`,
		"…bad line 1…unavailable…REPLICA IDENTITY FULL…"
	for _, c := range []struct {
		format        flow.Format
		content, want string
	}{
		{flow.Debezium, debezium("c", "null", row, fromMySQL), "upsert 8|NULL" + refusal},
		{flow.Debezium, debezium("u", `{"id":7}`, row, fromMySQL), "delete 7…upsert 8|NULL" + refusal},
		{flow.Debezium, debezium("u", `{"id":8}`, row, fromMySQL), "upsert 8|" + flow.DebeziumUnavailable +
			" @42,9120,2" + when},
		{flow.JSONLines, strings.Replace(row, "{", `{"__op":"c",`, 1), "8|NULL" + refusal},
	} {
		cfg := config(t, "id int; name text", flow.Reading{Format: c.format})
		cfg.Unavailable, cfg.Columns[1].Placeholder, cfg.IgnoreUnknown = flow.DebeziumUnavailable, true, true
		expect(t, transcript(source("f", c.content), cfg), c.want)
	}
}

// Stored events have these positions.
func TestTheFirstRecipeKeepsItsPositions(t *testing.T) {
	cfg := config(t, "id int", flow.Reading{Format: flow.Debezium})
	cfg.OldOrder = true
	for position, want := range map[string]string{
		from("postgresql", `"sequence":"[null,\"9\"]"`):                               "0,9,0",
		from("postgresql", `"sequence":"[\"9\",\"5\"]","snapshot":"incremental"`):     "9,5,9223372036854775807",
		from("sqlserver", `"commit_lsn":"2:1:3","change_lsn":"2:1:2"`):                "1741064767000000,,",
		from("oracle", `"scn":"7"`):                                                   "1741064767000000,,",
		from("TiCDC", `"commit_ts":7`):                                                "1741064767000000,,",
		from("mysql", `"file":"b.3","pos":4,"row":1},"transaction":{"total_order":7`): "3,4,1",
	} {
		expect(t, transcript(source("f", debezium("u", "null", `{"id":7}`, position)), cfg), "upsert 7 @"+want+when)
	}
}

func TestEnvelopes(t *testing.T) {
	for _, c := range envelopeCases {
		t.Run(c.name, func(t *testing.T) {
			expect(t, transcript(source("f", c.content), config(t, "id int; name text", c.reading)), c.want)
		})
	}
}

func TestDDLThatRemovesRows(t *testing.T) {
	const truncate = "truncate NULL @…" + when
	const bad = truncate + " bad line 1…PARTITION p0…does not say which…"
	for _, c := range []struct {
		format                 flow.Format
		kind, table, sql, want string
	}{
		{flow.Canal, "ERASE", "part", "DROP TABLE part", truncate},
		{flow.Canal, "ERASE", "part", "DROP TEMPORARY TABLE part", ""},
		{flow.Canal, "QUERY", "", "/* x */ DROP DATABASE IF EXISTS `stock`", truncate},
		{flow.Canal, "ALTER", "part", "ALTER TABLE part TRUNCATE PARTITION p0", bad},
		{flow.Canal, "QUERY", "bin", "ALTER TABLE bin EXCHANGE PARTITION p0 WITH TABLE part", bad},
		{flow.Canal, "ERASE", "bin", "DROP TABLE bin", ""},
		{flow.Canal, "ALTER", "bin", "ALTER TABLE bin DROP PARTITION p0", ""},
		{flow.Maxwell, "table-drop", "part", "DROP TABLE part", truncate},
		{flow.Maxwell, "table-drop", "bin", "DROP TABLE bin", ""},
		{flow.Maxwell, "table-alter", "part", "ALTER TABLE part DROP PARTITION p0", bad},
		{flow.Debezium, "false", "bin,part", "DROP TABLE `bin`,`part`", truncate},
		{flow.Debezium, "true", "part", "DROP TABLE IF EXISTS `stock`.`part`", ""},
	} {
		const form = `"type":%q,"database":"stock","table":%q,"sql":%q,"ts":1741064767000`
		message := fmt.Sprintf(form, c.kind, c.table, c.sql)
		switch c.format {
		case flow.Canal:
			message += `,"isDdl":true,"es":1741064767000`
		case flow.Debezium:
			const form = `"ddl":%q,"source":{"snapshot":%q,"db":"stock","table":%q,` +
				`"file":"b.1","pos":4,"ts_ms":1741064767000}`
			message = fmt.Sprintf(form, c.sql, c.kind, c.table)
		}
		cfg := config(t, "id int", flow.Reading{Format: c.format, OnlyTable: "stock.part"})
		expect(t, transcript(source("f", "{"+message+"}"), cfg), c.want)
	}
}

func TestValuesThatASchemaExplains(t *testing.T) {
	const decimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`
	const unscaled = `"type":"struct","name":"io.debezium.data.VariableScaleDecimal"`
	const interval = `"type":"int64","name":"io.debezium.time.MicroDuration"`
	const bits = `"type":"bytes","name":"io.debezium.data.Bits"`
	array := func(items string) string { return `"type":"array","items":{` + items + "}" }
	for _, c := range []struct{ column, schema, cell, want string }{
		{"json", array(decimal), `["AJc=",null,"/wY="]`, "[1.51,null,-2.5]"},
		{"json", array(decimal), `["?"]`, "NULL…base64 decimal…"},
		{"json", array(unscaled), `[{"scale":1,"value":"Dw=="}]`, "[1.5]"},
		{"json", array(array(`"type":"int32","name":"io.debezium.time.Date"`)), `[[20151]]`, `[["2025-03-04"]]`},
		{"json", array(`"type":"int64","name":"io.debezium.time.MicroTimestamp"`), `[1741064767000000]`,
			`["2025-03-04T05:06:07"]`},
		{"text", interval, "93600500000", "PT93600.5S"},
		{"text", interval, "0", "PT0S"},
		{"bigint", interval, "93600500000", "93600500000"},
		{"blob", bits + `,"parameters":{"length":"12"}`, `"AQo="`, "CgE="},
		{"blob", bits + `,"parameters":{"length":"12"}`, `"AQ=="`, "AAE="},
		{"int", `"type":"int64"`, "3000000000", "NULL…the source's column is now bigint…"},
		{"text", `"type":"string","optional":true,"default":"x"`, `"x"`, "NULL…replace.null.with.default=false…"},
		{"text", `"type":"string","optional":true,"default":"x"`, `"y"`, "y"},
		{"int", `"type":"int32","optional":false,"default":5`, "5", "5"},
	} {
		const form = `{"schema":{"type":"struct","fields":[{"field":"v",%s}]},"payload":{"id":1,"v":%s}}`
		message := source("f.jsonl", fmt.Sprintf(form, c.schema, c.cell))
		expect(t, transcript(message, config(t, "id int; v "+c.column, flow.Reading{})), "1|"+c.want)
	}
}

func TestDebeziumValuesWithoutASchema(t *testing.T) {
	for _, c := range []struct{ typ, cell, decimals, want string }{
		{"decimal(9,2)", `"B88="`, "", "19.99"},
		{"decimal(9,2)", `"19.99"`, "", "19.99"},
		{"decimal(9,2)", `"1234"`, "", "NULL…source.decimals…"},
		{"decimal(9,2)", `"1234"`, "text", "1234.00"},
		{"decimal(9,2)", `"1234"`, "base64", "-26588.24"},
		{"decimal(9,3)", `{"scale":2,"value":"/wY="}`, "", "-2.500"},
		{"double", `"B88="`, "", "NULL…bad…"},
		{"date", "20151", "", "2025-03-04"},
		{"timestamp", "1741064767000", "", "2025-03-04T05:06:07"},
		{"timestamp", "1741064767000123", "", "2025-03-04T05:06:07.000123"},
		{"timestamp", "86400000", "", "NULL…source.time_unit…"},
		{"timestamp", "9223372036825200000", "", "NULL…bad…"},
		{"time", "18367000000", "", "05:06:07"},
		{"json", `"[1, 2]"`, "", "[1,2]"},
		{"blob", `"AQI="`, "", "AQI="},
		{"varchar(3)", `"__debezium_unavailable_value"`, "", "__debezium_unavailable_value"},
		{"json", `["__debezium_unavailable_value"]`, "", `"__debezium_unavailable_value"`},
		{"json", `["X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="]`, "", `"__debezium_unavailable_value"`},
		{"blob", `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "", "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="},
	} {
		cfg := config(t, "id int; v "+c.typ, flow.Reading{Format: flow.Debezium, Decimals: c.decimals})
		cfg.Unavailable, cfg.Columns[1].Placeholder = flow.DebeziumUnavailable, true
		got := transcript(source("f", debezium("u", "null", `{"id":1,"v":`+c.cell+"}", fromMySQL)), cfg)
		expect(t, strings.Replace(got, " @42,9120,2"+when, "", 1), "upsert 1|"+c.want)
	}
}

func TestSchemasGiveTypesAndUnits(t *testing.T) {
	src := source("f", strings.ReplaceAll(wrappedMessage, "\n", ""))
	reading := flow.Reading{Format: flow.Debezium, TimeUnit: "s"}
	columns := "id int; price decimal(9,2); made date; seen timestamp; opens time; doc json; photo blob"
	expect(t, inferred(format.Config{Reading: reading}, src), columns)
	expect(t, transcript(src, config(t, strings.Replace(columns, "9,2", "9,3", 1), reading)),
		`upsert 7|-2.500|1969-12-31|1970-01-01T00:00:00.000005|00:01:00|{"a":1}|AQI= @…`)

	src = source("f", canal("INSERT", `"data":[{"id":"7","name":"a","price":"2.50"}]`))
	expect(
		t,
		inferred(format.Config{Reading: flow.Reading{Format: flow.Canal}}, src),
		"id bigint; name blob; price decimal(18,2)",
	)
	for _, spatial := range []string{"point", "MULTIPOLYGON", "geometry"} {
		src = source(
			"f",
			strings.Replace(canal("INSERT", `"data":[{"id":"7","name":"\u0000\u00f0"}]`), "varbinary", spatial, 1),
		)
		expect(t, inferred(format.Config{Reading: flow.Reading{Format: flow.Canal}}, src), "id bigint; name blob")
	}
}

func TestADeleteCanKeepItsSequence(t *testing.T) {
	cfg := config(t, "id int; version int; name text", flow.Reading{Format: flow.Maxwell})
	cfg.Columns[1].OnDelete, cfg.OwnOrder = true, true
	expect(
		t,
		transcript(source("f", maxwell("delete", `"data":{"id":7,"version":3,"name":"a"}`)), cfg),
		"delete 7|3|NULL @…",
	)
}

func TestFlattenedDebezium(t *testing.T) {
	src := source(
		"f",
		`{"id":7,"price":"B88=","seen":1741064767000123,"__source_ts_ms":1741064767000,"__deleted":"true"}`+"\nnull\n",
	)
	columns := "id int; price decimal(9,2); seen timestamp; __source_ts_ms timestamptz; __deleted boolean"
	expect(
		t,
		transcript(src, config(t, columns, flow.Reading{Decimals: "base64", TimeUnit: "us"})),
		"7|19.99|2025-03-04T05:06:07.000123|2025-03-04T05:06:07Z|true",
	)
	expect(t, transcript(src, config(t, columns, flow.Reading{})), "7|NULL|…source.decimals…")
}

func TestDetect(t *testing.T) {
	for content, want := range map[string]flow.Format{
		cleanCSV: flow.CSV, `{"a":1}`: flow.JSONLines, ` [{"a":1}]`: flow.JSONArray, "[a],[b]\n": flow.CSV,
		"null\n" + debezium("c", "null", "{}", fromMySQL): flow.Debezium,
		strings.ReplaceAll(wrappedMessage, "\n", ""):      flow.Debezium,
		gzipped(canal("INSERT", `"data":[]`)):             flow.Canal,
		maxwell("insert", `"data":{}`):                    flow.Maxwell,
	} {
		if got, err := format.Detect(source("-", content), flow.Reading{}); got != want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", content, got, err, want)
		}
	}
}
