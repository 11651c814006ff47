package integration

import (
	"cmp"
	"encoding/json"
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
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/gosink"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/value"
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

func (p *people) checkRoster(flow *scd2c.Flow) {
	p.t.Helper()
	got, err := roster.Update(p.t.Context(), flow)
	rig.Must(p.t, err)
	want := map[string][]string{}
	for _, g := range model.GroupBy(p.history(), nil, "city") {
		want[g.By["city"]] = g.Texts("name")
	}
	p.same("the fold", []string{fmt.Sprint(got)}, []string{fmt.Sprint(want)})
}

func TestApplyDeliverAndFoldAtOnce(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks+"  mine: {program: true}\n  roster: {program: true}\n")
		flow, k, text := p.asProgram(), &keeper{}, p.csv(10)
		for _, again := range []bool{false, true} {
			summary, err := flow.Apply(t.Context(), scd2c.Batch{Data: strings.NewReader(text)})
			if err != nil || summary.Batch != 1 || summary.AlreadyApplied != again || (summary.Events == 10) == again {
				t.Fatalf("Apply gave %+v, %v", summary, err)
			}
		}
		for range 3 {
			var calls sync.WaitGroup
			failures, text := make([]error, 3), p.csv(10)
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
		p.checkRoster(flow)
		p.check()
	})
}

func TestDeliverBesideAFollowingRun(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+peopleAggregate+peopleSinks+"  mine: {program: true}\n")
		run, k := p.follow("-"), &keeper{}
		p.send(run, peopleHeader)
		for batch := range int64(3) {
			p.send(run, strings.Join(p.lines(10), ""))
			awaitEvents(t, run, 10*(batch+1))
			rig.Must(t, p.asProgram().Deliver(t.Context(), "mine", k.writer))
			k.check(p)
		}
		p.says(run.Stop(syscall.SIGTERM), 0, "")
		p.check()
	})
}

// rosterState is roster below the public API, where statements can be made to fail.
type rosterState struct{ names []string }

func (s *rosterState) Apply(_ *sink.Shape, row []value.Value, add bool) {
	if name := row[2].Text; add {
		s.names = slices.Sorted(slices.Values(append(s.names, name)))
	} else {
		i := slices.Index(s.names, name)
		s.names = slices.Delete(s.names, i, i+1)
	}
}

func (s *rosterState) Encode() (string, error) {
	text, err := json.Marshal(s.names)
	return string(text), err
}

func TestAFoldIsExactlyOnceThroughFailures(t *testing.T) {
	t.Parallel()
	functions := gosink.Functions{
		Group: func(_ *sink.Shape, row []value.Value) (string, bool) { return row[3].Text, true },
		Open: func(stored string) (gosink.State, error) {
			s := &rosterState{}
			return s, json.Unmarshal([]byte(cmp.Or(stored, "[]")), &s.names)
		},
	}
	rig.Each(t, func(t *testing.T, on string) {
		p := newPeople(t, on, peopleFeed+"sinks: {roster: {program: true}}\n")
		p.Do("run", p.batch(), p.batch(), p.batch(), p.batch())
		for s := (&sweep{only: foldWrites}); ; {
			err := gosink.Fold(t.Context(), p.Config(s.options()), "roster", functions, func(_, _ string) error { return nil })
			if err == nil && len(s.failed) > 5 {
				break
			} else if !errors.Is(err, errInjected) {
				t.Fatalf("after %d failures: %v", len(s.failed), err)
			}
		}
		if p.checkRoster(p.asProgram()); p.status().LogRows > 0 {
			t.Fatalf("the log is not trimmed: %+v", p.status())
		}
	})
}

var foldWrites = regexp.MustCompile(`^(COMMIT|INSERT|UPDATE|DELETE|CREATE)`)
