package semantics

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestAnInputThatIsDroppedLeavesNoValueInALogDownstream(t *testing.T) {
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
		flowOf("middle", "from: codes.yaml\nselect: {v: code}\n").Do("migrate", "--yes")
		rig.EqualRows(t, "the sink", last.SinkRows("last"), last.Rows())
		p.Do("forget", "--key", "1", "--yes")
		for table, rows := range p.Contents() {
			if strings.Contains(strings.Join(rows, "\n"), "Erasmus") {
				t.Errorf("%s still has %q", table, rows)
			}
		}
	})
}
