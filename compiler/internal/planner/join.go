package planner

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// The work tables of a joined flow.
const (
	keys   = "<keys>"
	joined = "<joined>"
)

func planJoin(l *schema.Layout, engine ir.Capabilities) (p plan.Join) {
	f, j := l.Flow, l.Flow.Join
	p.Trace.Writes, p.Match.Reads, p.Match.Writes = []string{keys}, []string{keys}, []string{joined}
	p.Compare = plan.Stage{Reads: append([]string{joined}, names(l.Target)...), Writes: []string{tagged}}
	for _, target := range f.Reads() {
		in := l.InputMeta(target)
		p.Trace.Reads = append(p.Trace.Reads, names(in.Touched())...)
		p.Match.Reads = append(p.Match.Reads, names(in.WriterLock())...)
	}
	for i, in := range j.Inputs {
		input := plan.Input{Name: in.Alias, Flow: in.Target.String()}
		if i > 0 && j.IsBound() {
			input.Match = chooseMatch(f, in)
			chooseTrace(&input, j.Inputs[:i], p.Inputs, in)
		}
		p.Inputs = append(p.Inputs, input)
	}
	if len(f.Sinks) == 0 && !f.Logged && f.Output.Deleted == "" {
		p.FirstBatch = plan.Build
		p.SortsFirstBatch = engine.Indexes && !l.History() // a history's windows have sorted it
	}
	p.Trace.Rules, p.Match.Rules = traceRules(p.Inputs), matchRules(f)
	return p
}

func chooseMatch(f *flow.Flow, in flow.Input) plan.Strategy {
	switch {
	case !in.At.IsZero():
		return plan.AsOf
	case f.SCD == 1 || in.Flow.SCD == 1:
		return plan.CurrentRow
	}
	return plan.ThroughTime
}

// chooseTrace picks the input in which to look for the rows that lead to a changed key. An expression over a join
// can give a key where that join has no row, so only a bare column will do there.
func chooseTrace(p *plan.Input, above []flow.Input, planned []plan.Input, in flow.Input) {
	p.Trace = plan.Rebuild
	for i, via := range slices.Backward(above) {
		var columns []string
		for _, on := range in.On {
			if on.Expr.Op == ir.OpColumn && on.Expr.Of == via.Alias && !slices.Contains(columns, on.Expr.Name) {
				columns = append(columns, on.Expr.Name)
			}
		}
		if columns != nil && planned[i].Trace != plan.Rebuild {
			p.Trace, p.Via, p.Columns = plan.ByColumn, i, columns
			isIndexed := func(column string) bool { return column == via.Flow.Keys[0] }
			p.Indexes = slices.DeleteFunc(slices.Clone(columns), isIndexed)
			return
		}
	}
	if slices.ContainsFunc(in.On, func(on flow.Derivation) bool { return on.Expr.ReadsOnly("") }) {
		p.Trace = plan.ByScan
	}
}

func traceRules(inputs []plan.Input) (r rules) {
	r.add("the keys that "+inputs[0].Flow, "has changed are taken as they are")
	for _, in := range inputs[1:] {
		if in.Trace == plan.ByColumn {
			r.add(in.Name+" is followed back to "+inputs[in.Via].Flow+" by", in.Columns...)
		}
	}
	r.addIf(true, "all keys are taken at first, and after a batch upstream that left no record")
	return r
}

func matchRules(f *flow.Flow) (r rules) {
	j := f.Join
	for _, in := range j.Inputs[1:] {
		r.add("the join", in.String())
	}
	r.add("a row exists only while", j.Where.Text)
	describe := func(what string, entries []flow.Derivation) {
		var texts []string
		for _, d := range entries {
			texts = append(texts, d.Name+" "+d.Expr.Type.String()+" from "+d.Text)
		}
		r.add(what, strings.Join(texts, "; "))
	}
	describe("the selected columns are", j.Select)
	describe("all of a key's versions show its first value that is not NULL in", j.First)
	describe("all of a key's versions show its last value in", j.Latest)
	describe("a version shows the last earlier value that differed in", j.Previous)
	r.addIf(f.SCD == 2, "neighbours whose selected columns are equal are one version")
	r.add("a gap after a version is a row too, marked by", f.Output.Deleted)
	return r
}
