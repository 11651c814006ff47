package semantics

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const costSpec = `
target: dim
keys: [id]
columns: {id: bigint, name: varchar(20), n: int, seq: bigint, pos: bigint, op: varchar(1)}
except: [op]
delete_when: op = 'D'
source: {table: changes}
`

var costFlows = map[string]string{
	"plain":   "sequence_by: seq\n",
	"scd 1":   "sequence_by: seq\nscd: 1\n",
	"carries": "sequence_by: [seq, pos]\nvalid_time: pos\nignore_null_updates: true\n",
	"follows": "sequence_by: seq\naggregates: {totals: {group_by: name, measures: {total: sum(n)}}}\n" +
		"sinks: {out: {program: true}}\n",
}

const costTable = "CREATE TABLE changes (id BIGINT, name VARCHAR(20), n INT, seq BIGINT, pos BIGINT, op VARCHAR(1))"

// readsStored finds the alias under which a statement reads the target or aux; without one it would be a scan.
var readsStored = regexp.MustCompile("(?:FROM|JOIN) `dim(?:__scd2c_aux)?`(?: AS (\\w+))?")

// A batch's cost must not grow with the history, so it may reach the target and aux only by key.
func TestNoStatementScansTheTargetOrAux(t *testing.T) {
	t.Parallel()
	for name, more := range costFlows {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				f := rig.NewFlow(t, engine, costSpec+more)
				var rows []string
				for i := range 1500 {
					rows = append(rows, fmt.Sprintf("(%d, 'v%d', 1, %d, %[3]d, '%c')", i%300, i/600,
						10*i, "UUUUUUD"[i%7]))
				}
				f.Exec(t, costTable, "INSERT INTO changes VALUES "+strings.Join(rows, ", "))
				f.Do("run")
				f.Exec(t, "DELETE FROM changes",
					"INSERT INTO changes VALUES (1, 'late', 2, 3015, 3015, 'U'), (2, 'new', 2, 99999, 99999, 'U')")
				if lookups := explainScript(t, f); lookups < 5 {
					t.Errorf("only %d reads of the target and aux were found to explain", lookups)
				}
			}, rig.MySQL, rig.MariaDB)
		})
	}
}

// explainScript runs the compiled script, and checks the plan of each statement that reads the target or aux.
func explainScript(t *testing.T, f *rig.Flow) (lookups int) {
	db := f.Open(t)
	defer func() { rig.Must(t, db.Close()) }()
	db.SetMaxOpenConns(1)
	script := strings.ReplaceAll(rig.WithoutComments(f.Do("compile")), "; UPDATE ", ";\nUPDATE ")
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		for _, read := range readsStored.FindAllStringSubmatch(statement, -1) {
			lookups++
			if access := accessTo(t, db, statement, read[1]); !slices.Contains([]string{"ref", "eq_ref"}, access) {
				t.Errorf("%s has the access type %q in:\n%s", read[0], access, statement)
			}
		}
		_, err := db.Exec(statement)
		rig.Must(t, err)
	}
	return lookups
}

func accessTo(t *testing.T, db *sql.DB, statement, alias string) (access string) {
	rows, err := db.Query("EXPLAIN FORMAT=TRADITIONAL " + statement)
	rig.Must(t, err)
	defer func() { rig.Must(t, rows.Close()) }()
	columns, err := rows.Columns()
	rig.Must(t, err)
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		rig.Must(t, rows.Scan(targets...))
		if cells[slices.Index(columns, "table")].String == alias {
			access = cells[slices.Index(columns, "type")].String
		}
	}
	rig.Must(t, rows.Err())
	return access
}

// Triggers count the rows that one late event writes, for a short and a long history of its key.
func TestALateEventWritesTheSameRowsHoweverLongTheHistory(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]int{"one run": 1, "many versions": 2} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				var written []string
				for _, events := range []int{20, 2000} {
					f := rig.NewFlow(t, engine,
						"target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, name: text, seq: int}\n")
					feed := "id,name,seq\n"
					for i := range events {
						feed += fmt.Sprintf("1,v%d,%d\n", i%versions, 10*i)
					}
					f.Do("run", f.Write("history.csv", feed))
					f.Exec(t, "CREATE TABLE writes (n INT)")
					for _, table := range []string{"dim", "dim__scd2c_aux"} {
						for _, verb := range []string{"INSERT", "UPDATE", "DELETE"} {
							f.Exec(t, fmt.Sprintf("CREATE TRIGGER %s_%s AFTER %[1]s ON %[2]s FOR "+
								"EACH ROW INSERT INTO writes VALUES (1)", verb, table))
						}
					}
					f.Do("run", f.Write("late.csv", "id,name,seq\n1,late,55\n"))
					written = append(written, f.Query(t, "SELECT COUNT(*) FROM writes")...)
				}
				if want := map[int]string{1: "5", 2: "2"}[versions]; !slices.Equal(written, []string{want, want}) {
					t.Errorf("rows written for 20 and 2,000 events: %v, want %s each", written, want)
				}
			}, rig.MySQL, rig.MariaDB)
		})
	}
}
