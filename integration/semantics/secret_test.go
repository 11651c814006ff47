package semantics

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Every secret of these tests has these digits.
const secretDigits = "7351946"

const secretSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: text, seq: int, ssn: text, pin: bigint, born: date}
derive:
  ssn_hash: sha256(ssn)
  digits: cast(ssn as signed)
  odd: digits % 2 + pin * seq * 0
secret: [ssn, pin, digits]
on_bad_row: quarantine
aggregates: {total: {group_by: ssn_hash, measures: {n: count(*)}}}
sinks: {rows: {dir: out/rows}, groups: {of: total, dir: out/groups}}
`

// tries runs a command, and asserts its exit code and that it prints no secret. It returns all that it printed.
func (p *probe) tries(code int, command string, args ...string) string {
	p.t.Helper()
	r := p.Try(command, args...)
	rig.Exits(p.t, r, code)
	p.lacksSecret(command, strings.ReplaceAll(r.Stdout+r.Stderr, p.Dir, ""))
	return r.Stdout + r.Stderr
}

func (p *probe) lacksSecret(what, text string) {
	p.t.Helper()
	if strings.Contains(text, secretDigits) {
		p.t.Errorf("%s has a secret:\n%s", what, text)
	}
}

// storesNoSecret searches every table of the flow, and every file of its sinks.
func (p *probe) storesNoSecret() {
	p.t.Helper()
	for _, table := range p.Tables(p.t) {
		if table != "feed" {
			p.lacksSecret(table, strings.Join(p.Query(p.t, `SELECT * FROM "`+table+`"`), "\n"))
		}
	}
	files := 0
	rig.Must(p.t, fs.WalkDir(os.DirFS(p.Dir), "out", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files++
			p.lacksSecret(path, rig.ReadFile(p.t, filepath.Join(p.Dir, path)))
		}
		return err
	}))
	if files == 0 {
		p.t.Error("the sinks wrote nothing")
	}
}

// Files with bad rows, in which # stands for the secret digits, and how many of those rows each has.
var secretFiles = []struct {
	name, text string
	bad        int
}{
	{
		"a.csv", "id,seq,ssn,pin,born\na,1,#,#,\na,2,#,#,\nb,x,#,1,\nc,1,#x,1,\nd,1,1,#x,\n,1,#,#,\n" +
			"e,1,#,1,,more\n#\nf,1,1,1,#\ng,1,1,0#,\n", 7,
	},
	{"b.jsonl", `{"id":"h","seq":1,"ssn":"#","pin":#.5}` + "\n" + `{"id":"i","ssn":"#","seq":}` +
		"\n" + `["#"]` + "\n" + `{"id":"j","seq":{"n":#}}` + "\n" +
		`{"id":"k","seq":1,"ssn":"#","ssn":"#"}` + "\n", 5},
}

func (p *probe) secretFile(name, text string) string {
	return p.Write(name, strings.ReplaceAll(text, "#", secretDigits))
}

func TestASecretIsNeverStoredOrPrinted(t *testing.T) {
	probeEach(t, secretSpec, func(p *probe) {
		for _, file := range secretFiles {
			path := p.secretFile(file.name, file.text)
			p.tries(0, "run", path, "--dry-run")
			rig.Contains(p.t, p.tries(0, "run", path), fmt.Sprint(file.bad, " quarantined"))
		}
		rig.Contains(p.t, p.tries(0, "show", "--quarantine", "--format", "csv"),
			`--again) id = ""c"""`+"\n", `column ""pin"": the secret value`,
			`derive ""digits"": a value cannot be cast`, "--again)\"\n")
		rig.Contains(p.t, p.tries(0, "show", "--format", "csv"), "id,seq,born,ssn_hash,odd,__START_AT")
		p.tries(0, "verify", filepath.Join(p.Dir, "a.csv"), filepath.Join(p.Dir, "b.jsonl"))
		p.storesNoSecret()
	})
}

func TestNoRefusalPrintsASecret(t *testing.T) {
	rig.Slow(t)
	probeEach(t, strings.Replace(secretSpec, "on_bad_row", "#", 1), func(p *probe) {
		p.KeepOpen()
		const header = "id,seq,ssn,pin,born\n"
		for i, c := range [][2]string{
			{header + "a,1,1,#x,", `:2: column "pin"`}, {header + "a,#x,1,1,", `:2: column "seq": (hidden)`},
			{header + "a,1,#", "the row has 3 fields"},
			{header + `a,1,"1"#,1,`, "a quoted field"}, {"a,1,#,#,\nb,1,#,#,", "missing column"},
			{header + "a,1,#x,1,", "cannot be cast"},
			{header + "a,2000000000,1,#000000,", "applying"},
		} {
			rig.Contains(p.t, p.tries(1, "run", p.secretFile(fmt.Sprint(i, ".csv"), c[0]+"\n")), c[1])
		}
		p.SetSpec("target: other\nkeys: id\nsequence_by: seq\nsecret: pin\n")
		rig.Contains(p.t, p.tries(0, "run", p.secretFile("inferred.csv",
			"id,seq,pin\n"+strings.Repeat("1,1,5\n", 300)+"2,1,#x\n")), `column "pin" is text`)
		p.SetSpec("target: third\nkeys: id\ncolumns: {id: int, ssn: text}\nsecret: ssn\nsource: {format: debezium}\n")
		rig.Contains(p.t, p.tries(1, "run", p.secretFile("plain.jsonl", `{"id":1,"ssn":"#"}`)),
			"is not a debezium message")
	})
}

func TestASecretInATableIsNeverStoredOrPrinted(t *testing.T) {
	rig.Slow(t)
	probeEach(t, secretSpec+"source: {table: feed, cursor: seq}\n", func(p *probe) {
		p.Exec(p.t, "CREATE TABLE feed (id VARCHAR(9), seq INT, ssn VARCHAR(9), pin VARCHAR(9), born DATE)",
			strings.ReplaceAll(
				"INSERT INTO feed VALUES ('a', 1, '#', '#', NULL), ('b', 1, '#', '#x', NULL), (NULL, "+
					"1, '#', '#', NULL), ('c', 1, '#x', '#', NULL)", "#", secretDigits))
		p.SetSpec(strings.Replace(p.spec, "on_bad_row", "#", 1))
		rig.Contains(p.t, p.tries(1, "run"), "secrets withheld")
		p.respec()
		rig.Contains(p.t, p.tries(0, "run"), "3 quarantined")
		p.storesNoSecret()
	})
}

func TestAColumnThatBecomesSecretIsErased(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, ssn: text}\n" +
		"on_bad_row: quarantine\n"
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.secretFile("a.csv", "id,seq,ssn\n1,1,#\n1,2,#\nx,1,#\n"))
		p.SetSpec(spec + "secret: ssn\nsinks: {rows: {dir: out}}\n")
		rig.Contains(p.t, p.tries(2, "run", p.csv("id,seq,ssn")), "secret: was [], now [ssn]")
		p.tries(0, "migrate", "--yes")

		p.SetSpec(strings.Replace(spec, ", ssn: text", "", 1) + "sinks: {rows: {dir: out}}\n") // the input still has it
		rig.Contains(p.t, p.tries(0, "run", p.secretFile("b.csv", "id,seq,ssn\n2,1,#\nx,1,#\n")), "1 quarantined")
		p.storesNoSecret()
	})
}

func TestAFailingSourceViewDoesNotShowASecret(t *testing.T) {
	const spec = "{target: dim, keys: id, sequence_by: seq, secret: ssn, source: {table: people}}"
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, spec)
		f.Exec(t, "CREATE TABLE raw (id INT, seq INT, ssn TEXT)", "INSERT INTO raw VALUES (1, 1, '98765432109')",
			"CREATE VIEW people AS SELECT id, seq, CAST(ssn AS INT) AS ssn FROM raw")
		failed := f.Try("run", "--json")
		rig.Exits(t, failed, 1, "(hidden)")
		if all := failed.Stdout + failed.Stderr + f.Try("status").Stdout; strings.Contains(all, "98765432109") {
			t.Errorf("the secret is shown:\n%s", all)
		}
	}, rig.DuckDB, rig.Postgres)
}

func TestABadNameInTheInputIsNotShownBesideASecret(t *testing.T) {
	f := rig.NewFlow(t, rig.DuckDB, "{target: dim, keys: id, sequence_by: seq, secret: ssn}")
	failed := f.Try("run", f.Write("a.jsonl", `{"id":1,"seq":1,"ssn":"x","987\u000165432109":1}`))
	rig.Exits(t, failed, 2, "(hidden)")
	if strings.Contains(failed.Stderr, "65432109") {
		t.Errorf("the name is shown:\n%s", failed.Stderr)
	}
}
