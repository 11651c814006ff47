package inspect

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Comparison names two times of a history, and perhaps the leading columns of a key.
type Comparison struct {
	From, To string
	Key      []string
}

// list gives the keys that were added, removed or changed.
func (c Comparison) list(_ context.Context, _ *session.Session, l *schema.Layout) (q listing, err error) {
	if !l.History() {
		return q, diag.Spec.Errorf("diff needs a history, and %s has scd: 1", l.Flow.Target).
			WithHint("it holds only present values, which scd2c show prints")
	}
	from, err := parseTime("--from", c.From, l.Flow.IntervalType())
	if err != nil {
		return q, err
	}
	to, err := parseTime("--to", c.To, l.Flow.IntervalType())
	if err != nil {
		return q, err
	}
	key, err := ParseKey(c.Key, l.Flow.KeyColumns(), false)
	if err != nil {
		return q, err
	}
	return listing{
		Heading: Heading{Columns: store.DiffColumns(l)}, query: store.Diff(l, key, from, to),
		purpose: "the keys of " + l.Target.String() + " that differ between two times",
	}, nil
}
