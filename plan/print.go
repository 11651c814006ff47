package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// String describes the plan for people: each phase, what it reads and writes, and its strategies.
func (p Plan) String() string {
	var page page
	fmt.Fprintf(&page, "%s, for %s. Planned by scd2c.\n", p.Title, cmp.Or(p.Engine, "any engine"))
	page.WriteString("Each batch goes through the phases below. A name in <> is a work table.\n\n")
	page.lines("source", p.Source.Rules...)
	page.choices(choice{"commit", p.Commit}, choice{"steps", p.Steps}, choice{"locate", p.Locate})
	if p.SliceRows > 0 {
		page.lines("rule", fmt.Sprintf("a batch of more than %d rows is split by key into slices, "+
			"and each is a transaction", p.SliceRows))
	}
	if p.SliceRows > 0 && p.DeletesLast {
		page.lines("rule", "a split snapshot deletes nothing until the rows of all its slices are in")
	}

	if len(p.Join.Inputs) > 0 {
		page.join(p.Join)
	} else {
		page.events(p)
	}
	page.stage("merge-target: write the rows that differ, and no others", p.MergeTarget.Stage,
		choice{"strategy", p.MergeTarget.Strategy})
	if len(p.Log.Writes) > 0 {
		page.stage("log: keep the rows that left and entered the target, for the sinks", p.Log)
	}
	for _, a := range p.Aggregates {
		page.stage("select: list the rows that leave and enter the groups of "+a.Name, a.Select)
		choices := make([]choice, len(a.Measures))
		for i, m := range a.Measures {
			choices[i] = choice{m.Name, m.Strategy}
		}
		page.stage("fold: apply them to "+a.Name, a.Fold, choices...)
	}
	return page.String()
}

func (p *page) events(plan Plan) {
	r, t := plan.Reconcile, plan.Tag
	p.stage("reconcile: check the batch, and put it beside the stored events that it can affect", r.Stage,
		choice{"input", r.Input}, choice{"keys", r.Keys}, choice{"bad rows", r.BadRows}, choice{"filter", r.Filter},
		choice{"gather", r.Gather}, choice{"at first", r.FirstBatch}, choice{"long keys", r.LongKeys},
		choice{"in order", r.InOrder}, choice{"ties", r.Ties})
	p.stage("tag: work out where each event belongs, and keep only those that move or change", t.Stage,
		choice{"strategy", t.Strategy}, choice{"plain", t.Plain}, choice{"windows", t.Windows},
		choice{"times", t.Times})
	p.stage("merge-aux: keep the events that the target does not show", plan.MergeAux.Stage,
		choice{"strategy", plan.MergeAux.Strategy})
}

func (p *page) join(j Join) {
	var traces, matches []choice
	for _, in := range j.Inputs {
		name := render.Printable(in.Name, "")
		traces, matches = append(traces, choice{name, in.Trace}), append(matches, choice{name, in.Match})
	}
	p.stage("trace: find the keys whose rows can have changed, from what each input has recorded", j.Trace, traces...)
	p.stage("join: work out the rows of those keys", j.Match, matches...)
	p.stage("compare: keep only the rows that differ from the stored ones", j.Compare, choice{"at first", j.FirstBatch})
}

type choice struct {
	job      string
	strategy Strategy // empty if the flow has no such job
}

type page struct{ strings.Builder }

func (p *page) stage(heading string, s Stage, choices ...choice) {
	p.WriteString("\n" + heading + "\n")
	p.lines("reads", strings.Join(s.Reads, ", "))
	p.lines("writes", strings.Join(s.Writes, ", "))
	p.choices(choices...)
	p.lines("rule", s.Rules...)
}

func (p *page) choices(choices ...choice) {
	for _, c := range choices {
		if c.strategy != "" {
			p.lines(c.job, string(c.strategy)+": "+explanations[c.strategy])
		}
	}
}

func (p *page) lines(label string, texts ...string) {
	const labelWidth, textWidth = 9, 104
	nextLine := "\n" + strings.Repeat(" ", labelWidth+3)
	for _, text := range texts {
		wrapped := emit.Wrap(render.Printable(text, ""), textWidth)
		fmt.Fprintf(p, "  %-*s %s\n", labelWidth, label, strings.Join(wrapped, nextLine))
	}
}
