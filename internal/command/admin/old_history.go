package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// The interval columns of dbt, of Databricks, and of most hand-written SQL.
var usualIntervals = [][2]string{
	{"dbt_valid_from", "dbt_valid_to"}, {"__START_AT", "__END_AT"}, {"valid_from", "valid_to"},
}

// oldTable is a history to adopt, with the roles of its columns.
type oldTable struct {
	program.OldHistory
	columns []value.Column
	start   value.Type
	output  flow.Output   // its columns that are no data, as far as they are known
	own     *flow.Meaning // if it is the target of another flow
}

func (t *oldTable) names() []string { return ir.Refer(t.columns...).Names() }

func readOldTable(ctx context.Context, s *session.Session, a Adoption) (*oldTable, error) {
	columns, err := s.Conn.Columns(ctx, a.Table)
	if err != nil {
		return nil, err
	}
	t := &oldTable{OldHistory: program.OldHistory{Table: a.Table}, output: flow.Output{Deleted: "dbt_is_deleted"}}
	isHidden := func(c value.Column) bool { return strings.HasPrefix(c.Name, flow.ReservedPrefix) }
	t.columns = slices.DeleteFunc(columns, isHidden)
	t.own, err = storedMeaning(ctx, s, a.Table)
	if err != nil {
		return nil, err
	}
	candidates := usualIntervals
	if t.own != nil {
		t.output = t.own.Output
		candidates = [][2]string{{t.output.Start, t.output.End}}
	}
	if a.Start != "" || a.End != "" {
		candidates = [][2]string{{a.Start, a.End}}
	}
	for _, name := range []string{a.SurrogateKey, a.Deleted, a.Ignore} {
		if _, has := value.FindColumn(t.columns, name); !has && name != "" {
			return nil, diag.Spec.Errorf("%s has no column %q", a.Table, name).
				WithHint("%s", diag.Choose(name, "columns", t.names()))
		}
	}
	if deleted, has := value.FindColumn(t.columns, cmp.Or(a.Deleted, t.output.Deleted)); has {
		t.Deleted = deleted.Name
	}
	if id, has := value.FindColumn(t.columns, a.SurrogateKey); has {
		t.ID, t.output.SurrogateKey = id.Name, id.Name
	}
	for _, names := range candidates {
		start, hasStart := value.FindColumn(t.columns, names[0])
		if end, hasEnd := value.FindColumn(t.columns, names[1]); hasStart && hasEnd {
			t.Start, t.End, t.start = start.Name, end.Name, start.Type
			return t, nil
		}
	}
	return nil, diag.Spec.Errorf("cannot find the interval columns of %s", a.Table).
		WithHint("name them with --start and --end; its columns are %s", strings.Join(t.names(), ", "))
}

// storedMeaning is that of the flow whose target a table is, or nil.
func storedMeaning(ctx context.Context, s *session.Session, table flow.TableName) (*flow.Meaning, error) {
	if table.Catalog != "" {
		return nil, nil
	}
	other, err := s.Other(ctx, table)
	if err == nil && other.State.Moving {
		err = diag.Schema.Errorf("the tables of the flow %s are being moved to another schema", table).
			WithHint("if that was interrupted, scd2c migrate --yes on its spec finishes it")
	}
	return other.State.Meaning, err
}

// isData is false for the columns that the old tool added.
func (t *oldTable) isData(c value.Column, next flow.Output) bool {
	added := []string{t.Start, t.End, t.Deleted, t.output.Current, t.output.SurrogateKey, t.output.ChangedAt,
		next.Current, next.SurrogateKey, next.Deleted, next.ChangedAt}
	return !strings.HasPrefix(strings.ToLower(c.Name), "dbt_") && !value.HasName(added, c.Name)
}

// resolve completes the spec from the old table.
func (t *oldTable) resolve(s *session.Session, a Adoption) (*flow.Flow, error) {
	found := session.Found{Version: value.BigInt.Type()}
	if t.start.IsMoment() {
		found.Version = value.Timestamp.Type()
	}
	for _, c := range t.columns {
		isData := t.isData(c, s.Spec.Partial().Output) && !strings.EqualFold(a.Ignore, c.Name)
		isNeeded := c.Name != t.Start && value.HasName(s.Spec.Names(), c.Name) // such as dbt_updated_at
		if !s.Spec.HasColumns() && (isData || isNeeded) {
			if t.own != nil { // a catalog does not tell every type apart
				was, _ := t.own.Column(c.Name)
				c.Type = cmp.Or(was.Type, c.Type)
			}
			found.Columns = append(found.Columns, c)
		}
	}
	if name := s.Spec.VersionColumn(); name != "" && !s.Spec.HasColumns() { // the input has it, and no history does
		if _, has := value.FindColumn(found.Columns, name); !has {
			found.Columns = append(found.Columns, value.Column{Name: name, Type: found.Version})
		}
	}
	next, _, err := s.Resolve(s.State, found)
	if err != nil {
		return nil, err
	}
	if next.ValidTime != "" && !next.Snapshots() && (next.LogOrdered() || next.Sequence[0].Label() != next.ValidTime) {
		return nil, diag.Spec.Errorf("an old history has times but no sequence, so it cannot be placed among events " +
			"that valid_time shows and another column orders").
			WithHint("put the time first in sequence_by, and leave out valid_time")
	}
	for _, c := range next.Columns {
		if _, has := value.FindColumn(t.columns, c.Name); has || !c.Stored {
			continue
		}
		isColumn := func(e flow.Expression) bool { return e.Label() == c.Name }
		if c.Name != next.ValidTime && !slices.ContainsFunc(next.Sequence, isColumn) && !t.derivesKey(next, c) {
			return nil, diag.Spec.Errorf("%s lacks the stored column %q", t.Table, c.Name).
				WithHint("%s; to add a column, adopt without it first", diag.Choose(c.Name, "columns", t.names()))
		}
		t.Absent = append(t.Absent, c.Name)
	}
	if t.own != nil && next.Output.SurrogateKey != "" {
		t.ID = cmp.Or(t.ID, t.own.Output.SurrogateKey)
	}
	next.KeepsIDs = t.ID != ""
	if next.KeepsIDs && next.Output.SurrogateKey == "" {
		return nil, diag.Spec.Errorf("the spec gives the target no column for the ids to keep").
			WithHint("add surrogate_key: %s under output", t.ID)
	}
	t.Forgets = t.own != nil && t.own.Forgets
	if t.Forgets {
		next.Forgets, t.Home = true, t.own.Home
		if !session.KnowsForgottenKeys(t.own, &next.Meaning) {
			return nil, diag.Spec.Errorf("the flow %s has forgotten some keys, and would not know them again by this "+
				"spec's", t.Table).
				WithHint("give the keys the names and the types that they have there")
		}
	}
	return next, t.readEnds(a, next)
}

// derivesKey reports whether a column is a key that can be computed from the old rows, and cannot fail for a text.
func (t *oldTable) derivesKey(f *flow.Flow, key flow.Column) bool {
	d, derived := f.Derivation(key.Name)
	if !derived || !f.IsKey(key) {
		return false
	}
	return len(ir.TextCastsIn(d.Expr)) == 0 && !slices.ContainsFunc(f.Columns, func(input flow.Column) bool {
		_, has := value.FindColumn(t.columns, input.Name)
		_, replaced := f.Derivation(input.Name)
		return d.Expr.Mentions(input.Name) && (!has || replaced || !input.Stored)
	})
}

// readEnds notes what is known of the meaning of the old table's ends.
func (t *oldTable) readEnds(a Adoption, f *flow.Flow) (err error) {
	steps := f.IntervalType().IsMoment() || f.IntervalType().IsInteger()
	t.InclusiveEnds = a.InclusiveEnds != nil && *a.InclusiveEnds
	if t.InclusiveEnds && !steps {
		return diag.Spec.Errorf("--inclusive-ends is for dates, times and whole numbers, and the flow's ends are of "+
			"type %s", f.IntervalType()).
			WithHint("adopt a view in which each end is the start of the next version")
	}
	// Another flow's target may hold, as plain data, intervals that came from elsewhere.
	isOwn := t.own != nil && strings.EqualFold(t.End, t.own.Output.End)
	if isOwn {
		a.OpenEnd = cmp.Or(a.OpenEnd, t.own.Output.OpenEnd)
	}
	byKnownTool := isOwn || strings.EqualFold(t.End, "dbt_valid_to") || strings.EqualFold(t.End, "__END_AT")
	t.EndsUnknown = a.InclusiveEnds == nil && steps && !byKnownTool
	t.OpenEndUnknown = a.OpenEnd == "" && !isOwn
	if text := cmp.Or(a.OpenEnd, f.Output.OpenEnd); text != "" {
		t.OpenEnd, err = value.Parse(text, f.IntervalType())
		if err != nil {
			return diag.Spec.Errorf("--open-end %q is no %s: %w", text, f.IntervalType(), err)
		}
	}
	return nil
}

// describeChanges lists all that a reader of the old table will find different in the new one.
func (t *oldTable) describeChanges(p *command, l *schema.Layout) {
	next := l.Flow.Output
	becomes := map[string]string{t.Start: next.Start, t.End: next.End, t.Deleted: next.Deleted,
		t.ID: next.SurrogateKey, t.output.Current: next.Current, t.output.ChangedAt: next.ChangedAt}
	var kept, texts []string
	for _, c := range t.columns {
		name, hasRole := becomes[c.Name]
		now, isKept := value.FindColumn(l.Visible("").Columns, cmp.Or(name, c.Name))
		switch {
		case c.Name == t.Deleted && name == "" && l.History():
			p.addf("leave out the column %s, and show its deletes as gaps; output.deleted keeps them as rows", c.Name)
		case !isKept && (strings.EqualFold(c.Name, "dbt_scd_id") || c.Name == t.output.SurrogateKey):
			p.addf("leave out the column %s, so that facts can no longer join on it; "+
				"output.surrogate_key with --surrogate-key %[1]s keeps it", c.Name)
		case !isKept:
			p.addf("leave out the column %s, which the flow does not store", c.Name)
		case !hasRole && now.Name == next.SurrogateKey:
			p.addf("give %s other values, so that facts no longer join on it; --surrogate-key %[1]s keeps them", c.Name)
		case !strings.EqualFold(now.Name, c.Name):
			p.addf("call the column %s %s", c.Name, now.Name)
		}
		if isKept && now.Type.Kind != c.Type.Kind {
			p.addf("change the type of %s from %s to %s", now.Name, c.Type, now.Type)
		}
		kept = append(kept, now.Name)
		if now.Type.Kind == value.Text && t.isData(c, next) {
			texts = append(texts, now.Name)
		}
	}
	for _, c := range l.Visible("").Columns {
		if !slices.Contains(kept, c.Name) {
			p.addf("add the column %s", c.Name)
		}
	}
	if t.ID != "" {
		p.addf("keep the ids in %s; a new version gets 32 hex digits, "+
			"as does an old one whose start a late event moves", t.ID)
		if id, _ := value.FindColumn(t.columns, t.ID); id.Type.Kind != value.Text {
			p.addf("hold the ids as text, so facts must too: compared with a number, " +
				"an id such as 3aa6… fails, or is taken for 3")
		}
	}
	if next.Deleted != "" {
		p.addf("show every gap after a version as a row with that version's values, in which %s is true", next.Deleted)
	}
	if l.History() {
		p.addf("end current rows at %s", cmp.Or(next.OpenEnd, "NULL"))
	} else {
		p.addf("keep only the current rows")
	}
	if len(texts) > 0 && t.own == nil && p.Conn.Capabilities().LooseText {
		p.addf("compare %s exactly, whatever the old collation: "+
			"'oslo' no longer matches 'Oslo'", strings.Join(texts, ", "))
	}
	if t.Forgets {
		p.addf("go on dropping the events of the keys that %s has forgotten", t.Table)
	}
	if l.View == nil && t.own == nil {
		p.addf("add hidden columns whose names start with %s; "+
			"output.view keeps a view without them", flow.ReservedPrefix)
	}
}
