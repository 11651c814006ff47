//go:build cgo

package scd2c_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c"
)

const customers = `
target: customers
keys: [id]
sequence_by: seq
columns: {id: bigint, seq: bigint, city: text, spend: bigint}
sinks:
  changes: {program: true}
`

// open makes the flow above, on a DuckDB file in a temporary folder.
func open() (flow *scd2c.Flow, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	spec := filepath.Join(dir, "customers.yaml")
	if err := os.WriteFile(spec, []byte(customers), 0o666); err != nil {
		log.Fatal(err)
	}
	flow, err = scd2c.Open(spec, filepath.Join(dir, "shop.duckdb"))
	if err != nil {
		log.Fatal(err)
	}
	return flow, func() { _ = os.RemoveAll(dir) }
}

func apply(flow *scd2c.Flow, rows string) {
	if _, err := flow.Apply(
		context.Background(),
		scd2c.Batch{Data: strings.NewReader("id,seq,city,spend\n" + rows)},
	); err != nil {
		log.Fatal(err)
	}
}

func ExampleFlow_Apply() {
	flow, remove := open()
	defer remove()
	for _, events := range []string{
		`{"id": 1, "seq": 20, "city": "Rome", "spend": 5}`,
		`{"id": 1, "seq": 10, "city": "Oslo", "spend": 5}`,
		`{"id": 1, "seq": 10, "city": "Oslo", "spend": 5}`,
	} {
		summary, err := flow.Apply(
			context.Background(),
			scd2c.Batch{Name: "events.jsonl", Data: strings.NewReader(events)},
		)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("batch %d: %d late, skipped: %t\n", summary.Batch, summary.Late, summary.AlreadyApplied)
	}
	// Output:
	// batch 1: 0 late, skipped: false
	// batch 2: 1 late, skipped: false
	// batch 2: 0 late, skipped: true
}

// printer prints each pid once, and only when it is whole. A real Writer would
// store the pid in the same transaction as its changes.
type printer struct {
	done  map[string]bool
	pid   string
	lines []string
}

func (p *printer) Open(_ context.Context, pid string) error {
	p.pid, p.lines = pid, nil
	return nil
}

func (p *printer) Process(_ context.Context, _ int64, change scd2c.Change) error {
	if change.New == nil {
		return nil
	}
	row, err := change.New.MarshalJSON()
	p.lines = append(p.lines, string(row))
	return err
}

func (p *printer) Close(_ context.Context, failure error) error {
	if failure == nil && !p.done[p.pid] {
		p.done[p.pid] = true
		fmt.Println(strings.Join(p.lines, "\n"))
	}
	return nil
}

func ExampleFlow_Deliver() {
	flow, remove := open()
	defer remove()
	apply(flow, "1,10,Oslo,5\n")
	apply(flow, "1,20,Rome,5\n")

	err := flow.Deliver(
		context.Background(),
		"changes",
		func(int) scd2c.Writer { return &printer{done: map[string]bool{}} },
	)
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"id":1,"seq":10,"city":"Oslo","spend":5,"__START_AT":10,"__END_AT":null}
	// {"id":1,"seq":10,"city":"Oslo","spend":5,"__START_AT":10,"__END_AT":20}
	// {"id":1,"seq":20,"city":"Rome","spend":5,"__START_AT":20,"__END_AT":null}
}

// The median spend of each city, which no measure of a spec can keep.
func ExampleFold() {
	flow, remove := open()
	defer remove()
	spend := func(row *scd2c.Row) int {
		text, _ := row.Text("spend")
		n, _ := strconv.Atoi(text)
		return n
	}
	sorted := scd2c.Fold[[]int]{
		Sink:  "changes",
		Group: func(row *scd2c.Row) (string, bool) { return row.Text("city") },
		Add: func(all []int, row *scd2c.Row) []int {
			i, _ := slices.BinarySearch(all, spend(row))
			return slices.Insert(all, i, spend(row))
		},
		Remove: func(all []int, row *scd2c.Row) []int {
			i, _ := slices.BinarySearch(all, spend(row))
			return slices.Delete(all, i, i+1)
		},
	}
	for _, rows := range []string{"1,1,Oslo,5\n2,1,Oslo,70\n3,1,Oslo,9\n", "1,2,Oslo,40\n"} {
		apply(flow, rows)
		cities, err := sorted.Update(context.Background(), flow)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("the median in Oslo is", cities["Oslo"][len(cities["Oslo"])/2])
	}
	// Output:
	// the median in Oslo is 9
	// the median in Oslo is 40
}
