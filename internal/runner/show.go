package runner

import (
	"context"
	"fmt"
	"strings"

	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/value"
)

// View says which rows to show.
type View struct {
	Aggregate  string
	Quarantine bool
	Key        []string
	Current    bool
	AsOf       string
}

// Heading describes the rows that follow.
type Heading struct {
	Columns    []value.Column
	Key        []string
	Start, End string // the interval columns, if there are any
	OpenEnd    string
}

// Show passes the heading to start, and then each row to the function that start returns.
func (r *Runner) Show(ctx context.Context, view View, start func(Heading) func([]value.Value) error) error {
	return r.within(ctx, reading, func(s *session) error {
		f, err := s.live()
		if err != nil {
			return err
		}
		if _, isAggregate := f.Aggregate(view.Aggregate); view.Quarantine || !isAggregate && view.Aggregate == "quarantine" {
			return s.showQuarantine(ctx, view, start)
		}
		only, err := selection(f, view)
		if err != nil {
			return err
		}
		subject := f.Subject(view.Aggregate)
		heading := Heading{Columns: subject.Columns, Key: subject.Key}
		if view.Aggregate == "" {
			heading.Start, heading.End, heading.OpenEnd = f.Output.Start, f.Output.End, f.Output.OpenEnd
		}
		return s.conn.Query(ctx, subject.Rows(only), start(heading))
	})
}

func (s *session) showQuarantine(ctx context.Context, view View, start func(Heading) func([]value.Value) error) error {
	if len(view.Key) > 0 || view.Current || view.AsOf != "" {
		return fault.Usagef("the quarantine is shown whole, without --key, --current or --as-of")
	}
	query := s.books.ListBadRows()
	var heading Heading
	for _, o := range ir.OutputsOf(query.Rows) {
		heading.Columns = append(heading.Columns, value.Column{Name: o.Name, Type: o.Expr.Type})
	}
	each := start(heading)
	catalog, err := s.conn.Catalog(ctx, s.books.BadRows)
	if err != nil || !catalog.Has(s.books.BadRows) {
		return err
	}
	return s.conn.Query(ctx, query, each)
}

func selection(f *lower.Flow, view View) (only lower.Selection, err error) {
	if _, known := f.Aggregate(view.Aggregate); view.Aggregate != "" && !known {
		var names []string
		for _, a := range f.Aggregates {
			names = append(names, a.Name)
		}
		hint := "an aggregate that is new in the spec is made by the next run"
		if len(names) > 0 {
			hint = diag.Choose(view.Aggregate, "aggregates", names)
		}
		return only, fault.Usagef("the flow %s has no aggregate %q\nhint: %s", f.Target, view.Aggregate, hint)
	}
	switch {
	case view.AsOf != "" && view.Current:
		return only, fault.Usagef("give --current or --as-of, not both")
	case view.AsOf != "" && (view.Aggregate != "" || f.SCD == 1):
		return only, fault.Usagef("--as-of needs a history, and this table holds only present values")
	case view.AsOf != "":
		if only.AsOf, err = parseAsOf(view.AsOf, f.IntervalType()); err != nil {
			return only, err
		}
	}
	only.Current = view.Current && view.Aggregate == ""
	subject := f.Subject(view.Aggregate)
	only.Key, err = parseKey(view.Key, subject.KeyColumns(), false)
	return only, err
}

// parseAsOf takes a time within a day as that day, where versions start on days.
func parseAsOf(text string, t value.Type) (value.Value, error) {
	if moment, err := value.Parse(text, value.Timestamp.Type()); err == nil && t.Kind == value.Date {
		text = moment.Text[:len("2006-01-02")]
	}
	at, err := value.Parse(text, t)
	if err != nil {
		return at, fault.Usagef("--as-of %q: %w\nhint: the flow's versions start at a %s", text, err, t)
	}
	return at, nil
}

// parseKey reads the parts of --key. A key of one column takes the text whole, commas and all.
func parseKey(parts []string, columns []value.Column, whole bool) ([]value.Value, error) {
	if len(columns) == 1 && len(parts) > 1 && columns[0].Type.Kind == value.Text {
		parts = []string{strings.Join(parts, ",")}
	}
	if len(parts) > len(columns) || whole && len(parts) < len(columns) {
		names := make([]string, len(columns))
		for i, c := range columns {
			names[i] = c.Name
		}
		return nil, fault.Usagef("--key has %d values, but the key is (%s)\nhint: give one value for each column, with commas between; quote one that holds a comma as in CSV",
			len(parts), strings.Join(names, ", "))
	}
	key := make([]value.Value, len(parts))
	for i, part := range parts {
		var err error
		if key[i], err = value.Parse(part, columns[i].Type); err != nil {
			return nil, fault.Usage(fmt.Errorf("--key %q is no value of %s, a %s: %w", part, columns[i].Name, columns[i].Type, err))
		}
	}
	return key, nil
}
