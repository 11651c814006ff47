package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each late event changes what an order shows, although the order lies outside the times whose values it changes.
func TestAFactFollowsAChangeAtAnotherTime(t *testing.T) {
	rig.OnOneEngine(t)
	for _, c := range []struct{ name, missing, shown, plans, late, want string }{
		{"its version gets an end", "nulls", "plan.valid_to", "1,1,a,U", "1,20,b,U", "7,20"},
		{"the first version moves", "nearest", "plan.name", "1,20,a,U", "1,15,b,U", "7,b"},
		{"the version before its gap changes", "nearest", "plan.name", "1,1,a,U\n1,5,,D", "1,3,b,U", "7,b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				f := rig.NewFlow(t, engine, "target: facts\nfrom: orders.yaml\nselect: {shown: "+c.shown+"}\n"+
					"join: {plan: {flow: plans.yaml, on: {id: plan_id}, at: t, missing: "+c.missing+"}}")
				orders, plans := *f, *f
				orders.SpecPath = f.Write("orders.yaml",
					"target: orders\nscd: 1\nkeys: id\nsequence_by: t\ncolumns: {id: int, t: int, plan_id: int}")
				plans.SpecPath = f.Write("plans.yaml", "target: plans\nkeys: id\nsequence_by: t\nexcept: [t, op]\n"+
					"delete_when: op = 'D'\ncolumns: {id: int, t: int, name: text, op: text}\noutput: {end: valid_to}")
				orders.Do("run", f.Write("orders.csv", "id,t,plan_id\n7,10,1\n"))
				plans.Do("run", f.Write("plans.csv", "id,t,name,op\n"+c.plans+"\n"))
				f.Do("run")
				plans.Do("run", f.Write("late.csv", "id,t,name,op\n"+c.late+"\n"))
				f.Do("run")
				rig.Lists(t, f.CSVRows(), c.want)
			})
		})
	}
}
