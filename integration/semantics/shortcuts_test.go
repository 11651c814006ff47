package semantics

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

const gatherHeader = "id,name,note,seq,op"

// statementsOf runs a file, and gives the statements that match.
func statementsOf(p *probe, file string, pattern *regexp.Regexp) (seen []string) {
	options := engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if pattern.MatchString(sql) {
			seen = append(seen, sql)
		}
		return nil
	}}
	rig.Must(p.t, runner.Run(p.t.Context(), p.Config(options), runner.Job{Files: []string{file}}))
	return seen
}

func TestAPlainKeyIsChangedRefreshedOrDeleted(t *testing.T) {
	probeEach(t, gatherSpec, func(p *probe) {
		p.feed(gatherHeader + "|1,Ann,0,1,U|2,Bo,0,1,U|3,Cy,0,1,U|4,,0,1,U|5,,0,1,U|6,Di,0,1,U")
		out := p.Do(
			"run",
			p.csv(gatherHeader+"|1,Al,1,5,U|2,Bo,1,5,U|3,Cy,1,5,D|4,,1,5,U|5,Ed,1,5,U|6,Di,1,5,U|6,Fy,1,6,U"),
		)
		rig.Contains(p.t, out, "7 events read, 0 late, 0 repeated; 3 versions opened, 4 closed, 0 corrected")
		p.feed(gatherHeader + "|2,Gus,2,3,U|3,Cy,2,7,U") // which need the refreshed row, and the delete
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,1,1,5|1,Al,1,5,5,|2,Bo,0,1,1,3|2,Gus,2,3,3,5|" +
			"2,Bo,1,5,5,|3,Cy,0,1,1,5|3,Cy,2,7,7,|4,,1,5,1,|5,,0,1,1,5|5,Ed,1,5,5,|6,Di,1,5,1,6|6,Fy,1,6,6,")
		p.Do("verify")
	})
}

func TestAFirstBatchSettlesItsTies(t *testing.T) {
	probeEach(t, gatherSpec, func(p *probe) {
		conflict := p.Try("run", p.csv(gatherHeader+"|1,Ann,0,1,U|2,Bo,0,1,U|2,Cy,0,1,U"))
		rig.Exits(p.t, conflict, 1, `two upserts for id = 2 at seq = 1 differ in "name"`)
		const rows = "|1,Ann,0,1,U|2,Bo,0,1,U|2,Bo,0,2,U|2,Bo,0,2,U|2,Cy,0,3,U|2,,0,3,D|2,Di,0,4,U|1,Al,0,2,U"
		rig.Contains(
			p.t,
			p.Do("run", p.csv(gatherHeader+rows)),
			"8 events read, 0 late, 1 repeated",
			"4 versions opened",
		)
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,1,1,2|1,Al,0,2,2,|2,Bo,0,2,1,3|2,Di,0,4,4,")
		p.Do("verify")
	})
}

func TestPostgresWritesABatchInOneStatement(t *testing.T) {
	writes := regexp.MustCompile(`(INSERT INTO|UPDATE|DELETE FROM) "dim(__scd2c_(aux|ledger))?"`)
	probeEach(t, gatherSpec, func(p *probe) {
		p.feed(gatherHeader + "|1,Ann,0,10,U|2,Bo,0,10,U")
		for _, rows := range []string{"1,Al,0,20,U|2,Cy,0,5,U", "1,,0,20,D|2,Cy,0,5,U"} {
			seen := statementsOf(p, p.csv(gatherHeader+"|"+rows), writes)
			rig.Equal(p.t, "the statements that write", fmt.Sprint(len(seen)), "1")
		}
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,10,10,20|2,Cy,0,5,5,10|2,Bo,0,10,10,")
	}, rig.Postgres)
}

func TestATargetMayBeNamedAfterAPartOfThatStatement(t *testing.T) {
	for _, name := range []string{"events", "events_2", "current", "tagged", "batch", "late", "kept"} {
		t.Run(name, func(t *testing.T) {
			probeEach(t, strings.Replace(gatherSpec, "dim", name, 1), func(p *probe) {
				p.feed(gatherHeader + "|1,Ann,0,10,U|2,Bo,0,10,U")
				p.feed(gatherHeader + "|1,Al,0,20,U|2,Cy,0,5,U")
				p.shows(
					"id,name,note,seq,__START_AT,__END_AT|1,Ann,0,10,10,20|1,Al,0,20,20,|2,Cy,0,5,5,10|2,Bo,0,10,10,",
				)
			}, rig.Postgres)
		})
	}
}

func TestTheWritesOfThatStatementKeepAUsersConstraint(t *testing.T) {
	probeEach(t, gatherSpec, func(p *probe) {
		p.feed(gatherHeader + "|1,Ann,0,10,U|2,Bo,0,10,U")
		p.Exec(p.t, `CREATE UNIQUE INDEX ON dim (id) WHERE "__END_AT" IS NULL`,
			`ALTER TABLE dim ADD EXCLUDE USING gist (int4range(id, id, '[]') WITH &&,
				int8range("__START_AT", "__END_AT") WITH &&)`)
		p.feed(gatherHeader + "|1,Al,0,20,U|2,Bo,1,20,U")
		p.feed(gatherHeader + "|1,Cy,0,15,U|2,Di,0,15,U")
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,10,10,15|1,Cy,0,15,15,20|1,Al,0,20,20,|" +
			"2,Bo,0,10,10,15|2,Di,0,15,15,20|2,Bo,1,20,20,")
	}, rig.Postgres)
}

// An update gives a row another address, even if it changes no value.
func TestARowThatAnotherSessionMovesIsNotMissed(t *testing.T) {
	for name, more := range map[string]string{"in one statement": "", "step by step": "ignore_null_updates: true\n"} {
		t.Run(name, func(t *testing.T) {
			probeEach(t, gatherSpec+more, func(p *probe) {
				p.feed(gatherHeader + "|1,Ann,0,1,U")
				other, file := p.Begin(p.t, "UPDATE dim SET name = name"), p.csv(gatherHeader+"|1,Al,0,2,U")
				done := make(chan rig.Result)
				go func() { done <- p.Try("run", file) }()
				const waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'transactionid' " +
					"AND datname = current_database()"
				for len(p.Query(p.t, waiting)) == 0 {
					time.Sleep(10 * time.Millisecond)
				}
				rig.Must(p.t, other.Commit())
				rig.Exits(p.t, <-done, 0)
				p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,1,1,2|1,Al,0,2,2,")
			}, rig.Postgres)
		})
	}
}

func TestATablesSnapshotIsStillSkippedOnceItsColumnsAreWider(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsource: {table: items, snapshots: true}\ncolumns: {id: int, n: %s, d: '%s'}\n"
	probeEach(t, fmt.Sprintf(spec, "int", "decimal(4,1)"), func(p *probe) {
		p.Exec(p.t, "CREATE TABLE items (id INT, n INT, d DECIMAL(4,1))", "INSERT INTO items VALUES (1, -1, -1.5)")
		p.Do("run", "--at", "2025-01-01")
		p.SetSpec(fmt.Sprintf(spec, "bigint", "decimal(20,1)"))
		p.Do("migrate", "--yes")
		rig.Contains(p.t, p.Do("run", "--at", "2025-01-01"), "skipped")
	})
}

func TestTheWidestSnapshotCanInheritEveryValue(t *testing.T) {
	var names []string
	for i := range 449 {
		names = append(names, fmt.Sprint("c", i))
	}
	spec := "target: dim\nkeys: id\nignore_null_updates: true\nsource: {snapshots: true, version_type: bigint}\n" +
		"columns: {id: int, " + strings.Join(names, ": int, ") + ": int}\n"
	probeEach(t, spec, func(p *probe) {
		header := "id," + strings.Join(names, ",") + "\n"
		p.Do("run", "--at", "1", p.Write("a.csv", header+"1"+strings.Repeat(",7", 449)+"\n"))
		p.Do("run", "--at", "2", p.Write("b.csv", header+"1,8"+strings.Repeat(",", 448)+"\n"))
		rig.Lists(p.t, p.Query(p.t, "SELECT c0 + c448 FROM dim ORDER BY c0"), "14", "15")
	}, rig.Postgres)
}

// Each partition numbers its rows from the start, so here the two keys' rows have one address.
func TestATargetThatAUserHasPartitionedStaysRight(t *testing.T) {
	probeEach(t, gatherSpec, func(p *probe) {
		p.feed(gatherHeader + "|1,Ann,0,1,U|2,Bo,0,1,U")
		p.Exec(
			p.t,
			"ALTER TABLE dim RENAME TO whole",
			"CREATE TABLE dim (LIKE whole INCLUDING ALL) PARTITION BY LIST (id)",
			"CREATE TABLE dim_1 PARTITION OF dim FOR VALUES IN (1)",
			"CREATE TABLE dim_2 PARTITION OF dim DEFAULT",
			"INSERT INTO dim TABLE whole",
			"DROP TABLE whole",
		)
		p.feed(gatherHeader + "|1,Al,0,2,U")
		p.feed(gatherHeader + "|2,Bo,1,3,U")
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,1,1,2|1,Al,0,2,2,|2,Bo,1,3,1,")
	}, rig.Postgres)
}

// One key has many versions, one has a long run, and one has neither.
func TestKeysWithLongHistoriesAreGatheredOneByOne(t *testing.T) {
	const spec = "target: dim\nkeys: [id, part]\nsequence_by: at\ntrack: name\n" +
		"columns: {id: varchar(9), part: 'decimal(3,1)', name: varchar(9), at: timestamp}\n"
	const header = "id,part,name,at\n"
	event := func(key, name string, second int) string {
		return fmt.Sprintf("%s,1.5,%s,%s\n", key, name, time.Unix(int64(second), 0).UTC().Format(time.DateTime))
	}
	var history, late strings.Builder
	for i := 1; i <= 1100; i++ {
		history.WriteString(event("it's", fmt.Sprint("v", i%2), 10*i) + event("IT'S", "same", 10*i))
	}
	history.WriteString(event("short", "a", 10) + event("short", "b", 20))
	for _, second := range []int{15, 5555, 5560, 20000} {
		late.WriteString(event("IT'S", map[bool]string{true: "same", false: "late"}[second == 5560], second))
	}
	late.WriteString(event("it's", "v1", 5555) + event("short", "c", 15))
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.Write("history.csv", header+history.String()))
		alone := statementsOf(
			p,
			p.Write("late.csv", header+late.String()),
			regexp.MustCompile(`^SET @scd2c_long_from`),
		)
		rig.Equal(p.t, "the keys that were gathered alone", fmt.Sprint(len(alone)), "2")
		atOnce := rig.NewFlow(p.t, p.Engine, spec)
		atOnce.Do("run", atOnce.Write("all.csv", header+history.String()+late.String()))
		rig.EqualLines(p.t, "the history", p.Show(), atOnce.Show())
		p.Do("verify")
	}, rig.MySQL, rig.MariaDB)
}
