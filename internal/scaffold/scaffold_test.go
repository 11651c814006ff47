package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/value"
)

func source(name, content string) format.Source {
	return format.Source{Name: name, Data: strings.NewReader(content), Size: int64(len(content))}
}

// check resolves a written spec, and looks for each of the lines in it.
func check(t *testing.T, text string, lines ...string) *flow.Flow {
	t.Helper()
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
	text, err := FromFile(t.Context(), src, "my feed/*")
	if err != nil {
		t.Fatal(err)
	}
	f := check(t, text, lines...)
	cfg := format.Config{Reading: f.Source.Reading, Unavailable: f.Unavailable}
	for _, c := range f.Columns {
		cfg.Columns = append(cfg.Columns, format.Column{Column: c.Column, Key: f.IsKey(c), Placeholder: f.TakesPlaceholder(c)})
	}
	err = format.Read(t.Context(), src, cfg, func(row *format.Row) error {
		if row.Problem != "" {
			return fmt.Errorf("line %d: %s", row.Line, row.Problem)
		}
		return nil
	})
	if err != nil {
		t.Errorf("%v\n%s", err, text)
	}
	return f
}

func TestExampleFeeds(t *testing.T) {
	for path, lines := range map[string][]string{
		"debezium/feed/1.jsonl":                {"target: part_history", "keys: [id]", "format: debezium"},
		"canal-json/feed/1.jsonl":              {"primary key", "only_table: stock.part", "price: decimal(18,2)"},
		"maxwell/feed/1.jsonl":                 {"format: maxwell"},
		"debezium-flattened/feed/1.jsonl":      {"sequence_by: [__lsn]", "valid_time: __source_ts_ms", "delete_when: __deleted = 'true'"},
		"debezium-flattened/feed/2-late.jsonl": {"unavailable: __debezium"},
		"aws-dms/feed/20250304-120005123.csv":  {"keys: [id]", "sequence_by: [change_seq]", "valid_time: changed_at", "delete_when: Op = 'D'"},
		"aws-dms/feed/LOAD00000001.csv":        {`sequence_by: ["coalesce(change_seq, '')"]`},
		"ticdc-csv/feed/CDC000002.csv":         {"keys: [column6]", "sequence_by: [ticdc_commit_ts, NOT (op = 'D')]", "header: false"},
		"delta-cdf/feed/versions-6-7.csv":      {"keys: [id]", "sequence_by: [_commit_version, ", "'update_preimage'", "valid_time: _commit_timestamp"},
		"snapshots/feed/part-2025-03-09.csv":   {"target: part_history", "keys: [id]", "snapshots: true"},
	} {
		t.Run(path, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join("../../examples/feeds", path))
			if err != nil {
				t.Fatal(err)
			}
			checkFile(t, source(path, string(content)), lines...)
		})
	}
}

func TestGuesses(t *testing.T) {
	for content, lines := range map[string][]string{
		"name,customerId,updatedAt,action\nAnn,1,2025-03-04,Insert\n": {"keys: [customerId]", "sequence_by: [updatedAt]", "delete_when: action = 'Delete'"},
		"order_id,line_no,qty\n1,1,5\n1,2,5\n2,1,5\n":                 {"keys: [order_id, line_no]", "snapshots: true"},
		"id,seq,change\n1,1,I\n,2,T\n":                                {"keys: [id]", "truncate_when: \"`change` = 'T'\""},
		"id,type,is_deleted,version\n1,retail,0,1\n":                  {"delete_when: is_deleted = 1", "sequence_by: [version]"},
		"id,op\n1,D\n": {"no column seems to order", "snapshots: true"},
		"id;name;price;born\n1;Zo\xeb;1.234;03/04/2025\n2;\\N;2,5;\\N\n":             {"encoding: windows-1252", `decimal_mark: ","`, `null: '\N'`, "born: text", "source.date_order"},
		`{"id":1,"__lsn":40,"__op":"r","__source_ts_ms":1000}`:                       {`sequence_by: [__op <> 'r', __lsn]`, "valid_time: __source_ts_ms"},
		`{"id":1,"__file":"b.000001","__pos":4,"__row":0,"__op":"c","__ts_ms":1000}`: {"sequence_by: [__file, __pos, __row]", "delete_when: __op = 'd'"},
	} {
		checkFile(t, source("-", content), lines...)
	}
}

func TestNamesStayNames(t *testing.T) {
	names := []string{"a: b", "#x", "null", "No", "1e3x", `q"'\`, "[x], {y}", "é *", "`", "<<", "~"}
	var header []string
	for _, name := range names {
		header = append(header, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
	}
	f := checkFile(t, source("x\nscd: 1.csv", strings.Join(header, ",")+"\n"+strings.Repeat("1,", len(names)-1)+"1\n"))
	for i, name := range names {
		if f.Columns[i].Name != name {
			t.Errorf("column %q became %q", name, f.Columns[i].Name)
		}
	}
}

func TestAnEmptySampleIsRefused(t *testing.T) {
	if text, err := FromFile(t.Context(), source("a.csv", ""), ""); err == nil {
		t.Errorf("got %s", text)
	}
}

func TestFromTable(t *testing.T) {
	table := flow.TableName{Schema: "shop", Name: "Customers"}
	number := func(name string) value.Column { return value.Column{Name: name, Type: value.BigInt.Type()} }
	op := value.Column{Name: "op", Type: value.Varchar(1)}
	row := [][]value.Value{{value.Of("1"), value.Of("2"), value.Of("U")}}

	check(t, FromTable(table, []value.Column{number("code"), number("n")}, []string{"n"}, nil),
		"target: shop.customers_history", "table: shop.Customers", "keys: [\"n\"]", "snapshots: true")
	check(t, FromTable(table, []value.Column{number("id"), number("lsn"), op}, []string{"id", "lsn"}, row),
		"keys: [id]", "sequence_by: [lsn]", "delete_when: op = 'D'", "except: [op]")
	check(t, FromTable(table, []value.Column{number("id"), number("customer_id"), op}, []string{"id"}, row),
		"keys: [customer_id]", "sequence_by: [id]")
}

func TestAFileWithoutAGoodRowSaysWhy(t *testing.T) {
	if _, err := FromFile(t.Context(), source("a.jsonl", "{\"id\":\n"), ""); err == nil || !strings.Contains(err.Error(), "a.jsonl:1") {
		t.Errorf("got %v", err)
	}
}
