// Package star has the joined flows that the tests of crashes and of Trino share: a dimension of customers with
// their addresses and plans, and the facts of their orders. want.go says what those must hold.
package star

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

const Dimension = `
target: dim
from: customers.yaml
join:
  address: {flow: addresses.yaml, on: {id: address_id}}
  plan: {flow: plans.yaml, on: {id: plan_id}}
select: {name: name, city: address.city, price: plan.price}
first: {first_city: address.city}
latest: {last_name: name}
previous: {previous_city: city}
`

// Outputs go with Dimension.
const Outputs = `
aggregates:
  dim_cities: {group_by: [city], measures: {people: count(*), top: max(name)}}
sinks:
  audit: {dir: out/audit, partitions: 2}
  totals: {of: dim_cities, dir: out/totals}
`

const facts = `
target: fact
from: orders.yaml
join:
  customer: {flow: dim.yaml, on: {id: customer_id}, at: placed}
select: {name: customer.name, city: customer.city}
`

// Star is the flows, in one folder and one database.
type Star struct {
	Customers, Addresses, Plans, Orders *Input
	Dim, Fact                           *rig.Flow
	T                                   *testing.T

	random *rand.Rand
	days   []int // not used yet, in random order
}

// Input is a flow that is joined, with the events that it has been given.
type Input struct {
	*rig.Flow
	Name, Spec string
	Events     []Event

	star    *Star
	columns []string // besides id and day
	keys    int
}

// Event has no values if it is a delete.
type Event struct {
	ID, Day int
	Values  model.Row
}

// New marks the test as parallel, and writes the specs. With keepOpen, only this process can use a DuckDB file.
func New(t *testing.T, on, dimension string, keepOpen bool) *Star {
	t.Parallel()
	base := rig.NewFlow(t, on, "")
	if keepOpen && on == rig.DuckDB {
		base.KeepOpen()
	}
	beside := func(name, spec string) *rig.Flow {
		f := *base
		f.SpecPath = f.Write(name+".yaml", spec)
		return &f
	}
	random := rand.New(rand.NewPCG(1, 2))
	s := &Star{T: t, random: random, days: random.Perm(20_000)}
	input := func(name string, keys int, columns ...string) *Input {
		in := &Input{Name: name, star: s, keys: keys}
		for _, c := range columns {
			in.columns = append(in.columns, strings.Split(c, ":")[0])
		}
		in.Spec = fmt.Sprintf("target: %s\nkeys: id\nsequence_by: day\ncolumns: {id: int, day: int, %s, op: text}\n"+
			"except: [op]\ndelete_when: op = 'D'\n", name, strings.Join(columns, ", "))
		if name == "orders" {
			in.Spec += "scd: 1\n"
		}
		in.Flow = beside(name, in.Spec)
		return in
	}
	s.Customers = input("customers", 12, "name: text", "address_id: int", "plan_id: int")
	s.Addresses = input("addresses", 8, "city: text", `area: "decimal(10,0)"`) // which no flow joins
	s.Plans = input("plans", 3, "price: int")
	s.Orders = input("orders", 20, "customer_id: int", "placed: int")
	s.Dim, s.Fact = beside("dim", dimension), beside("fact", facts)
	return s
}

// Fill gives each input a first batch, which begins with any Events that the test has set.
func (s *Star) Fill() {
	for _, in := range []*Input{s.Customers, s.Addresses, s.Plans, s.Orders} {
		events := append(in.Events, in.Draw(2*in.keys)...)
		in.Events = nil
		in.Do("run", in.File(events...))
	}
}

// Draw makes up events, many of them late. No two have the same day, name, city or price.
func (in *Input) Draw(count int) (events []Event) {
	s := in.star
	for range count {
		e := Event{ID: s.random.IntN(in.keys), Day: s.days[0] + 1}
		s.days = s.days[1:]
		if s.random.IntN(8) > 0 {
			e.Values = model.Row{
				"name": fmt.Sprint("n", e.Day), "city": fmt.Sprint("c", e.Day), "price": fmt.Sprint(e.Day),
				"address_id":  fmt.Sprint(s.random.IntN(s.Addresses.keys)),
				"plan_id":     fmt.Sprint(s.random.IntN(s.Plans.keys)),
				"customer_id": fmt.Sprint(s.random.IntN(s.Customers.keys)), "placed": fmt.Sprint(s.random.IntN(20_000)),
			}
		}
		events = append(events, e)
	}
	return events
}

// File writes some events, and counts them as given.
func (in *Input) File(events ...Event) string {
	in.Events = append(in.Events, events...)
	text := "id,day," + strings.Join(in.columns, ",") + ",op\n"
	for _, e := range events {
		text += fmt.Sprintf("%d,%d,", e.ID, e.Day)
		for _, c := range in.columns {
			text += e.Values[c] + ","
		}
		if e.Values == nil {
			text += "D"
		}
		text += "\n"
	}
	return in.Write(fmt.Sprintf("%s/%d-%d.csv", in.Name, events[0].ID, events[0].Day), text)
}

// Batch commits a few new events.
func (in *Input) Batch() { in.Do("run", in.File(in.Draw(batchSize)...)) }

const batchSize = 3

// Undo takes back the last batch, which Batch must have made.
func (in *Input) Undo() {
	last := in.Query(in.star.T, "SELECT MAX(batch) FROM "+in.Name+"__scd2c_ledger")[0]
	in.Do("undo", "--batch", last, "--yes")
	in.Events = in.Events[:len(in.Events)-batchSize]
}

// Drop counts a key as forgotten.
func (in *Input) Drop(id int) {
	in.Events = slices.DeleteFunc(in.Events, func(e Event) bool { return e.ID == id })
}

// Run runs a joined flow below the command line.
func Run(f *rig.Flow, options engine.Options) error {
	options.Wait = engine.DefaultWait
	return runner.Run(context.Background(), f.Config(options), runner.Job{})
}

// Holders lists the tables that have a text.
func (s *Star) Holders(text string) (found []string) {
	tables, db := s.Dim.Tables(s.T), s.Dim.Open(s.T)
	defer func() { rig.Must(s.T, db.Close()) }()
	for _, table := range tables {
		if strings.Contains(strings.Join(rig.Rows(s.T, db, `SELECT * FROM "`+table+`"`), "\n"), text) {
			found = append(found, table)
		}
	}
	return found
}
