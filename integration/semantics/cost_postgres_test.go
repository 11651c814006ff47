package semantics

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// planNode is a node of EXPLAIN (FORMAT JSON).
type planNode struct {
	Type     string     `json:"Node Type"`
	Relation string     `json:"Relation Name"`
	Index    string     `json:"Index Cond"`
	Recheck  string     `json:"Recheck Cond"`
	Inputs   []planNode `json:"Plans"`
}

func (n planNode) walk(visit func(planNode)) {
	visit(n)
	for _, input := range n.Inputs {
		input.walk(visit)
	}
}

var explainable = regexp.MustCompile(`^(INSERT|UPDATE|DELETE|SELECT|WITH)\b`)

// The batch has 2,000 keys of 10,000, for which the planner by itself would rather scan.
func TestPostgresScansNeitherTheTargetNorAux(t *testing.T) {
	t.Parallel()
	const events = "INSERT INTO changes SELECT i % 10000, 'v' ||" +
		" i / 20000, 1, 10 * i, 10 * i, CASE WHEN i % 7 = 0 THEN 'D' ELSE 'U' END FROM generate_series"
	for name, more := range costFlows {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				f := rig.NewFlow(t, engine, costSpec+more)
				f.Exec(t, costTable, events+"(0, 29999) AS i")
				f.Do("run")
				f.Exec(t, "DELETE FROM changes", events+"(40000, 41999) AS i")
				checkPostgresPlans(t, f) // without statistics
				f.Exec(t, "ANALYZE", "UPDATE changes SET name = 'late', seq = seq - 300001, pos = pos - 300001")
				checkPostgresPlans(t, f)
			}, rig.Postgres)
		})
	}
}

func TestPostgresReadsPastACursorByItsIndex(t *testing.T) {
	t.Parallel()
	for kind, cursor := range map[string]string{"bigint": "i", "decimal(12,2)": "i", "timestamptz": "to_timestamp(i)"} {
		t.Run(kind, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				f := rig.NewFlow(t, engine, "target: dim\nkeys: id\nsequence_by: n\ncolumns:\n  id: int\n  n: "+
					kind+"\nsource: {table: changes, cursor: n, overlap: 1ms}\n")
				rows := "INSERT INTO changes SELECT i, " + cursor + " FROM generate_series"
				f.Exec(t, "CREATE TABLE changes (id INT, n "+kind+" UNIQUE)", rows+"(-5000, 0) AS i", "ANALYZE changes")
				rig.Contains(t, f.Do("run"), "5001 events read")
				f.Exec(t, rows+"(1, 3) AS i")
				rig.Contains(t, f.Do("run"), "3 events read")
				scans := "SELECT 'scans: ' || seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'changes';\n"
				r := f.Pipe(t, strings.Replace(f.Do("compile"), "\nCOMMIT;", "\n"+scans+"COMMIT;", 1))
				rig.Exits(t, r, 0)
				rig.Contains(t, r.Stdout, "scans: 0")
			}, rig.Postgres)
		})
	}
}

// checkPostgresPlans runs the compiled script, and checks the plan of each statement.
func checkPostgresPlans(t *testing.T, f *rig.Flow) {
	ctx, db, lookups := t.Context(), f.Open(t), 0
	conn, err := db.Conn(ctx)
	rig.Must(t, err)
	defer func() { rig.Must(t, errors.Join(conn.Close(), db.Close())) }()
	script := rig.WithoutComments(f.Do("compile"))
	for _, statement := range regexp.MustCompile(`(?ms)^DO \$\$.*?\$\$;$|^\S.*?;$`).FindAllString(script, -1) {
		if explainable.MatchString(statement) {
			var text []byte
			var plans []struct{ Plan planNode }
			rig.Must(t, conn.QueryRowContext(ctx, "EXPLAIN (FORMAT JSON) "+statement).Scan(&text))
			rig.Must(t, json.Unmarshal(text, &plans))
			plans[0].Plan.walk(func(n planNode) {
				if strings.HasSuffix(n.Type, "Scan") && (n.Relation == "dim" || n.Relation == "dim__scd2c_aux") {
					lookups++
					if !strings.Contains(n.Index+n.Recheck, "(id = ") && n.Type != "Tid Scan" {
						t.Errorf("%s of %s, not by its key or address, in:\n%s", n.Type, n.Relation, statement)
					}
				}
			})
		}
		if statement == "COMMIT;" { // the checks cannot be explained, but the server has counted their scans too
			var scans int
			rig.Must(t, conn.QueryRowContext(ctx, "SELECT sum(seq_scan) FROM pg_stat_xact_user_tables "+
				"WHERE relname IN ('dim', 'dim__scd2c_aux')").Scan(&scans))
			if scans > 0 {
				t.Errorf("the target and aux were scanned %d times", scans)
			}
		}
		_, err := conn.ExecContext(ctx, statement)
		rig.Must(t, err)
	}
	if lookups < 5 {
		t.Errorf("only %d reads of the target and aux were found to explain", lookups)
	}
}
