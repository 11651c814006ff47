package semantics

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// The query has what a careless reader would trip over, and a table with the name of a part of the plan's own WITH.
const querySpec = `
target: dim
keys: id
sequence_by: seq
vars: {least: 1}
source:
  cursor: seq
  query: |
    -- it's a comment; (with a parenthesis
    WITH wanted AS (SELECT * FROM source_rows WHERE id >= ${least})
    SELECT id, seq, concat(name, ';  )', '$$') AS name, spend
    FROM wanted -- the end;
`

const queryHistory = `id,seq,name,spend,__START_AT,__END_AT|1,2,"a;  )$$",1.50,2,3|1,3,"b;  )$$",2.00,3,`

func (p *probe) makeSource() {
	p.Exec(p.t, "CREATE TABLE source_rows (id BIGINT, seq BIGINT, name VARCHAR(9), spend DECIMAL(6,2))",
		"INSERT INTO source_rows VALUES (0, 1, 'no', 0), (1, 2, 'a', 1.5)")
}

func TestAQueryIsReadAsATable(t *testing.T) {
	probeEach(t, querySpec, func(p *probe) {
		p.makeSource()
		rig.Contains(p.t, p.Do("run", "--dry-run"), "source.query")
		rig.Contains(p.t, p.Do("run", "--json", "--run-id", "first"), `"events":1`)
		p.Exec(p.t, "INSERT INTO source_rows VALUES (1, 3, 'b', 2)")
		rig.Contains(p.t, p.Do("run", "--json", "--run-id", "first"), `"status":"skipped"`)
		rig.Exits(p.t, p.Try("verify", "--source"), 3)
		rig.Contains(p.t, p.Do("run", "--dry-run"), "1 event read")
		rig.Contains(p.t, p.Do("status"), "source.query")
		rig.Contains(p.t, p.Do("run"), "1 event read")
		p.shows(queryHistory)
		p.Do("verify", "--source")
		rig.Contains(p.t, p.Do("show", "--format", "parquet"), "PAR1")

		again := p.Try("run", "--var", "least=0")
		rig.Exits(p.t, again, 0, "read from its start")
		rig.Contains(p.t, again.Stdout, "3 events read")

		p.respec("name, spend", "name, spent")
		rig.Exits(p.t, p.Try("run"), 2, "flow.yaml:8:10: source.query: ", "spent")
	})
}

func TestAQueryIsReadInAnotherDatabase(t *testing.T) {
	probeEach(t, querySpec, func(p *probe) {
		p.makeSource()
		other := rig.NewFlow(p.t, rig.DuckDB, "")
		other.SetSpec(querySpec + "  db: " + p.Address + "\n")
		other.Do("run")
		p.Exec(p.t, "INSERT INTO source_rows VALUES (1, 3, 'b', 2)")
		rig.Contains(p.t, other.Do("run"), "1 event read")
		other.Do("verify", "--source")
		rig.Lists(p.t, other.Query(p.t, "SELECT name, typeof(spend) FROM dim ORDER BY seq"),
			"a;  )$$|DECIMAL(6,2)", "b;  )$$|DECIMAL(6,2)")
	})
}

func TestTheScriptReadsAQuery(t *testing.T) {
	rig.Slow(t)
	spec := querySpec + "columns: {id: int, seq: int, name: text, spend: \"decimal(6,2)\"}\n"
	probeEach(t, spec, func(p *probe) {
		p.makeSource()
		script := p.compiled()
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		p.Exec(p.t, "INSERT INTO source_rows VALUES (1, 3, 'b', 2)")
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		p.shows(queryHistory)
	})
}

// writingQueries gives what to set up, and queries that must be refused, each with a part of its error.
// FILE stands for a file that must not come to be.
func writingQueries(engine string) (setUp []string, queries [][2]string) {
	queries = [][2]string{
		{"DELETE FROM kept", ""},
		{"SELECT 1 AS id; DELETE FROM kept", ""},
		{"SELECT 1 AS id; COMMIT; DELETE FROM kept", ""},
		{"SELECT 1 AS id) AS s; COMMIT; DELETE FROM kept; SELECT * FROM (SELECT 1 AS id", ""},
		{"SELECT 1 AS id) AS s INTO OUTFILE 'FILE' /*", ""},
		{"WITH gone AS (DELETE FROM kept RETURNING id) SELECT id FROM gone", ""},
		{"SELECT id INTO made FROM kept", ""},
		{"SELECT 1 AS id\n\\! touch FILE\n", ""},
	}
	const onlyReads, setting = "may only read", "may not change a setting"
	switch engine {
	case rig.DuckDB:
		return []string{"CREATE SEQUENCE numbers"}, append(queries, [][2]string{
			{"SELECT nextval('numbers') AS id", "read-only"},
			{"COPY kept TO 'FILE'", ""},
			{"WITH c AS (COPY kept TO 'FILE') SELECT 1 AS id", "CTE"},
			{"ATTACH 'FILE'", ""},
			{"SELECT 1 AS id FROM system.main.\"CheckPoint\"()", "not known to only read"},
			{"SELECT (SELECT count(*) FROM enable_logging(storage_path = 'FILE')) AS id", "not known to only read"},
			{"FROM query('SELECT 1 AS id FROM checkpoint()')", "not known to only read"},
		}...)
	case rig.Postgres:
		setUp = []string{"CREATE SEQUENCE numbers", "CREATE PROCEDURE wipe() AS 'DELETE FROM kept' LANGUAGE sql",
			"CREATE FUNCTION writes() RETURNS INT AS 'BEGIN CALL wipe(); RETURN 1; END' LANGUAGE plpgsql"}
		return setUp, append(queries, [][2]string{
			{"SELECT nextval('numbers') AS id", onlyReads},
			{"SELECT writes() AS id", onlyReads},
			{"SELECT id FROM kept FOR UPDATE", onlyReads},
			{"CALL wipe()", ""},
			{"SELECT length(set_config('transaction_read_only', 'off', true)) + writes() AS id", "read-write mode"},
			{"SELECT length(set_config('transaction_read_only', NULL, true)) + writes() AS id", ""},
			{"SELECT length(set_config('search_path', 'other', false)) AS id", setting},
			{"SELECT length(set_config('work_mem', '1234kB', false) || set_config('scd2c.settings', (SELECT " +
				"current_user || string_agg(name || setting, '' ORDER BY name) FROM pg_settings " +
				"WHERE source = 'session'), true)) AS id", setting},
		}...)
	case rig.MariaDB:
		setUp = []string{"CREATE SEQUENCE numbers"}
		queries = append(queries, [2]string{"SELECT nextval(numbers) AS id", onlyReads})
		fallthrough
	case rig.MySQL:
		setUp = append(setUp, "CREATE PROCEDURE wipe() DELETE FROM kept",
			"CREATE FUNCTION writes() RETURNS INT READS SQL DATA BEGIN CALL wipe(); RETURN 1; END")
		queries = append(queries, [][2]string{
			{"SELECT writes() AS id", onlyReads},
			{"SELECT id FROM kept FOR UPDATE", onlyReads},
			{"CALL wipe()", ""},
			{"SELECT 1 AS id INTO OUTFILE 'FILE'", ""},
		}...)
	}
	return setUp, queries
}

const writingSpec = "target: dim\nkeys: id\ncolumns: {id: bigint}\nsource:\n  snapshots: true\n  query: %s\n"

func TestAQueryCannotWrite(t *testing.T) {
	rig.Slow(t)
	probeEach(t, "", func(p *probe) {
		setUp, queries := writingQueries(p.Engine)
		p.Exec(p.t, append([]string{"CREATE TABLE kept (id INT)", "INSERT INTO kept VALUES (1)"}, setUp...)...)
		file, other := filepath.Join(p.Dir, "written"), rig.NewFlow(p.t, rig.DuckDB, "")
		for _, q := range queries {
			spec := fmt.Sprintf(writingSpec, strconv.Quote(strings.ReplaceAll(q[0], "FILE", file)))
			p.SetSpec(spec)
			results := []rig.Result{p.Try("run")}
			if strings.Contains(q[0], "nextval") || strings.Contains(q[0], "writes") { // no parser can stop these
				other.SetSpec(spec + "  db: " + p.Address + "\n")
				results = append(results, other.Try("run"), p.Try("run", "--dry-run"))
			}
			for _, r := range results {
				if r.Code == 0 || !strings.Contains(r.Stderr, "flow.yaml:6:10: source.query") ||
					!strings.Contains(r.Stderr, q[1]) {
					p.t.Errorf("%s: exit code %d, and %s", q[0], r.Code, r.Stderr)
				}
			}
			if p.Pipe(p.t, p.compiled()).Code == 0 {
				p.t.Errorf("the script takes %s", q[0])
			}
			_, err := os.Stat(file)
			if err == nil || len(p.Query(p.t, "SELECT id FROM kept")) != 1 {
				p.t.Fatalf("%s has written", q[0])
			}
		}
	})
}

// The server passes over this comment, and the client does not.
func TestAQueryGivesTheClientNoCommand(t *testing.T) {
	rig.Slow(t)
	const query = "SELECT 1 AS id /*!99999 ) AS s) SELECT 1; COMMIT; DELETE FROM kept; */"
	probeEach(t, fmt.Sprintf(writingSpec, strconv.Quote(query)), func(p *probe) {
		p.Exec(p.t, "CREATE TABLE kept (id INT)", "INSERT INTO kept VALUES (1)")
		rig.Exits(p.t, p.Pipe(p.t, p.compiled()), 0)
		rig.Lists(p.t, p.Query(p.t, "SELECT id FROM kept JOIN dim USING (id)"), "1")
	}, rig.MySQL, rig.Postgres)
}
