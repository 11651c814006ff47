//go:build cgo

package main

import (
	"os"
	"slices"
)

// database is an empty database on an engine, for scd2c or for the SQL that it is compared with.
type database interface {
	address() string
	// input is the file that users of this engine would give: Parquet, or CSV.
	input(parquet string) string
	// rebuild times making the history that the in-order merge goes on from, and merge one batch of that.
	rebuild(w *workload, file string) float64
	merge(w *workload, file string) float64
	// script times some SQL in a process of its own.
	script(text string) float64
	// settle does the upkeep that the server would otherwise start in the middle of a round.
	settle()
	drop()
}

// history says what to load, at full scale.
type history struct {
	title string
	open  func() database
	shape
	events, keys, batch int
	recent              int // how many events back a late one can be, or 0 for anywhere
}

// contest is a history that each build of scd2c holds, and so does the in-order merge.
type contest struct {
	*workload
	title string
	size  int // of a batch
	open  func() database

	flows     []flow     // this build's, and then that of -before
	databases []database // theirs, and then the merge's
	loads     row        // the first loads so far
}

func newContest(h history) *contest {
	c := &contest{
		workload: newWorkload(h.shape, scaled(h.events), scaled(h.keys)),
		title:    h.title, size: scaled(h.batch), open: h.open,
	}
	if h.recent > 0 {
		c.recent = scaled(h.recent)
	}
	c.history()
	c.load()
	return c
}

// load gives every side a new database, and times its first load.
func (c *contest) load() {
	c.dropAll()
	for _, build := range []string{*program, *before} {
		if build != "" {
			db := c.open()
			c.databases, c.flows = append(c.databases, db), append(c.flows, newFlow(build, db.address(), c.spec("")))
		}
	}
	c.databases = append(c.databases, c.open())
	file := c.input(c.files[0])
	c.round(&c.loads, func(i int) float64 {
		defer c.databases[i].settle()
		return c.flows[i].apply(file)
	}, func() float64 {
		defer c.rival().settle()
		return c.rival().rebuild(c.workload, file)
	})
	if file != c.files[0] {
		check(os.Remove(file))
	}
}

func (c *contest) rival() database { return c.databases[len(c.flows)] }

func (c *contest) input(parquet string) string {
	if c.debezium {
		return c.asDebezium(parquet)
	}
	return c.rival().input(parquet)
}

// round times each flow and the rival once. Every other round goes backwards, so that no side is always first.
func (c *contest) round(r *row, ours func(flow int) float64, theirs func() float64) {
	turns := []func(){
		func() { r.Ours = append(r.Ours, ours(0)) },
		func() { r.Theirs = append(r.Theirs, theirs()) },
	}
	if len(c.flows) > 1 {
		turns = append(turns, func() { r.Before = append(r.Before, ours(1)) })
	}
	if len(r.Ours)%2 == 1 {
		slices.Reverse(turns)
	}
	for _, turn := range turns {
		turn()
	}
}

// race gives every side the same batches, each as a whole command.
func (c *contest) race(rounds int, target float64) row {
	r := row{Work: c.title + ", " + batchOn(c.size, c.events), Against: "in-order merge", Target: target}
	for range roundsOr(rounds) {
		file := c.input(c.batch(c.size))
		c.round(&r, func(i int) float64 { return c.flows[i].apply(file) },
			func() float64 { return c.rival().merge(c.workload, file) })
	}
	return r
}

// checkHistories compares each flow's history with a rebuild from all events.
func (c *contest) checkHistories() {
	ours, theirs := "seq::BIGINT, __START_AT::BIGINT, __END_AT::BIGINT", "seq, valid_from, valid_to"
	if c.debezium {
		ours, theirs = "epoch_ms(__START_AT) - "+firstMillisecond+", epoch_ms(__END_AT) - "+firstMillisecond,
			"valid_from, valid_to"
	}
	stored := each(c.stored(), "CAST($name AS $kind), ", "")
	want := digest(stored+theirs, "("+c.rebuildAll()+")")
	for _, f := range c.flows {
		mustAgree("the history of "+f.program, f.digest(stored+ours), want)
	}
}

func (c *contest) dropAll() {
	for _, db := range c.databases {
		db.drop()
	}
	for _, f := range c.flows {
		check(os.RemoveAll(f.dir))
	}
	c.databases, c.flows = nil, nil
}

func (c *contest) remove() {
	c.dropAll()
	check(os.RemoveAll(c.dir))
}
