package inspect

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Comparison names two times of a history, and perhaps the leading columns of a key.
type Comparison struct {
	From, To string
	Key      []string
}

// Diff reads the keys that were added, removed or changed.
func Diff(ctx context.Context, config session.Config, c Comparison, start Start) error {
	return reading(ctx, config, func(s *session.Session, l *schema.Layout) error {
		query, err := c.query(l)
		if err != nil {
			return err
		}
		return s.Conn.Query(ctx, query, start(Heading{Columns: store.DiffColumns(l)}))
	})
}

// DiffSQL prints the query that Diff runs.
func DiffSQL(ctx context.Context, config session.Config, c Comparison) (sql string, err error) {
	err = reading(ctx, config, func(s *session.Session, l *schema.Layout) error {
		query, err := c.query(l)
		if err == nil {
			sql = s.Queries(ir.Read.Step(query, "the keys of %s that differ between two times", l.Target))
		}
		return err
	})
	return sql, err
}

func (c Comparison) query(l *schema.Layout) (q ir.Query, err error) {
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
	return store.Diff(l, key, from, to), nil
}
