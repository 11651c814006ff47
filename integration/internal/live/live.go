// Package live makes up the writes to a table whose log is captured, and the life of a flow on it and of one that
// joins that. The model cannot know the times of commits, so each version has the number of its transaction.
//
// Like the model, the package must import nothing of the product.
package live

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

const (
	table       = "orders" + script.UserTable
	secretValue = "hush-0815"
	keys        = 8

	ordersSpec = `target: orders
source: {table: ` + table + `, db_env: ` + script.SourceEnv + `, capture: true}
secret: pin
output: {current: is_current}
aggregates:
  by_state: {group_by: state, measures: {orders: count(*)}}
sinks:
  rows: {dir: out/rows, partitions: 2}
  own: {program: true}
`
	openSpec = `target: open_orders
from: orders.yaml
where: state = 'open'
select: {mail: mail, n: n}
`
)

// Story returns the story of a seed.
func Story(seed uint64) script.Story {
	d := rand.New(rand.NewPCG(seed, 2))
	actions := make([]uint64, 6+d.IntN(4))
	for i := range actions {
		actions[i] = d.Uint64()
	}
	return script.Story{Folder: "live", Steps: steps(seed, actions), Shrink: func(fails script.Trial) {
		script.Reduce(actions, func(rest []uint64) bool {
			return fails(func() []script.Step { return steps(seed, rest) })
		})
	}}
}

// world is the table, and what its log has told.
type world struct {
	*rand.Rand
	rows         map[int]model.Row
	events       []model.Event
	transactions int64
	forgotten    []int

	steps   []script.Step
	next    script.Step
	passing [2][]script.Tables // of each flow, in the next step
}

func steps(seed uint64, actions []uint64) []script.Step {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 3)), rows: map[int]model.Row{}}
	w.next.Files = []script.File{{Name: "orders.yaml", Text: ordersSpec}, {Name: "open.yaml", Text: openSpec}}
	w.next.SourceSQL = []string{"CREATE TABLE " + table +
		" (id INT PRIMARY KEY, mail VARCHAR(20), state VARCHAR(9), n INT, pin VARCHAR(20))"}
	w.insert(0, 1, 2)
	w.add("run", ".")
	for _, action := range actions {
		w.Rand = rand.New(rand.NewPCG(action, 0))
		w.act()
	}
	if len(w.forgotten) == 0 {
		w.add("verify", "orders.yaml", "--source")
	}
	w.add("verify", ".")
	for i, spec := range []string{"open.yaml", "orders.yaml"} { // the slot must go too
		gone := script.Target{Spec: spec, Tables: script.Tables{"": nil}, Absent: true}
		w.steps = append(w.steps, script.Step{
			Command: "reset", Subject: spec, Args: []string{"--yes", "--all"}[:1+i], Targets: []script.Target{gone},
		})
	}
	return w.steps
}

func (w *world) act() {
	switch n := w.IntN(10); n {
	case 0:
		w.add("run", "orders.yaml", "--from-start")
		w.add("run", ".")
	case 1:
		w.forgotten = append(w.forgotten, w.IntN(keys))
		w.next.Already = "must first have"
		w.add("forget", "orders.yaml", "--yes", "--key", strconv.Itoa(w.forgotten[len(w.forgotten)-1]))
		w.add("run", ".") // which clears the copies that were kept for the program
		w.next.Prints = map[string]int{"unfinished_forget": 0}
		w.add("status", "orders.yaml", "--json")
	default:
		before := model.Lines(w.tables()[0][""])
		for range 1 + w.IntN(4) {
			w.write()
		}
		if n < 4 && !slices.Equal(before, model.Lines(w.tables()[0][""])) {
			w.add("run", ".", "--follow", "--batch-interval", "20ms")
		}
		w.add("run", ".", "--batch-rows", strconv.Itoa(1+w.IntN(6)))
	}
}

// write commits one statement.
func (w *world) write() {
	present := slices.Sorted(maps.Keys(w.rows))
	free := slices.DeleteFunc(w.Perm(keys), func(id int) bool { return w.rows[id] != nil })
	from := w.IntN(keys)
	some := slices.DeleteFunc(slices.Clone(present), func(id int) bool { return id < from || id > from+2 })
	where := fmt.Sprintf(" WHERE id BETWEEN %d AND %d", from, from+2)
	switch n := w.IntN(20); {
	case len(some) == 0 || n < 5 && len(free) > 0:
		w.insert(free[:1+w.IntN(len(free))]...)
	case n == 5:
		w.commit("TRUNCATE TABLE "+table, present, nil, "")
	case n < 9:
		w.commit("DELETE FROM "+table+where, some, nil, "")
	case n < 12 && len(free) > 0:
		w.commit(fmt.Sprintf("UPDATE %s SET id = %d, mail = '%s', state = 'open', n = %d WHERE id = %d",
			table, free[0], mailOf(free[0]), w.transactions+1, some[0]), some[:1], free[:1], "open")
	default:
		state := []string{"open", "paid"}[w.IntN(2)]
		update := fmt.Sprintf("UPDATE %s SET state = '%s', n = %d", table, state, w.transactions+1)
		w.commit(update+where, nil, some, state)
	}
}

func mailOf(id int) string { return fmt.Sprintf("(orders#%d)", id) }

func (w *world) insert(ids ...int) {
	var tuples []string
	for _, id := range ids {
		tuples = append(tuples,
			fmt.Sprintf("(%d, '%s', 'open', %d, '%s')", id, mailOf(id), w.transactions+1, secretValue))
	}
	w.commit("INSERT INTO "+table+" VALUES "+strings.Join(tuples, ", "), nil, ids, "open")
}

// commit takes a statement, the keys that it deletes, and those that it leaves in a state.
func (w *world) commit(statement string, deleted, written []int, state string) {
	w.transactions++
	w.next.SourceSQL = append(w.next.SourceSQL, statement)
	for _, id := range slices.Concat(deleted, written) {
		e := model.Event{Action: model.Delete, Key: strconv.Itoa(id), Sequence: []int64{w.transactions}}
		if delete(w.rows, id); slices.Contains(written, id) {
			w.rows[id] = model.Row{"id": e.Key, "mail": mailOf(id), "state": state, "n": fmt.Sprint(w.transactions)}
			e.Action, e.Values = model.Upsert, w.rows[id]
		}
		w.events = append(w.events, e)
	}
	for i, tables := range w.tables() {
		w.passing[i] = append(w.passing[i], tables)
	}
}

// tables are those of the captured flow, and the current rows of the joined one.
func (w *world) tables() [2]script.Tables {
	columns := []string{"id", "mail", "state", "n"}
	history, err := model.Flow{Stored: columns, Tracked: columns}.History(slices.DeleteFunc(slices.Clone(w.events),
		func(e model.Event) bool {
			return slices.ContainsFunc(w.forgotten, func(id int) bool { return strconv.Itoa(id) == e.Key })
		}))
	if err != nil {
		panic(err)
	}
	orders, open := script.Tables{"": nil, "by_state": nil}, script.Tables{"": nil}
	for _, g := range model.GroupBy(history, nil, "state") {
		group := model.Row{"state": g.By["state"], "orders": fmt.Sprint(len(g.Rows))}
		orders["by_state"] = append(orders["by_state"], group)
	}
	for _, v := range history {
		row := maps.Clone(v.Values)
		row["is_current"] = strconv.FormatBool(v.Current)
		if orders[""] = append(orders[""], row); v.Current && row["state"] == "open" {
			open[""] = append(open[""], model.Row{"id": row["id"], "mail": row["mail"], "n": row["n"]})
		}
	}
	return [2]script.Tables{orders, open}
}

func (w *world) add(command, subject string, args ...string) {
	step, tables := w.next, w.tables()
	step.Command, step.Subject, step.Args, step.Hidden = command, subject, args, []string{secretValue}
	step.Targets = []script.Target{
		{Spec: "orders.yaml", Tables: tables[0], Passing: w.passing[0], Tidy: withoutTimes},
		{Spec: "open.yaml", Tables: tables[1], Passing: w.passing[1], Tidy: onlyCurrent},
	}
	if !step.Has("--follow") { // which is stopped as soon as the tables are right
		step.Targets[0].Sinks = []script.Sink{{Name: "rows"}, {Kind: script.ToProgram, Name: "own"}}
	}
	for _, id := range w.forgotten {
		step.Hidden = append(step.Hidden, mailOf(id))
	}
	w.steps, w.next, w.passing = append(w.steps, step), script.Step{}, [2][]script.Tables{}
}

func withoutTimes(rows []model.Row) []model.Row {
	for _, row := range rows {
		delete(row, "__START_AT")
		delete(row, "__END_AT")
	}
	return rows
}

// onlyCurrent is for the joined flow, whose past depends on which commits have the same time.
func onlyCurrent(rows []model.Row) []model.Row {
	return withoutTimes(slices.DeleteFunc(rows, func(row model.Row) bool { return row["__END_AT"] != "" }))
}
