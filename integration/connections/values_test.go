package connections

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// sourceTypes has values of each type of column, and the types of a flow's columns that they are read as.
var sourceTypes = []struct {
	duckdb, mysql, postgres string
	values, readAs          string
}{
	{"BOOLEAN", "BOOLEAN", "BOOLEAN", "TRUE; FALSE", "boolean"},
	{"BIGINT", "BIGINT", "BIGINT", "0; 1; 2; -2147483649; 9007199254740993; 9007199254740994; 9223372036854775807",
		"bigint; int; boolean; double; decimal(12,2); text"},
	{"DECIMAL(24,4)", "DECIMAL(24,4)", "DECIMAL(24,4)", "0; 0.5; -1.25; 1.2345; 12345678901234567890.1",
		"decimal(24,4); decimal(6,2); bigint; double"},
	{"FLOAT", "FLOAT", "REAL",
		"0; 0.1; -3.14; 1234567.9; 16777216; 0.00001; 1.17549435e-38; 0.33333334; 3.4028234e38; 1.2345678e-20",
		"double; decimal(20,6); bigint"},
	{"DOUBLE", "DOUBLE", "FLOAT8",
		"0; 2; 0.1; 0.30000000000000004e0; 0.00001; 1e15; 1.5e17; 1.7976931348623157e308; 5e-324",
		"double; decimal(24,6); bigint"},
	{"TEXT", "TEXT", "TEXT", "''; ' a '; 'é😀'; 'long'", "text; varchar(3)"},
	{"DATE", "DATE", "DATE", "'0001-01-01'; '2024-02-29'; '9999-12-31'", "date; timestamp; timestamptz; text"},
	{"TIME", "TIME(6)", "TIME", "'00:00:00'; '23:59:59.999999'", "time"},
	{"TIMESTAMP", "DATETIME(6)", "TIMESTAMP",
		"'2025-03-04 00:00:00'; '1969-12-31 23:59:59.5'; '9999-12-31 23:59:59.999999'",
		"timestamp; timestamptz; date"},
	{"TIMESTAMPTZ", "TIMESTAMP(6) NULL", "TIMESTAMPTZ", "TIMESTAMP '2025-03-04 05:06:07.000008'",
		"timestamptz; timestamp"},
	{"UUID", "CHAR(36)", "UUID", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "uuid"},
	{"JSON", "JSON", "JSONB", `'[1]'; '"a"'; '{"a": [1, 2], "b": null}'`, "json"},
	{"BLOB", "BLOB", "BYTEA", "''; 'abc'", "blob"},
}

// typedTable has a column for each pair of types, and a row for each value in it. So a bad row is one value's.
func typedTable(t *testing.T, db rig.Database) (columns string) {
	definitions := "id INT"
	var statements []string
	for i, source := range sourceTypes {
		for j, readAs := range strings.Split(source.readAs, "; ") {
			name := fmt.Sprintf("c%d_%d", i, j)
			definitions += ", " + name + " " + db.Pick(source.duckdb, source.mysql, source.postgres)
			columns += fmt.Sprintf(", %s: '%s'", name, readAs)
			inserts := ""
			for k, v := range strings.Split(source.values, "; ") {
				inserts += fmt.Sprintf(", (%d, %s)", 10000*i+100*j+k, v)
			}
			statements = append(statements, "INSERT INTO src (id, "+name+") VALUES "+inserts[1:])
		}
	}
	create := []string{db.Pick("SET TimeZone = UTC", "DO 0", "SET TimeZone = UTC"), "CREATE TABLE src (" +
		definitions + db.Pick(")", ") CHARSET utf8mb4", ")")}
	db.Exec(t, append(create, statements...)...)
	return "{id: int" + columns + "}"
}

func TestATableGivesTheValuesOfAFile(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	read := func(f *rig.Flow, spec string, files ...string) (rows []string) {
		f.SetSpec(spec)
		f.Do("run", append(files, "--at", "1")...)
		for _, row := range f.Show() {
			cells := strings.Split(row[:len(row)-1], `,"c`)
			for _, cell := range cells[1:] {
				if !strings.HasSuffix(cell, ":null") {
					rows = append(rows, cells[0]+" "+cell)
				}
			}
		}
		return rows
	}
	written := rig.NewFlow(t, rig.DuckDB, "")
	spec := "target: t\nkeys: id\nscd: 1\non_bad_row: quarantine\ncolumns: " + typedTable(t, written.Database) +
		"\nsource:\n  snapshots: true\n"
	file := filepath.Join(written.Dir, "src.parquet")
	written.Exec(t, "COPY src TO '"+file+"'")
	want := read(written, spec, file)
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		here := rig.NewFlow(t, engine, "")
		typedTable(t, here.Database)
		rig.EqualLines(t, "the table", read(here, spec+"  table: src\n"), want)
		elsewhere := rig.NewFlow(t, rig.DuckDB, "")
		rig.EqualLines(t, "its copy", read(elsewhere, spec+"  table: src\n  db: '"+here.Address+"'\n"), want)
	})
}

func TestAFloatThatWasStoredWidenedOpensNoVersion(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine,
			"target: t\nkeys: id\ncolumns: {id: int, x: double}\nsource: {table: src, snapshots: true}")
		f.Do("run", f.Write("1.csv", "id,x\n1,0.10000000149011612\n2,0.10000000149011612\n"), "--at", "1")
		f.Exec(t, "CREATE TABLE src (id INT, x FLOAT4)", "INSERT INTO src VALUES (1, 0.1), (2, 0.2), (3, 0.1)")
		f.Do("run", "--at", "2")
		rig.Lists(t, f.CSVRows("--current"), "1,0.10000000149011612,1,", "2,0.2,2,", "3,0.1,2,")
		f.Do("verify", "--source")
	})
}

func TestABooleanOfMySQL(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		const spec = "keys: id\nscd: 1\nsource: {table: src, snapshots: true}\n"
		f := rig.NewFlow(t, engine, spec+"target: numbers")
		f.Exec(t, "CREATE TABLE src (id INT, ok TINYINT)", "INSERT INTO src VALUES (1, 1), (2, 0)")
		f.Do("run")
		f.Exec(t, "ALTER TABLE src MODIFY ok BOOLEAN") // a flow that has it as a number stays so
		rig.Contains(t, f.Do("run"), "0 versions opened")
		rig.Lists(t, f.CSVRows(), "1,1", "2,0")
		f.SetSpec(spec + "target: booleans")
		f.Do("run")
		rig.Lists(t, f.CSVRows(), "1,true", "2,false")
	}, rig.MySQL, rig.MariaDB)
}

func TestATablesTimesAreNotTakenForUTCUnderATimeZone(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		const spec = "target: t\nkeys: id\nscd: 1\ncolumns: {id: int, wall: %s, instant: %s}\n" +
			"source: {table: src, snapshots: true, time_zone: Europe/Oslo}"
		f := rig.NewFlow(t, engine, fmt.Sprintf(spec, "timestamptz", "timestamptz"))
		wall, instant := f.Pick("TIMESTAMP", "DATETIME", "TIMESTAMP"), f.Pick("TIMESTAMPTZ", "TIMESTAMP", "TIMESTAMPTZ")
		f.Exec(t, "CREATE TABLE src (id INT, wall "+wall+", instant "+instant+")",
			"INSERT INTO src VALUES (1, '2025-03-04 05:00:00', '2025-03-04 05:00:00"+f.Pick("Z", "", "Z")+"')")
		rig.Exits(t, f.Try("run"), 2, `"wall"`, "give it the type timestamp in")
		f.SetSpec(fmt.Sprintf(spec, "timestamp", "timestamp"))
		rig.Exits(t, f.Try("run"), 2, `"instant"`, "give it the type timestamptz in")
		f.SetSpec(fmt.Sprintf(spec, "timestamp", "timestamptz"))
		f.Do("run")
		rig.Lists(t, f.Show(), `{"id":1,"wall":"2025-03-04T05:00:00","instant":"2025-03-04T05:00:00Z"}`)
	})
}

func TestATablesTextMustNotMixLocalTimesWithOffsets(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: t\nkeys: id\nsequence_by: id\ncolumns: {id: int, ts: timestamptz}\n"+
			"source: {table: src, cursor: id}")
		f.Exec(t, "CREATE TABLE src (id INT, ts TEXT)",
			"INSERT INTO src VALUES (1, '2025-03-04 05:00:00+01:00'), (2, '2025-03-04T05:00:00.5Z')")
		f.Do("run")
		f.Exec(t, "INSERT INTO src VALUES (3, '2025-03-04 05:00:00')")
		rig.Exits(t, f.Try("run"), 1, "times with an offset and times without")
	})
}
