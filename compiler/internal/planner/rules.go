package planner

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// rules are sentences about a flow. Every key of the spec that affects the result shows in one.
type rules []string

// add leaves out a sentence that has no object.
func (r *rules) add(start string, object ...string) {
	if list := strings.Join(object, ", "); list != "" {
		*r = append(*r, start+" "+list)
	}
}

func (r *rules) addIf(holds bool, sentence string) {
	if holds {
		*r = append(*r, sentence)
	}
}

// orderRules names the files alone, so that a plan is the same wherever its folder is.
func orderRules(f *flow.Flow) (r rules) {
	for _, path := range f.After {
		r.add("in a folder it runs after", filepath.Base(path))
	}
	return r
}

func sourceRules(f *flow.Flow) (r rules) {
	r.addIf(len(f.Source.Written) == 0, "the batches are what each run is given")
	r.add("the spec's source has", strings.Join(f.Source.Written, "; "))
	var columns []string
	for _, c := range f.InputColumns() {
		columns = append(columns, describeColumn(f, c))
	}
	others := map[flow.NewColumns]string{flow.AddNewColumns: "added", flow.IgnoreNewColumns: "ignored"}[f.OnNewColumn]
	r.add("the columns are", strings.Join(columns, "; ")+". Any other is "+cmp.Or(others, "refused"))
	return r
}

func describeColumn(f *flow.Flow, c flow.Column) string {
	var words rules
	mapping := f.Source.Mappings[strings.ToLower(c.Name)]
	words.add(c.Name, c.Type.String())
	words.addIf(f.Source.IsGuessed(c.Name), flow.GuessMark)
	words.add("from", mapping.From...)
	words.addIf(mapping.HasDefault, "by default "+string(value.AppendJSON(nil, mapping.Default, c.Type)))
	var allowed []string
	for _, v := range f.Source.ValuesOf(c.Name) {
		allowed = append(allowed, string(value.AppendJSON(nil, v, c.Type)))
	}
	words.add("among", allowed...)
	return strings.Join(words, " ")
}

func reconcileRules(l *schema.Layout) (r rules) {
	f, formulas := l.Flow, l.Flow.Formulas()
	for _, d := range f.Derive {
		when := "first,"
		if formulas[d.Name].Late {
			when = "once a row has inherited its values,"
		}
		r.add(when, d.Name+" is derived as "+d.Text)
	}
	r.add("these secrets are never stored or printed:", f.Secrets()...)
	r.addIf(f.LogOrdered(), "a key's events are ordered by their position in the source's log")
	if !f.LogOrdered() {
		r.add("a key's events are ordered by", f.SequenceNames()...)
	}
	if f.Snapshots() {
		r.add("a snapshot's version is a", f.Version.String())
		r.add("a snapshot is the rows with one value of", f.VersionFrom)
		r.add("a snapshot speaks only for its values of", f.Scope...)
		r.add("a key that a snapshot lacks", absentKeys(f))
	}
	r.addIf(f.Envelope || f.Source.HasTombstones(),
		"a row that leaves something out is first checked against its key's other events")
	r.add("a tie between a delete and an upsert goes to the", f.DeleteTie)
	r.add("a row is skipped when", f.SkipWhen.Text)
	r.add("a row is a delete when", f.DeleteWhen.Text)
	r.add("a row deletes every key when", f.TruncateWhen.Text)
	r.add("an upsert acts as a delete unless", f.Where.Text)
	r.add("an event can leave these values as they were:", l.Inheriting.Values().Names()...)
	r.add("NULL means unchanged in", columnsWhere(f, func(c flow.Column) bool { return c.IgnoreNull })...)
	r.add("an event is too old if it comes before", f.Horizon...)
	r.addIf(f.Forgets, "the events of forgotten keys are dropped")
	return r
}

func absentKeys(f *flow.Flow) string {
	switch limit := f.Source.MaxDeletes; {
	case f.KeepsAbsent:
		return "stays as it was"
	case limit.IsOff():
		return "is deleted, however many go"
	case !limit.Set:
		return fmt.Sprintf("is deleted, but one snapshot may delete only half of %d or more current rows", flow.FewRows)
	default:
		return "is deleted, but one snapshot may delete only " + limit.String() + " of the current rows"
	}
}

func tagRules(l *schema.Layout) (r rules) {
	tracked := l.Fields.Where(func(f schema.Field) bool { return f.Tracked })
	untracked := l.Fields.Where(func(f schema.Field) bool { return !f.Tracked })
	r.add("a new version opens on a change to", tracked.Values().Names()...)
	r.add("a version shows its latest value of", untracked.Values().Names()...)
	r.add("versions start and end at", l.Flow.ValidTime)
	r.add("a gap after a version is a row too, marked by", l.Flow.Output.Deleted)
	return r
}

func auxRules(f *flow.Flow) (r rules) {
	r.addIf(f.KeepUndo == 0, "no batch can be undone")
	r.add("the events that give way are kept, so that a batch can be undone for", period(f.KeepUndo))
	return r
}

func outputRules(f *flow.Flow) (r rules) {
	o := f.Output
	r.add("the stored columns are", columnsWhere(f, func(c flow.Column) bool { return c.Stored })...)
	if f.SCD == 2 {
		r.add("a version lasts from", o.Start+" to "+o.End, "which is "+cmp.Or(o.OpenEnd, "NULL")+" until it ends")
	}
	r.add("the current version is marked by", o.Current)
	if f.IsJoined() {
		r.add("each version has a surrogate key, made from its key and its start, in", o.SurrogateKey)
	} else {
		r.add("each version has a surrogate key, made from its key and its first sequence, in", o.SurrogateKey)
	}
	r.add("a row that changes gets the time of its batch in", o.ChangedAt)
	r.addIf(f.KeepsIDs, "adopted versions keep the surrogate keys that they had")
	r.add("the target is shown without scd2c's own columns by the view", f.View)
	return r
}

func selectRules(a *schema.Aggregate) (r rules) {
	var groups []string
	for _, g := range a.Groups {
		groups = append(groups, g.By.Text+" as "+g.Name)
	}
	r.add("current rows are grouped by", groups...)
	r.add("a row counts only when", a.Where.Text)
	return r
}

func foldRules(f *flow.Flow, a *schema.Aggregate) (r rules) {
	for _, m := range a.Measures {
		r.add(m.Name, fmt.Sprintf("is %s(%s)", m.Function, cmp.Or(m.Of.Text, "*")))
	}
	r.add("its changes are logged every", period(f.EmitPeriod(a.Name)))
	return append(r, sinkRules(f, a.Name)...)
}

// sinkRules lists the sinks of an aggregate, or of the target.
func sinkRules(f *flow.Flow, aggregate string) (r rules) {
	for _, s := range f.Sinks {
		if !strings.EqualFold(s.Of, aggregate) {
			continue
		}
		var words rules
		words.add("the sink", s.Name+" gets each change once,")
		words.add("in the folder", s.RawDir)
		words.add("in the table", s.Table.String())
		if s.Kafka != nil {
			words.add("in the topic", s.Kafka.Topic)
		}
		words.addIf(s.Program, "from a Go program")
		words.addIf(s.Partitions > 1, fmt.Sprintf("in %d partitions", s.Partitions))
		r = append(r, strings.Join(words, " "))
	}
	return r
}

func columnsWhere(f *flow.Flow, wanted func(flow.Column) bool) (names []string) {
	for _, c := range f.Columns {
		if wanted(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

// period spells a duration as a spec would. It is empty for none.
func period(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d == 0:
		return ""
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	}
	return d.String()
}
