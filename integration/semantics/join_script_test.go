package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/star"
)

func TestAJoinedFlowsScriptDoesTheWholeJob(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		s := star.New(t, on, star.Dimension+star.Outputs, false)
		s.Fill()
		compiled := func(f *rig.Flow) string { return (&probe{Flow: f, t: t}).compiled() }
		dim, fact := compiled(s.Dim), compiled(s.Fact)
		follow := func() {
			t.Helper()
			rig.Exits(t, s.Dim.Pipe(t, dim), 0)
			rig.Exits(t, s.Dim.Pipe(t, fact), 0)
			s.Check()
		}
		worked := func() int64 {
			log := s.Dim.Log()
			return log[len(log)-1].Events
		}
		follow()
		all := worked()

		s.Customers.Batch()
		if follow(); worked() == 0 || worked() >= all {
			t.Fatalf("the script worked out %d rows after three events, and %d at first", worked(), all)
		}

		// Compiled without --db, an input's script does not know that it is joined, and leaves no record.
		s.Plans.Write("plans.yaml", s.Plans.Spec+"source: {table: feed}\n")
		s.Plans.Exec(t, "CREATE TABLE feed (id INT, day INT, price INT, op TEXT)",
			"INSERT INTO feed VALUES (1, 30000, 5, NULL)")
		s.Plans.Events = append(s.Plans.Events, star.Event{ID: 1, Day: 30000, Values: map[string]string{"price": "5"}})
		rig.Exits(t, s.Plans.Pipe(t, compiled(s.Plans.Flow)), 0)
		rig.Lists(t, s.Plans.Query(t, "SELECT COUNT(*) FROM plans__scd2c_touched"), "0")
		follow()

		s.Addresses.Batch()
		s.Dim.Do("run")
		s.CheckOutputs(s.WantedDim())

		rig.Exits(t, s.Dim.Pipe(t, s.Customers.Do("forget", "--key", "1", "--sql")), 0)
		refuses(t, s.Dim.Pipe(t, dim), "compile again with --db")
		refuses(t, s.Dim.Pipe(t, s.Dim.Do("compile")), "an input has forgotten keys")
		s.Customers.Drop(1)
		s.Dim.Do("run")
		s.Fact.Do("run")
		s.Check()
		s.CheckOutputs(s.WantedDim())
	})
}
