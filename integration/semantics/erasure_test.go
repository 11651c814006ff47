package semantics

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// marker is planted wherever an input has #. It is in the key and in the values of one person.
const marker = "zq7marker"

func (p *probe) marked(name, lines string) string {
	return p.Write(strings.ReplaceAll(name, "#", marker),
		strings.NewReplacer("#", marker, "|", "\n").Replace(lines)+"\n")
}

// holders lists the tables that have the marker, and on DuckDB the files.
func (p *probe) holders() (found []string) {
	p.t.Helper()
	tables := p.Tables(p.t)
	db := p.Open(p.t)
	for _, table := range tables {
		if table != "feed" && strings.Contains(strings.Join(rig.Rows(p.t, db, `SELECT * FROM "`+table+`"`), "\n"),
			marker) {
			found = append(found, strings.TrimPrefix(table, "dim__scd2c_"))
		}
	}
	rig.Must(p.t, db.Close())
	if p.Engine != rig.DuckDB || slices.Contains(tables, "feed") {
		return found
	}
	paths, err := filepath.Glob(p.Address + "*")
	rig.Must(p.t, err)
	for _, path := range paths {
		if strings.Contains(rig.ReadFile(p.t, path), marker) {
			found = append(found, "file")
		}
	}
	return found
}

// plantedIn makes sure that the test has brought the marker to some tables.
func (p *probe) plantedIn(tables ...string) {
	p.t.Helper()
	rig.Contains(p.t, " "+strings.Join(p.holders(), " ")+" ", tables...)
}

// isErased searches all that is stored, and all that commands print of it.
func (p *probe) isErased() {
	p.t.Helper()
	rig.Lists(p.t, p.holders())
	for _, args := range [][]string{{"show"}, {"show", "--quarantine"}, {"status"}, {"log"}, {"verify"}} {
		if said := p.Do(args[0], args[1:]...); strings.Contains(said, marker) {
			p.t.Errorf("%s prints the marker:\n%s", args, said)
		}
	}
}

// delivered takes away what the sinks have written so far, and returns it.
func (p *probe) delivered() (text string) {
	rig.Must(p.t, filepath.WalkDir(filepath.Join(p.Dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text += rig.ReadFile(p.t, path)
		return os.Remove(path)
	}))
	return text
}

func TestForgetErasesAMarkerFromAFeed(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: varchar(10), seq: int, name: text, n: int, op: text}
derive: {loud: "concat(name, '!')"}
except: [op]
track: name
ignore_null_updates: name
delete_when: op = 'D'
on_tie: last
on_bad_row: quarantine
output: {deleted: gone, surrogate_key: sk, view: people}
aggregates: {total: {measures: {last: max(name), names: count(distinct name)}, emit_every: 1h}}
sinks: {rows: {dir: out/rows}, totals: {of: total, dir: out/totals}}`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("#k.csv", "id,seq,name,n,op|#k,1,#a,1,|#k,2,#a,2,|#k,2,#b,3,|#k,3,,,D"+
			"|#k,4,#c,1,|bo,1,Bo,1,|#k,5,#d,x,|#key2,1,#e,1,|1,#k,#f|#k,6,#g,3000000000,|bo,2,Bo,x,"))
		p.Do("run", p.marked("b.csv", "id,seq,name,n,op|#k,7,#h,1,"))
		p.Do("undo", "--batch", "3", "--yes")
		p.respec("varchar(10)", "text", "n: int", "n: bigint")
		p.Do("run", "--quarantined")
		p.respec("varchar(10)", "text", "n: int", "n: bigint", "on_bad_row: quarantine", "")
		rig.Exits(p.t, p.Try("run", p.marked("c.csv", "id,seq,name,n,op|#k,8,,#,")), 1)
		p.respec("varchar(10)", "text", "n: int", "n: bigint")
		p.plantedIn("dim ", "aux", "undo", "quarantine", "released", "failure", "ledger", "total")
		p.delivered()

		said := p.Do("forget", "--key", marker+"k", "--key", "nobody", "--key", marker+"key2", "--key", "nobody",
			"--yes")
		rig.Contains(p.t, said, marker+"k: erase 5 rows from dim\n", marker+"key2: erase 1 row from dim\n",
			"nobody: not found")
		p.isErased()
		removals := p.delivered()
		rig.Contains(p.t, removals, `"old":{"id":"`+marker+`k","__START_AT":1,"__END_AT":2},"new":null`,
			`"old":{},"new":{"last":"Bo"`)
		if rest := strings.ReplaceAll(removals, marker+"k", ""); strings.Contains(rest, marker) {
			p.t.Errorf("the removals have more than the keys:\n%s", removals)
		}
		rig.Contains(p.t, p.Do("show", "--quarantine"), "bo,2,Bo,x")

		p.Do("run", p.marked("d.csv", "id,seq,name,n,op|#k,9,#i,1,|#k,10,#j,x,|bo,3,Bob,1,"))
		p.isErased()
	})
}

func TestForgetErasesAMarkerFromSnapshots(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: [who, item]
columns: {who: text, item: int, n: int}
source: {snapshots: true, scope: [who], absent_keys: keep}
on_bad_row: quarantine`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("s_1.csv", "who,item,n|#,1,1|#,2,1|bo,1,1"))
		p.Do("run", p.marked("who=#/s_2.csv", "item,n|2,x"))
		p.plantedIn("dim ", "snapshots", "origins", "held", "absences", "quarantine", "ledger", "positions")
		p.Do("forget", "--key", marker+",1", "--yes")
		p.plantedIn("snapshots", "ledger") // the other key still needs them
		p.Do("forget", "--key", marker+",2", "--yes")
		p.isErased()
		p.Do("run", p.marked("s_3.csv", "who,item,n|#,1,2|#,2,x|bo,1,2"))
		p.isErased()
		p.shows("who,item,n,__START_AT,__END_AT|bo,1,1,1,3|bo,1,2,3,")
	})
}

func TestForgetFindsABadRowWhateverItsDigest(t *testing.T) {
	rig.Slow(t)
	const message = `{"op":"u","before":{"id":7,"name":"#","n":1},"after":{"id":8,"name":"Bo","n":"x"},` +
		`"source":{"connector":"postgresql","lsn":100,"ts_ms":1740909600000}}`
	const head = "target: dim\nkeys: id\non_bad_row: quarantine\n"
	const feed = head + "sequence_by: seq\ncolumns: {seq: int, name: text, n: int, "
	for name, c := range map[string]struct{ spec, widened, input, key, left string }{
		"a changed key": {head + "columns: {id: int, name: text, n: int}\nsource: {format: debezium}", "", message, "7",
			"(erased)"},
		"a wider key": {feed + "id: date}\nsource: {date_order: dmy}", "id: timestamp",
			"id,seq,name,n|31/01/2024,1,#,x|30/01/2024,1,Bo,x",
			"2024-01-31", "30/01/2024"},
		"a derived key": {feed + "mail: varchar(3)}\nderive: {id: lower(mail)}", "mail: text",
			"mail,seq,name,n|ANN@X,1,#,1|BO@X,1,Bo,1",
			"ann@x", "BO@X"},
		"another's value": {feed + "id: int}", "", "id,seq,name,n|7,1,#,x|8,7,Bo,x", "7", "8,7,Bo,x"},
	} {
		t.Run(name, func(t *testing.T) {
			probeEach(t, c.spec, func(p *probe) {
				p.Do("run", p.marked("input", c.input))
				if p.plantedIn("quarantine"); c.widened != "" {
					p.respec("id: date", c.widened, "mail: varchar(3)", c.widened)
					p.Do("migrate", "--yes")
				}
				p.Do("forget", "--key", c.key, "--yes")
				p.isErased()
				rig.Contains(p.t, p.Do("show", "--quarantine"), c.left)
			}, rig.DuckDB)
		})
	}
}

func TestANewSecretErasesAMarker(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, ssn: text, n: int}
ignore_null_updates: ssn
on_tie: last
on_bad_row: quarantine
output: {view: people}
aggregates: {total: {measures: {last: max(ssn)}}}
sinks: {rows: {dir: out/rows}}`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,ssn,n|1,1,#a,1|1,2,,1|1,3,#b,1|1,3,#c,1|2,1,#d,x|3,1,#e,3000000000"))
		p.respec("n: int", "n: bigint")
		p.Do("run", "--quarantined")
		p.respec("n: int", "n: bigint", "on_bad_row: quarantine", "")
		rig.Exits(p.t, p.Try("run", p.marked("b.csv", "id,seq,ssn,n|1,4,,#")), 1)
		p.plantedIn("dim ", "aux", "undo", "quarantine", "released", "failure", "total")
		p.delivered()

		p.respec("n: int", "n: bigint", "max(ssn)", "max(tail)", "ignore_null_updates: ssn",
			"secret: ssn\nderive: {tail: 'right(ssn, 1)'}")
		p.Do("migrate", "--yes")
		p.isErased()
		p.shows("id,seq,n,tail,__START_AT,__END_AT|1,2,1,a,1,3|1,3,1,c,3,|3,1,3000000000,e,1,")
		if sent := p.delivered(); strings.Contains(sent, marker) || !strings.Contains(sent, `"tail":"c"`) {
			p.t.Errorf("the sink got:\n%s", sent)
		}

		r := p.Try("run", p.marked("c.jsonl", `{"#":{"id":1}}`))
		rig.Exits(p.t, r, 1, "c.jsonl:1", "unknown column")
		if strings.Contains(r.Stderr, marker) {
			p.t.Error(r.Stderr)
		}
		p.isErased()
	})
}

func TestAFailedFirstBatchIsRememberedUntilItsColumnIsSecret(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, ssn: int}\n"
	probeEach(t, spec, func(p *probe) {
		p.SetSpec("target: dim\nkeys: id\nsequence_by: seq\nsecret: ssn\n")
		if r := p.Try("run", p.marked("keyed.jsonl", `{"#":{"id":1}}`)); r.Code == 0 ||
			strings.Contains(r.Stderr, marker) {
			p.t.Errorf("exit code %d: %s", r.Code, r.Stderr)
		}
		p.respec()
		bad := p.marked("a.csv", "id,seq,ssn|1,1,#")
		rig.Exits(p.t, p.Try("run", bad), 1)
		rig.Exits(p.t, p.Try("status", "--check"), 3, "the last run failed", "a.csv:2")
		p.Do("reset", "--yes")
		rig.Lists(p.t, p.Tables(p.t))

		rig.Exits(p.t, p.Try("run", bad), 1)
		p.SetSpec(strings.Replace(spec, "ssn: int", "ssn: text", 1) + "secret: ssn\n")
		p.Do("run", bad)
		p.Do("status", "--check")
		p.isErased()
	})
}

func TestForgetErasesAKeyThatIsTheCursor(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsequence_by: seq\nsource: {table: feed, cursor: id, overlap: 0s}\n"
	probeEach(t, spec, func(p *probe) {
		p.Exec(p.t, "CREATE TABLE feed (id BIGINT, seq INT)", "INSERT INTO feed VALUES (1, 1), (7351946, 1)")
		p.Do("run")
		p.Do("forget", "--key", secretDigits, "--yes")
		for range 2 {
			p.lacksSecret("seen", strings.Join(p.Query(p.t, "SELECT cursor_value FROM dim__scd2c_seen"), " "))
			p.Exec(p.t, "UPDATE feed SET seq = seq + 1 WHERE id > 1")
			p.Do("run")
		}
		p.shows("id,seq,__START_AT,__END_AT|1,1,1,")
	})
}

func TestForgetErasesAPathHoweverItIsEscaped(t *testing.T) {
	rig.Slow(t)
	probeEach(t, "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: text, seq: int}", func(p *probe) {
		for i, folder := range []string{"id=# a@b:c", "id=#%20a%40b%3Ac", "id=# a@b%3ac"} {
			p.Do("run", p.marked(folder+"/a.csv", "seq|"+strings.Repeat("1", i+1)))
		}
		p.plantedIn("ledger")
		p.Do("forget", "--key", marker+" a@b:c", "--yes")
		p.isErased()
	})
}

func TestASecretInAPathIsRefused(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, ssn: text}
derive: {hash: sha256(ssn)}
secret: ssn`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,ssn|1,1,#"))
		inPath := p.marked("ssn=#/b.csv", "id,seq|2,1")
		rig.Exits(p.t, p.Try("run", inPath), 1, `the secret "ssn" is in the path of a file`)
		p.isErased()
		p.respec("secret:", "except:")
		p.Do("migrate", "--yes")
		rig.Contains(p.t, p.Do("run", inPath), "1 version opened")
	})
}
