package semantics

import (
	"regexp"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/admin"
)

func TestAnInputThatIsDroppedLeavesNoValueInALogDownstream(t *testing.T) {
	dropInput(t, func(_ *testing.T, middle *rig.Flow) { middle.Do("migrate", "--yes") })
}

func TestAMigrationThatDropsAnInputIsFinishedByTheNext(t *testing.T) {
	dropInput(t, func(t *testing.T, middle *rig.Flow) {
		sweep := &rig.Sweep{Only: regexp.MustCompile("^COMMIT")}
		for more := true; more; more = sweep.At != "" {
			if _, err := admin.Migrate(t.Context(), middle.Config(sweep.Options()), nil, true); sweep.At == "" {
				rig.Must(t, err)
			}
		}
		if sweep.Failures() < 2 {
			t.Fatalf("only %d migrations were cut short", sweep.Failures())
		}
	})
}

func dropInput(t *testing.T, migrate func(t *testing.T, middle *rig.Flow)) {
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		p := people.New(t, engine, people.Feed)
		p.Do("run", p.Write("1.csv", people.Header+"1,1,Erasmus,b,1,U\n"))
		flowOf := func(name, spec string) *rig.Flow {
			f := *p.Flow
			f.SpecPath = p.Write(name+".yaml", "target: "+name+"\n"+spec)
			return &f
		}
		flowOf("codes", "keys: id\nsequence_by: seq\ncolumns: {id: bigint, seq: bigint, code: varchar(9)}\n").
			Do("run", p.Write("2.csv", "id,seq,code\n1,1,x\n"))
		flowOf("middle", "from: codes.yaml\njoin: {p: {flow: flow.yaml, on: {id: id}}}\nselect: {v: p.name}\n").
			Do("run")
		last := flowOf("last", "from: middle.yaml\nselect: {v: v}\nsinks: {rows: {dir: out/last}}\n")
		last.Do("run")

		// The column gets another type, so the sink begins again.
		migrate(t, flowOf("middle", "from: codes.yaml\nselect: {v: code}\n"))
		rig.EqualRows(t, "the sink", last.SinkRows("last"), last.Rows())
		p.Do("forget", "--key", "1", "--yes")
		for table, rows := range p.Contents() {
			if strings.Contains(strings.Join(rows, "\n"), "Erasmus") {
				t.Errorf("%s still has %q", table, rows)
			}
		}
	})
}
