package spark

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func schemaFolder(f *rig.Flow) string {
	_, schema, _ := strings.Cut(f.Address, ";schema=")
	return filepath.Join(os.Getenv("SCD2C_TEST_SPARK_WAREHOUSE"), schema+".db")
}

// holders lists the files of a flow's schema that have a text, the logs' too. The test server compresses none.
func holders(t *testing.T, f *rig.Flow, text string) (paths []string) {
	rig.Must(t, filepath.WalkDir(schemaFolder(f), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

const everyType = `
target: Things
keys: k
sequence_by: at
keep_undo: 0
secret: ssn
columns: {k: text, at: timestamp, ssn: text, "a b,'c": int, big: bigint, d: "decimal(38,10)", x: double, b: boolean,
  day: date, tz: timestamptz, clock: time, token: uuid, doc: json, bytes: blob}
derive: {trap: "concat(right(ssn, 2), '\\q''$${system:java.version}')"}
`

const everyValue = `{"k":"it's \\ ${x}\n😀","at":"2025-03-09T02:30:00","ssn":"zq7secret","a b,'c":-1,` +
	`"big":-9223372036854775808,"d":9999999999999999999999999999.9999999999,"x":2e23,"b":true,"day":"0001-01-01",` +
	`"tz":"9999-12-31T23:59:59.999999Z","clock":"23:59:59.5","token":"abcdef00-0000-0000-0000-000000000000",` +
	`"doc":{"a":[1.10]},"bytes":"AP8="}
{"k":"null","at":"1582-10-10T00:00:00"}
{"k":"zzq7key","at":"2025-01-02T00:00:00","doc":"zq7value"}
{"k":"zzq7key","at":"2025-01-03T00:00:00","doc":"zq7value"}
`

func TestEveryTypeIsKeptAndAKeyIsErased(t *testing.T) {
	needSpark(t)
	w := newTwins(t, everyType)
	w.do("run", w.duck.Write("a.jsonl", everyValue))
	rig.Lists(t, holders(t, w.spark, "zq7secret"))
	stored := holders(t, w.spark, "zq7value")
	if len(stored) == 0 {
		t.Fatal("the search finds no stored value")
	}
	// A write that fails leaves such a file, of which the log knows nothing.
	orphan := filepath.Join(filepath.Dir(stored[0]), "part-orphan.parquet")
	rig.Must(t, os.WriteFile(orphan, []byte(rig.ReadFile(t, stored[0])), 0o666))
	w.do("forget", "--key", "zzq7key", "--yes")
	rig.Lists(t, holders(t, w.spark, "zq7"))
	w.agree()
	rig.Contains(t, strings.Join(w.spark.Query(t, "SHOW TBLPROPERTIES things"), " "), "enableDeletionVectors|true",
		"enableTypeWidening|true", "timestampNtz|supported")
}

func TestForgetNamesAWorkFolderThatIsInNoTable(t *testing.T) {
	extra(t)
	f := rig.NewFlow(t, rig.Spark, "{target: Dim, keys: id, sequence_by: s, keep_undo: 0, columns: {id: text, s: int}}")
	f.Do("run", f.Write("a.csv", "id,s\nzq7key,1\n"))
	stray := filepath.Join(schemaFolder(f), "dim__scd2c_work_0_dead_parts")
	unfinished := filepath.Join(stray, "_temporary", "0", "_temporary", "attempt_1")
	rig.Must(t, os.MkdirAll(unfinished, 0o777))
	rig.Must(t, os.WriteFile(filepath.Join(unfinished, "part-0.parquet"), []byte("zq7key"), 0o666))
	rig.Exits(t, f.Try("forget", "--key", "zq7key", "--yes"), 1, stray+" is in no table")
	rig.Must(t, os.RemoveAll(stray))
	f.Do("forget", "--key", "zq7key", "--yes")
	rig.Lists(t, holders(t, f, "zq7"))
}

func TestAdoptTakesOverAutoCDCsTable(t *testing.T) {
	needSpark(t)
	w := newTwins(t, "{target: dim, keys: id, sequence_by: seq, except: seq, keep_undo: 0, "+
		"on_bad_row: quarantine, columns: {id: bigint, seq: bigint, v: text}}")
	w.each(func(f *rig.Flow) {
		f.Exec(t, `CREATE TABLE old AS SELECT * FROM (VALUES (1, 'a', 10, 20), (1, 'b', 20, NULL), (2, 'c', 10, 30))
			AS r(id, v, "__START_AT", "__END_AT")`)
	})
	w.do("adopt", "--table", "old", "--yes")
	w.do("run", w.duck.Write("late.csv", "id,seq,v\n1,15,late\n2,40,back\n3,bad,row\n"))
	w.agree()
	rig.Contains(t, w.spark.Do("show", "--quarantine"), "3,bad,row")
}

func TestSnapshotsOfATableAndUndo(t *testing.T) {
	extra(t)
	w := newTwins(t, "{target: dim, keys: id, source: {table: src, snapshots: true}, columns: {id: int, v: text}}")
	w.each(func(f *rig.Flow) {
		f.Exec(t, "CREATE TABLE src AS SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (3, 'c')) AS r(id, v)")
		f.Do("run", "--at", "2025-01-01")
		f.Exec(t, "UPDATE src SET id = id + id - 2, v = 'new' WHERE id = 3")
		f.Do("run", "--at", "2025-01-02")
		f.Do("undo", "--batch", "1", "--yes")
	})
	w.agree()
}

func TestMigrate(t *testing.T) {
	extra(t)
	const start = "target: dim\nkeys: id\nsequence_by: seq\nkeep_undo: 0\noutput: {changed_at: at, view: plain}\n"
	w := newTwins(t, start+"columns: {id: int, seq: int, n: int, day: date, ssn: text}")
	w.do("run", w.duck.Write("a.csv", "id,seq,n,day,ssn\n1,1,5,2025-01-01,zq7a\n1,2,6,2025-01-02,zq7b\n"))
	w.each(func(f *rig.Flow) {
		f.SetSpec(start + "secret: ssn\ncolumns: {id: int, seq: int, n: bigint, day: timestamp, ssn: text, more: text}")
	})
	// No claim covers an UPDATE, so a dead client's could begin the migration again, or end another.
	server, address := gateway(t, w.spark.Database, func(_ *http.Request, call string) bool {
		return !strings.Contains(call, "UPDATE `dim__scd2c_flow`")
	})
	server.Start()
	w.spark.Do("migrate", "--yes", "--db", address)
	rig.Lists(t, holders(t, w.spark, "zq7"))
	rig.Lists(t, w.spark.Query(t, "SELECT n, CAST(day AS STRING), more FROM plain WHERE seq = 2"),
		"6|2025-01-02 00:00:00|NULL")
}

func TestAJoinedFlow(t *testing.T) {
	extra(t)
	const input = "{target: %, keys: id, sequence_by: seq, except: seq, keep_undo: 0, " +
		"columns: {id: int, seq: int, %_v: int}}"
	w := newTwins(t, "target: dim\nfrom: a.yaml\njoin: {b: {flow: b.yaml, on: {id: a_v}}}\n"+
		"select: {a_v: a_v, b_v: b.b_v}\n")
	w.each(func(f *rig.Flow) {
		joined := f.SpecPath
		for name, rows := range map[string]string{"a": "1,1,7\n1,5,8\n", "b": "7,1,1\n7,3,2\n8,1,3\n"} {
			f.SpecPath = f.Write(name+".yaml", strings.ReplaceAll(input, "%", name))
			f.Do("run", f.Write(name+".csv", "id,seq,"+name+"_v\n"+rows))
		}
		f.SpecPath = joined
		f.Do("run")
	})
	w.agree()
}

func TestACursorAndAStateSchema(t *testing.T) {
	extra(t)
	state := rig.NewDatabase(t, rig.Spark)
	_, schema, _ := strings.Cut(state.Address, ";schema=")
	spec := people.Table + "keep_undo: 0\n"
	p := people.NewSerial(t, rig.Spark, spec)
	p.Exec(t, people.TableDDL, p.Insertion(1, 10))
	p.Do("run")
	p.SetSpec(spec + "state_schema: " + schema + "\n")
	p.Do("migrate", "--yes")
	p.Exec(t, p.Insertion(11, 10))
	rig.Contains(t, p.Do("run"), "10 events read")
	rig.Lists(t, p.Tables(t), "changes", "people")
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}

// The client is a Spark of its own, with its own catalog.
func TestTheScriptRunsInSparksClient(t *testing.T) {
	extra(t)
	p := people.NewSerial(t, rig.DuckDB, people.Feed+"keep_undo: 0\nsource: {table: changes}\n")
	script := p.Do("compile", "--dialect", "spark")
	source := "CREATE TABLE changes USING parquet AS SELECT id, seq, name, city, spend, op FROM VALUES " +
		strings.SplitAfter(p.Insertion(1, 20), "VALUES ")[1] + " AS r(n, id, seq, name, city, spend, op);\n"
	const check = "SELECT 'versions', count(*) FROM people;\nDROP TABLE people__scd2c_aux;\n"
	client := exec.CommandContext(t.Context(), "spark-sql", "--master", "local[2]",
		"--conf", "spark.sql.warehouse.dir="+p.Dir, "-f", p.Write("all.sql", source+script+check+script))
	client.Dir = p.Dir
	printed, _ := client.CombinedOutput() // the second script must fail
	rig.Contains(t, string(printed), fmt.Sprintf("versions\t%d\n", len(p.WantedRows())),
		"the flow's table people__scd2c_aux has been dropped")
}

func TestAQueryIsReadAndCannotWrite(t *testing.T) {
	extra(t)
	const start = "target: t\nkeys: id\nsequence_by: id\nscd: 1\nkeep_undo: 0\nsource:\n  query: "
	f := rig.NewFlow(t, rig.Spark, start+"SELECT 1 AS id) AS s CROSS JOIN (SELECT 2")
	rig.Exits(t, f.Try("run"), 2, "PARSE_SYNTAX_ERROR")
	f.SetSpec(start + "DROP TABLE other")
	rig.Exits(t, f.Try("run"), 2)
	f.SetSpec(start + `SELECT 1 AS id, 1.50 AS d, 'a\\b' AS s, TIMESTAMP '2025-01-01' AS tz -- the end`)
	f.Do("run")
	rig.Lists(t, f.Show(), `{"id":1,"d":1.50,"s":"a\\b","tz":"2025-01-01T00:00:00Z"}`)
}

func TestAggregates(t *testing.T) {
	extra(t)
	w := newTwins(t, "{target: t, keys: id, sequence_by: seq, keep_undo: 0, "+
		"columns: {id: int, seq: int, g: text, n: bigint, d: 'decimal(20,10)'}, aggregates: {a: {group_by: g, "+
		"measures: {rows: count(*), sn: sum(n), sd: sum(d), mean: avg(d), top: max(n)}}}}")
	const header = "id,seq,g,n,d\n"
	w.do("run", w.duck.Write("a.csv", header+"1,1,x,9223372036854775807,0.0000000001\n2,1,x,5,1\n3,1,,7,2\n"),
		w.duck.Write("b.csv", header+"2,2,,6,3\n4,1,x,1,4\n"))
	w.agree("a")
}
