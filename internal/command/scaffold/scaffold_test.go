package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/spec"
)

func sampleSource(name, content string) format.Source {
	return format.Source{Name: name, Data: strings.NewReader(content), Size: int64(len(content))}
}

// check resolves a written spec, and looks for each of the lines in it.
func check(t *testing.T, written Spec, lines ...string) *flow.Flow {
	t.Helper()
	text := written.YAML
	if !strings.HasPrefix(text, "# yaml-language-server: $schema=flow.schema.json\n") {
		t.Errorf("no schema line in\n%s", text)
	}
	for _, line := range lines {
		if !strings.Contains(text, line) {
			t.Errorf("no %q in\n%s", line, text)
		}
	}
	parsed, err := spec.Parse("flow.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	resolved, err := parsed.Resolve(spec.Known{Version: value.Date.Type()})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return resolved
}

// checkFile also reads the sample as the spec says to.
func checkFile(t *testing.T, src format.Source, lines ...string) *flow.Flow {
	t.Helper()
	written, err := FromFile(t.Context(), src, "my feed/*")
	if err != nil {
		t.Fatal(err)
	}
	f := check(t, written, lines...)
	cfg := format.Config{Reading: f.Source.Reading, Unavailable: f.Unavailable}
	for _, c := range f.Columns {
		cfg.Columns = append(
			cfg.Columns,
			format.Column{Column: c.Column, Key: f.IsKey(c), Placeholder: f.TakesPlaceholder(c)},
		)
	}
	err = format.Read(t.Context(), src, cfg, func(row *format.Row) error {
		if row.Problem != nil {
			return fmt.Errorf("line %d: %w", row.Line, row.Problem)
		}
		return nil
	})
	if err != nil {
		t.Errorf("%v\n%s", err, written.YAML)
	}
	return f
}

func TestExampleFeeds(t *testing.T) {
	for path, lines := range map[string][]string{
		"debezium/feed/1.jsonl":   {"target: part_history", "keys: [id]", "format: debezium"},
		"canal-json/feed/1.jsonl": {"primary key", "only_table: stock.part", "price: decimal(18,2)"},
		"maxwell/feed/1.jsonl":    {"format: maxwell"},
		"debezium-flattened/feed/1.jsonl": {`sequence_by: [__source_ts_ms, "coalesce(__lsn, 0)"]`,
			"delete_when: __deleted = 'true'"},
		"debezium-flattened/feed/2-late.jsonl": {"unavailable: __debezium"},
		"aws-dms/feed/20250304-120005123.csv": {"keys: [id]", "null: 'NULL'", "clock_skew: 24h",
			"valid_time: changed_at", "delete_when: Op = 'D'"},
		"aws-dms/feed/LOAD00000001.csv": {`sequence_by: ["coalesce(change_seq, '')"]`},
		"ticdc-csv/feed/CDC000002.csv": {"keys: [column6]", "sequence_by: [ticdc_commit_ts]", "on_delete_tie: upsert",
			"header: false"},
		"delta-cdf/feed/versions-6-7.csv": {"keys: [id]", "sequence_by: [_commit_version]", "on_delete_tie: upsert",
			"'update_preimage'", "valid_time: _commit_timestamp"},
		"xlsx/feed/parts.xlsx":               {"sheet: Changes", "Of the sheets", "delete_when: Action = 'remove'"},
		"snapshots/feed/part-2025-03-09.csv": {"target: part_history", "keys: [id]", "snapshots: true"},
	} {
		t.Run(path, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join("../../../examples/feeds", path))
			if err != nil {
				t.Fatal(err)
			}
			checkFile(t, sampleSource(path, string(content)), lines...)
		})
	}
}

func TestGuesses(t *testing.T) {
	for content, lines := range map[string][]string{
		"name,customerId,updatedAt,action\nAnn,1,2025-03-04,Insert\n": {"keys: [customerId]",
			"sequence_by: [updatedAt]", "delete_when: action = 'Delete'"},

		"order_id,line_no,qty\n1,1,5\n1,2,5\n2,1,5\n2,1,5\n": {"keys: [order_id, line_no]", "snapshots: true"},

		"id,seq,change\n1,1,I\n,2,T\n": {"keys: [id]", "truncate_when: \"`change` = 'T'\""},

		"id,type,is_deleted,version\n1,retail,0,1\n": {"delete_when: is_deleted = 1", "sequence_by: [version]"},
		`{"id":1,"lsn":"998","op":"I"}`: {"sequence_by: [lsn]",
			"lsn: bigint"},

		"id,seq,op\n1,1,X\n":       {"The column op may mark deletes", "no key will ever end"},
		"id,seq,action\n1,1,add\n": {"no key will ever end"},

		"id,seq,action\n1,1,Add\n1,2,Delete\n": {"delete_when: action = 'Delete'"},

		"id,op\n1,D\n": {"No column seems to order", "sequence_by: [file_name, file_row]"},
		"id;name;price;born\n1;Zo\xeb;1.234;03/04/2025\n2;\\N;2,5;\\N\n": {"encoding: windows-1252",
			`decimal_mark: ","`, `null: '\N'`, "born: text", "source.date_order"},
		`{"id":1,"__lsn":40,"__op":"r","__source_ts_ms":1000}`: {"sequence_by: [__source_ts_ms, ",
			"values: [c, u, r, d]"},
		`{"id":1,"__file":"b.000001","__pos":4,"__row":0,"__op":"c","__ts_ms":1000}`: {"sequence_by: [__file, " +
			"__pos, __row]", "delete_when: __op = 'd'"},
	} {
		checkFile(t, sampleSource("-", content), lines...)
	}
}

func TestGuessesThatARunChecks(t *testing.T) {
	const at = "2025-03-04 10:00:00"
	for content, lines := range map[string][]string{
		"id,seq,n\n1,1,5\n":                               {"id: bigint (guessed)", "seq: bigint (guessed)"},
		"id,seq,event\n1,1,INSERT\n1,2,MODIFY\n":          {"event = 'REMOVE'", "values: [INSERT, MODIFY, REMOVE]"},
		"id,seq,action\n1,1,add\n":                        {"values: [add]"},
		"id,seq,type\n1,1,insert\n1,2,update\n1,3,drop\n": {"values: [insert, update]", `what "drop" means`},
		"id,seq,op\n1,1,1\n1,2,2\n":                       {`values: ["1", "2"]`},
		"id,seq,deleted\n1,1,N\n":                         {"deleted = 'Y'", `values: ["N", "Y"]`},
		"id,seq,born\n1,1,24/03/2025\n2,1,03/04/2025\n":   {"date_order: dmy", "born: date"},
		"id,lsn,commit_time\n1,1," + at + "\n":            {"clock_skew: 5m"},
		"op,ts,id\nI," + at + ",1\n":                      {"sequence_by: [ts, file_name, file_row]"},
		"op,updated_at,id\nI," + at + ",1\n":              {"sequence_by: [updated_at]"},
	} {
		checkFile(t, sampleSource("-", content), lines...)
	}
}

func TestWhatIsNoKey(t *testing.T) {
	for content, lines := range map[string][]string{

		"event_id,user_id,seq\na,1,1\nb,1,2\n": {"keys: [user_id]", "except: [event_id]"},

		"event_id,seq,v\na,1,x\nb,2,x\n": {"keys: [event_id]"},

		"id,user_id,seq,op\na,1,1,I\nb,1,2,U\n": {"keys: [user_id]"},

		"id,user_id,seq,op\na,1,1,I\nb,1,2,I\n": {"keys: [id]"},
		"day,sku,n\n2025-03-01,a,1\n2025-03-01,b,1\n2025-03-02,a,2\n2025-03-02,b,1\n": {"keys: [sku]",
			"version_from: day"},

		"as_of,id,n\n2025-03-01,1,1\n2025-03-01,2,1\n2025-03-02,1,2\n": {"keys: [id]", "version_from: as_of"},

		"day,id,n\n2025-03-01,1,1\n2025-03-02,2,1\n2025-03-03,1,2\n": {"keys: [id]", "sequence_by: [day]"},
		"snapshot_date,id,updated_at\n2025-03-01,1,2025-01-01\n2025-03-01,2,2025-01-01\n": {"version_from: " +
			"snapshot_date"},
		"got,id,updated_at\n2025-03-01,1,2025-01-01\n2025-03-01,2,2025-01-01\n" +
			"2025-03-02,1,2025-01-01\n": {"version_from: got"},

		"date_key,id\n20250301,1\n20250301,2\n20250302,1\n": {"keys: [id]", "version_from: date_key", "date_key: date"},

		"message_id,sent,who\na,2025-03-01,ann\nb,2025-03-02,ann\n": {"keys: [who]", "sequence_by: [sent]"},

		"name,id\na,1.0\nb,2.0\n": {"keys: [id]"},

		"day,rate\n2025-03-01,1.5\n2025-03-02,1.6\n": {"keys: [day]"},

		"id,name\n1,a\n1,b\n": {"keys: [id]", "The keys repeat"},

		"id,name\n1,a\n2,b\nGenerated on 2025-03-04,\n": {"id: bigint", "as a note"},
	} {
		checkFile(t, sampleSource("-", content), lines...)
	}
}

func TestInitSaysWhatARunWouldRefuse(t *testing.T) {
	for content, said := range map[string]string{
		"id,updated_at\n1,03/04/2025\n":                             "source.date_order",
		"id,updated_at\n1,2025-03-04 10:00\n1,2025-03-04T11:00Z\n":  "source.time_zone",
		"id,n,m\n1,1,1\n2,2,2\nTotal,3,3\n":                         "-:4: the last row",
		"id,kg\nno,kg\n1,5\n2,6\n":                                  `-:2: column "id"`,
		`{"uuid":"a","seq":1,"op":"I","table":"t","data":{"id":1}}`: "no_key_found",
		"x\n1.5\n": "no_key_found",
	} {
		written, err := FromFile(t.Context(), sampleSource("-", content), "")
		_, refusal, _ := strings.Cut(strings.Join(written.Notes, "\n"), "refuses the sample")
		if err != nil || !strings.Contains(refusal, said) {
			t.Errorf("%q: no refusal with %q in %q, %v", content, said, written.Notes, err)
		}
	}
}

func TestAFeedWithTombstonesIsNoSnapshot(t *testing.T) {
	written, err := FromFile(
		t.Context(),
		sampleSource("a.jsonl", `{"id":1,"v":"a"}`+"\n"+`{"id":1,"v":"b"}`+"\nnull\n"),
		"a.jsonl",
	)
	if err != nil {
		t.Fatal(err)
	}
	check(t, written, "keys: [id]", "sequence_by: [change_position]", "--kafka")
}

func TestFoldersAreColumns(t *testing.T) {
	const path = "land/dt=2025-03-01/region=eu/part-0.csv"
	for content, lines := range map[string][]string{
		"id,v\n1,a\n":   {"keys: [region, id]", "scope: [region]", "files: land/dt=*/region=*/*.csv", "region: text"},
		"id,seq\n1,1\n": {"keys: [id]", "region: text", "whether region is part of the key", "The folder dt"},
	} {
		written, err := FromFile(t.Context(), sampleSource(path, content), path)
		if err != nil {
			t.Fatal(err)
		}
		check(t, written, lines...)
	}
}

func TestProducers(t *testing.T) {
	const airbyte, at = "_airbyte_raw_id,id,_ab_cdc_updated_at,_ab_cdc_deleted_at,", "2025-03-04T10:00:00Z"
	const stream = "METADATA$ACTION,METADATA$ISUPDATE,METADATA$ROW_ID"
	for content, lines := range map[string][]string{
		airbyte + "_ab_cdc_lsn\nx,1," + at +
			",,\n": {"keys: [id]", `["coalesce(_ab_cdc_lsn, 0)"]`, "_ab_cdc_deleted_at: timestamptz"},
		airbyte + "_ab_cdc_cursor,_ab_cdc_log_file,_ab_cdc_log_pos\nx,1," + at +
			",,7,bin.000001,4\n": {"[_ab_cdc_log_file, _ab_cdc_log_pos, _ab_cdc_cursor]",
			"valid_time: _ab_cdc_updated_at"},
		airbyte + "_ab_cdc_cursor,_ab_cdc_lsn,_ab_cdc_event_serial_no\nx,1," + at +
			",,7,00000025:00000d98:0002,1\n": {"[_ab_cdc_lsn, _ab_cdc_cursor]", "_ab_cdc_lsn: text"},
		`{"id":1,"_ab_cdc_lsn":"998","_ab_cdc_updated_at":"` + at +
			`","_ab_cdc_deleted_at":""}`: {"_ab_cdc_lsn: bigint", `coalesce(_ab_cdc_deleted_at, '') <> ''`},
		`{"id":1,"_ab_cdc_cursor":7,"_ab_cdc_updated_at":"` + at +
			`"}`: {"sequence_by: [_ab_cdc_cursor]", "delete_when: _ab_cdc_deleted_at IS NOT NULL"},
		"_airbyte_raw_id,_airbyte_extracted_at,name\nx," + at +
			",Ann\n": {"keys: [name]", "snapshots: true", "except: [_airbyte_raw_id, _airbyte_extracted_at]"},
		"__$start_lsn,__$seqval,__$operation,__$update_mask,id,commit_time\n0x2A03,0x2A02,2,10,1," + at +
			"\n": {`["__$start_lsn", "__$seqval"]`, "valid_time: commit_time", `"__$update_mask": text`},

		"id,_change_type,_commit_version\n1,insert,1\n": {"no usable time", "on_delete_tie: upsert"},
		"ID,LOADED_AT," + stream + "\n1," + at +
			",INSERT,false,a1\n": {"keys: [ID]", "sequence_by: [LOADED_AT]", "LOADED_AT is a guess",
			"on_delete_tie: upsert"},
		"ID,TS," + stream + "\n1," + at + ",DELETE,true,a1\n1," + at +
			",INSERT,true,a1\n": {"sequence_by: [TS]"},
	} {
		checkFile(t, sampleSource("-", content), lines...)
	}
}

func TestDMSChangesInNumberedFiles(t *testing.T) {
	checkFile(t, sampleSource("changes1.csv", "Op,at,id\nI,2025-03-04 10:00:00,1\n"),
		"file_name NOT LIKE 'LOAD%'", "at, file_number, file_name, file_row]")
}

func TestAFeedWithoutAnOrderAsksForOne(t *testing.T) {
	for content, column := range map[string]string{

		"id,_change_type\n1,insert\n":                                 "_commit_version",
		`{"__$start_lsn":"AAAAKgAAABAAAw==","__$operation":2,"id":1}`: "lsn_text",

		"ID,UPDATED_AT,METADATA$ACTION,METADATA$ISUPDATE\n1,2025-03-04,INSERT,false\n": "consumed_at",
		"ID,METADATA$ACTION,METADATA$ISUPDATE,UPDATED_AT\n1,DELETE,true,2025-03-04\n" +
			"1,INSERT,true,2025-03-05\n": "consumed_at",
	} {
		written, err := FromFile(t.Context(), sampleSource("-", content), "")
		if err != nil {
			t.Fatal(err)
		}
		check(t, written, "sequence_by: ["+column+"]", "Until the input has the column "+column)
	}
}

func TestNamesStayNames(t *testing.T) {
	names := []string{"a: b", "#x", "null", "No", "1e3x", `q"'\`, "[x], {y}", "é *", "`", "<<", "~", "${x}", "$${"}
	var header []string
	for _, name := range names {
		header = append(header, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
	}
	f := checkFile(
		t,
		sampleSource("x\nscd: 1.csv", strings.Join(header, ",")+"\n"+strings.Repeat("1,", len(names)-1)+"1\n"),
	)
	for i, name := range names {
		if f.Columns[i].Name != name {
			t.Errorf("column %q became %q", name, f.Columns[i].Name)
		}
	}
}

func TestAnEmptySampleIsRefused(t *testing.T) {
	if text, err := FromFile(t.Context(), sampleSource("a.csv", ""), ""); err == nil {
		t.Errorf("got %s", text)
	}
}

func TestFromTable(t *testing.T) {
	table := flow.TableName{Schema: "shop", Name: "Customers"}
	number := func(name string) value.Column { return value.Column{Name: name, Type: value.BigInt.Type()} }
	op := value.Column{Name: "op", Type: value.Varchar(1)}
	row := [][]value.Value{{value.Of("1"), value.Of("2"), value.Of("U")}}

	check(t, FromTable(flow.Source{Table: table}, []value.Column{number("code"), number("n")}, []string{"n"}, nil),
		"target: customers_history", "table: shop.Customers", "keys: [\"n\"]", "snapshots: true")
	check(
		t,
		FromTable(
			flow.Source{Table: table},
			[]value.Column{number("id"), number("lsn"), op},
			[]string{"id", "lsn"},
			row,
		),
		"keys: [id]",
		"sequence_by: [lsn]",
		"delete_when: op = 'D'",
		"except: [op]",
	)
	check(
		t,
		FromTable(
			flow.Source{Table: table},
			[]value.Column{number("id"), number("customer_id"), op},
			[]string{"id"},
			row,
		),
		"keys: [customer_id]",
		"sequence_by: [id]",
	)
}

func TestATableThatIsUpdatedInPlaceIsReadAsSnapshots(t *testing.T) {
	table := flow.Source{Table: flow.TableName{Name: "products"}}
	id, at := value.Column{
		Name: "id",
		Type: value.BigInt.Type(),
	}, value.Column{
		Name: "updated_at",
		Type: value.Timestamp.Type(),
	}
	version, deleted := value.Column{
		Name: "version",
		Type: value.BigInt.Type(),
	}, value.Column{
		Name: "is_deleted",
		Type: value.Boolean.Type(),
	}

	check(t, FromTable(table, []value.Column{id, at}, []string{"id"}, nil), "keys: [id]", "snapshots: true")
	check(t, FromTable(table, []value.Column{id, at, version}, []string{"id"}, nil), "keys: [id]", "snapshots: true")
	check(
		t,
		FromTable(table, []value.Column{id, at}, []string{"id", "updated_at"}, nil),
		"keys: [id]",
		"sequence_by: [updated_at]",
	)
	check(
		t,
		FromTable(table, []value.Column{id, at, deleted}, []string{"id"}, nil),
		"sequence_by: [updated_at]",
		"delete_when: is_deleted",
	)
	check(
		t,
		FromTable(table, []value.Column{id, at}, nil, nil),
		"sequence_by: [updated_at]",
		"write source.snapshots: true",
	)
}

func TestADatedSampleSuggestsAPattern(t *testing.T) {
	for sample, want := range map[string]string{
		"../staff-2025-03-01.json":    "../staff-*.json",
		"20250301/c_20250301_0930.gz": "20250301/c_*.gz",
		"2025-03-01/staff.csv":        "",
		"dt=*/c_20250301.csv":         "",
		"top100.csv":                  "",
	} {
		if got := laterFiles([]string{sample}); got != want {
			t.Errorf("%s: got %q, want %q", sample, got, want)
		}
	}
}

func TestAFileWithoutAGoodRowSaysWhy(t *testing.T) {
	if _, err := FromFile(
		t.Context(),
		sampleSource("a.jsonl", "{\"id\":\n"),
		"",
	); err == nil ||
		!strings.Contains(err.Error(), "a.jsonl:1") {
		t.Errorf("got %v", err)
	}
}
