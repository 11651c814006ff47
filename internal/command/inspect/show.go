// Package inspect is the commands that only look at a flow. A flow's config goes in, and rows or a report come out.
// None takes the flow's lock.
//
// Each has the file of its name. In intended.go is the flow that plan and compile print.
package inspect

import (
	"context"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// reading runs f on the stored flow.
func reading(ctx context.Context, config session.Config, f func(*session.Session, *schema.Layout) error) error {
	return config.With(ctx, session.Read, func(s *session.Session) error {
		l, err := s.Live()
		if err != nil {
			return err
		}
		return f(s, l)
	})
}

// View says which rows to show.
type View struct {
	Aggregate  string
	Quarantine bool
	Key        []string
	Current    bool
	AsOf       string
	KnownAt    string
}

// Heading describes the rows that follow.
type Heading struct {
	Columns    []value.Column
	Key        []string
	Start, End string // the interval columns, if there are any
	OpenEnd    string
}

// Start is given the heading, and returns the function that is given each row.
type Start func(Heading) func([]value.Value) error

// Rows is a View or a Comparison.
type Rows interface {
	list(context.Context, *session.Session, *schema.Layout) (listing, error)
}

// listing is the query for some rows.
type listing struct {
	Heading
	query   ir.Query
	purpose string
	noTable bool // the query's table is not made yet, so there are no rows
}

// Read reads some rows.
func Read(ctx context.Context, config session.Config, rows Rows, start Start) error {
	return reading(ctx, config, func(s *session.Session, f *schema.Layout) error {
		l, err := rows.list(ctx, s, f)
		if err != nil {
			return err
		}
		each := start(l.Heading)
		if l.noTable {
			return nil
		}
		return s.Conn.Query(ctx, l.query, each)
	})
}

// SQL prints the query that Read runs.
func SQL(ctx context.Context, config session.Config, rows Rows) (sql string, err error) {
	err = reading(ctx, config, func(s *session.Session, f *schema.Layout) error {
		l, err := rows.list(ctx, s, f)
		if err == nil {
			sql = s.Queries(ir.Read.Step(l.query, "%s", l.purpose))
		}
		return err
	})
	return sql, err
}

func (v View) list(ctx context.Context, s *session.Session, f *schema.Layout) (l listing, err error) {
	if v.Quarantine || f.Aggregate(v.Aggregate) == nil && v.Aggregate == "quarantine" {
		return v.listQuarantine(ctx, s, f)
	}
	l.query, err = v.query(ctx, s, f)
	if err != nil {
		return l, err
	}
	table := v.table(f)
	l.Heading = Heading{Columns: table.Columns, Key: ir.Refer(table.Key...).Names()}
	if v.Aggregate == "" {
		l.Start, l.End, l.OpenEnd = f.Flow.Output.Start, f.Flow.Output.End, f.Flow.Output.OpenEnd
	}
	l.purpose = "the rows of " + table.Table.String()
	if v.KnownAt != "" {
		l.purpose += " as known at " + v.KnownAt + ". The query is exact for as long as scd2c show would answer it."
	}
	return l, nil
}

// table lacks output.changed_at under --known-at, since that is not kept of the past.
func (v View) table(f *schema.Layout) schema.OutputTable {
	if v.KnownAt != "" {
		return f.Output(v.Aggregate)
	}
	return f.Visible(v.Aggregate)
}

func (v View) listQuarantine(ctx context.Context, s *session.Session, f *schema.Layout) (l listing, err error) {
	if len(v.Key) > 0 || v.Current || v.AsOf != "" || v.KnownAt != "" {
		return l, diag.Spec.Errorf("the quarantine is shown whole, without --key, --current, --as-of or --known-at")
	}
	l.query, l.purpose = store.BadRows(s.Meta), "the quarantine of "+f.Target.String()
	for _, o := range ir.OutputsOf(l.query.Rows) {
		l.Columns = append(l.Columns, value.Column{Name: o.Name, Type: o.Expr.Type})
	}
	has, err := s.Store().Has(ctx, s.Meta.Quarantine)
	l.noTable = !has
	return l, err
}

func (v View) query(ctx context.Context, s *session.Session, f *schema.Layout) (q ir.Query, err error) {
	if v.Aggregate != "" && f.Aggregate(v.Aggregate) == nil {
		var names []string
		for _, a := range f.Aggregates {
			names = append(names, a.Name)
		}
		hint := "an aggregate that is new in the spec is made by the next run"
		if len(names) > 0 {
			hint = diag.Choose(v.Aggregate, "aggregates", names)
		}
		return q, diag.Spec.Errorf("the flow %s has no aggregate %q", f.Flow.Target, v.Aggregate).
			WithHint("%s", hint)
	}
	only, table := store.Selection{Current: v.Current && v.Aggregate == ""}, v.table(f)
	switch {
	case v.KnownAt != "" && v.Aggregate != "":
		return q, diag.Spec.Errorf("--known-at is for the target").
			WithHint("with --sql it prints a query, which you can aggregate")
	case v.AsOf != "" && v.Current:
		return q, diag.Spec.Errorf("give --current or --as-of, not both")
	case v.AsOf != "" && (v.Aggregate != "" || !f.History()):
		return q, diag.Spec.Errorf("--as-of needs a history, and this table holds only present values")
	case v.AsOf != "":
		only.AsOf, err = parseTime("--as-of", v.AsOf, f.Flow.IntervalType())
		if err != nil {
			return q, err
		}
	}
	only.Key, err = ParseKey(v.Key, table.Key, false)
	if err == nil && v.KnownAt != "" {
		only.Past, err = knownRows(ctx, s, v.KnownAt, only.Key)
	}
	return store.Rows(f, table, only), err
}

// knownRows gives the rows that the target had after the batch, or at the time, that --known-at names.
func knownRows(ctx context.Context, s *session.Session, at string, key []value.Value) (ir.Relation, error) {
	past, err := undo.Read(ctx, s)
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(at, 10, 63)
	batch := int64(number)
	if err != nil {
		instant, err := value.Parse(at, ir.Instant)
		if err != nil {
			return nil, diag.Spec.Errorf("--known-at %q is neither a batch's number nor a time", at).
				WithHint("scd2c log lists both; write a time as 2025-03-04T12:00:00Z")
		}
		batch, err = s.Store().LastBy(ctx, instant.Text)
		if err != nil {
			return nil, err
		}
	}
	known, err := past.KnownAt(ctx, batch)
	if err != nil {
		return nil, err
	}
	rows := compiler.For(past.Layout).Known(program.Question{Knowledge: known, Key: key})
	return rows, ir.Verify([]ir.Step{ir.Read.Step(ir.Query{Rows: rows}, "recompute the target")})
}

// parseTime takes a time within a day as that day, where versions start on days.
func parseTime(flag, text string, t value.Type) (value.Value, error) {
	if moment, err := value.Parse(text, value.Timestamp.Type()); err == nil && t.Kind == value.Date {
		text = moment.Text[:len("2006-01-02")]
	}
	at, err := value.Parse(text, t)
	if err != nil {
		return at, diag.Spec.Errorf("%s %q: %w", flag, text, err).WithHint("the flow's versions start at a %s", t)
	}
	return at, nil
}

// ParseKey reads the values of --key. A key of one column takes the text whole, commas and all.
func ParseKey(texts []string, columns []value.Column, whole bool) ([]value.Value, error) {
	if len(columns) == 1 && len(texts) > 1 && columns[0].Type.Kind == value.Text {
		texts = []string{strings.Join(texts, ",")}
	}
	if len(texts) > len(columns) || whole && len(texts) < len(columns) {
		names := ir.Refer(columns...).Names()
		return nil, diag.Spec.Errorf("--key has %d values, but the key is (%s)", len(texts), strings.Join(names, ", ")).
			WithHint("give one value for each column, with commas between; quote one that holds a comma as in CSV")
	}
	key := make([]value.Value, len(texts))
	for i, text := range texts {
		var err error
		key[i], err = value.Parse(text, columns[i].Type)
		if err != nil {
			return nil, diag.Spec.Errorf("--key %q is no value of %s, a %s: %w",
				text, columns[i].Name, columns[i].Type, err)
		}
	}
	return key, nil
}
