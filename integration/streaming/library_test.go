package streaming

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/scd2c/scd2c"
	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/gosink"
	"github.com/scd2c/scd2c/internal/core/value"
)

func cellOf(row *scd2c.Row, column string) string {
	text, _ := row.Text(column)
	return text
}

// roster keeps each city's names in order. A row that was folded in twice would show twice.
var roster = scd2c.Fold[[]string]{
	Sink:  "roster",
	Group: func(row *scd2c.Row) (string, bool) { return row.Text("city") },
	Add: func(names []string, row *scd2c.Row) []string {
		return slices.Sorted(slices.Values(append(names, cellOf(row, "name"))))
	},
	Remove: func(names []string, row *scd2c.Row) []string {
		i := slices.Index(names, cellOf(row, "name"))
		return slices.Delete(names, i, i+1)
	},
}

func checkRoster(p *people.Flow, flow *scd2c.Flow) {
	p.T.Helper()
	got, err := roster.Update(p.T.Context(), flow)
	rig.Must(p.T, err)
	want := map[string][]string{}
	for _, g := range model.GroupBy(p.History(), nil, "city") {
		want[g.By["city"]] = g.Texts("name")
	}
	rig.EqualLines(p.T, "the fold", []string{fmt.Sprint(got)}, []string{fmt.Sprint(want)})
}

func TestApplyDeliverAndFoldAtOnce(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on,
			people.Feed+people.Aggregate+people.Sinks+"  mine: {program: true}\n  roster: {program: true}\n")
		flow, k, text := asProgram(p), &keeper{}, p.CSV(10)
		_, err := flow.Apply(t.Context(), scd2c.Batch{})
		rig.Contains(t, fmt.Sprint(err), "the batch has no Data")
		for _, again := range []bool{false, true} {
			summary, err := flow.Apply(t.Context(), scd2c.Batch{Data: strings.NewReader(text)})
			if err != nil || summary.Batch != 1 || summary.AlreadyApplied != again || (summary.Events == 10) == again {
				t.Fatalf("Apply gave %+v, %v", summary, err)
			}
		}
		for range 3 {
			var calls sync.WaitGroup
			failures, text := make([]error, 3), p.CSV(10)
			calls.Go(func() { _, failures[0] = flow.Apply(t.Context(), scd2c.Batch{Data: strings.NewReader(text)}) })
			calls.Go(func() { failures[1] = flow.Deliver(t.Context(), "mine", k.writer) })
			calls.Go(func() { _, failures[2] = roster.Update(t.Context(), flow) })
			calls.Wait()
			for _, err := range failures {
				rig.Must(t, err)
			}
		}
		rig.Must(t, flow.Deliver(t.Context(), "mine", k.writer))
		k.check(p)
		checkRoster(p, flow)
		p.Check()
	})
}

func TestDeliverBesideAFollowingRun(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+people.Aggregate+people.Sinks+"  mine: {program: true}\n")
		run, k := p.Follow("-"), &keeper{}
		run.Send(people.Header)
		for batch := range int64(3) {
			run.Send(strings.Join(p.Lines(10), ""))
			people.AwaitEvents(t, run, 10*(batch+1))
			rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
			k.check(p)
		}
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		p.Check()
	})
}

func TestAFoldIsExactlyOnceThroughFailures(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	// This is roster below the public API, where statements can be made to fail.
	fold := gosink.Fold[[]string, []value.Value]{
		Sink:  "roster",
		Group: func(row []value.Value) (string, bool) { return row[3].Text, true },
		Add: func(names []string, row []value.Value) []string {
			return slices.Sorted(slices.Values(append(names, row[2].Text)))
		},
		Remove: func(names []string, row []value.Value) []string {
			i := slices.Index(names, row[2].Text)
			return slices.Delete(names, i, i+1)
		},
	}
	values := func(_ []value.Column, row []value.Value) []value.Value { return row }
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, people.Feed+"sinks: {roster: {program: true}}\n")
		p.Do("run", p.Batch(), p.Batch(), p.Batch(), p.Batch())
		for s := (&rig.Sweep{Only: foldWrites}); ; {
			_, err := fold.Update(t.Context(), p.Config(s.Options()), values)
			if err == nil && s.Failures() > 5 {
				break
			} else if !errors.Is(err, rig.ErrInjected) {
				t.Fatalf("after %d failures: %v", s.Failures(), err)
			}
		}
		if checkRoster(p, asProgram(p)); p.Status().LogRows > 0 {
			t.Fatalf("the log is not trimmed: %+v", p.Status())
		}
	})
}

var foldWrites = regexp.MustCompile(`^(COMMIT|INSERT|UPDATE|DELETE|CREATE)`)

func TestARunFinishesAForgetOnceAProgramHasTheRemovals(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		const marker = "zq7marker"
		p := people.New(t, on, "")
		p.SetSpec("target: dim\nkeys: id\nsequence_by: seq\nsinks: {mine: {program: true}}\n")
		file, k := p.Write("a.csv", "id,seq,name\n1,1,"+marker+"\n2,1,Bo\n"), &keeper{}
		p.Do("run", file)
		rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
		rig.Contains(t, p.Do("forget", "--key", "1", "--yes"), "the next run clears")
		p.Do("run", file)
		rig.Exits(t, p.Try("status", "--check"), 3, "a forget has not yet cleared")

		rig.Must(t, asProgram(p).Deliver(t.Context(), "mine", k.writer))
		p.Do("run", file)
		p.Do("status", "--check")
		if on == rig.DuckDB && strings.Contains(rig.ReadFile(t, p.Address), marker) {
			t.Error("the file still has the forgotten value")
		}
	})
}
