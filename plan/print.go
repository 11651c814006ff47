package plan

import (
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/sql/emit"
)

// String describes the plan for people: each phase, what it reads and writes, and its strategies.
func (p Plan) String() string {
	var page page
	fmt.Fprintf(&page, "%s. Planned by scd2c.\nEach batch is one transaction of these phases. A name in <> is a temporary table.\n", p.Title)
	r := p.Reconcile
	page.stage("reconcile: check the batch, and put it beside the stored events that it can affect", r.Stage,
		choice{"input", r.Input}, choice{"bad rows", r.BadRows}, choice{"gather", r.Gather}, choice{"ties", r.Ties})
	page.stage("tag: work out where each event belongs, and keep only those that move or change", p.Tag.Stage, choice{"strategy", p.Tag.Strategy})
	page.stage("merge-aux: keep the events that the target does not show", p.MergeAux.Stage, choice{"strategy", p.MergeAux.Strategy})
	page.stage("merge-target: write the rows that differ, and no others", p.MergeTarget.Stage, choice{"strategy", p.MergeTarget.Strategy})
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

type choice struct {
	job      string
	strategy Strategy
}

type page struct{ strings.Builder }

func (p *page) stage(heading string, s Stage, choices ...choice) {
	p.WriteString("\n" + heading + "\n")
	p.line("reads", strings.Join(s.Reads, ", "))
	p.line("writes", strings.Join(s.Writes, ", "))
	for _, c := range choices {
		p.line(c.job, string(c.strategy)+": "+explanations[c.strategy])
	}
	for _, rule := range s.Rules {
		p.line("rule", rule)
	}
}

func (p *page) line(label, text string) {
	const labelWidth, textWidth = 9, 104
	fmt.Fprintf(p, "  %-*s %s\n", labelWidth, label, strings.Join(emit.Wrap(text, textWidth), "\n"+strings.Repeat(" ", labelWidth+3)))
}
