package admin

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/session"
	"github.com/scd2c/scd2c/internal/spec"
)

// Reset drops the flow's own tables.
func Reset(ctx context.Context, config session.Config, act bool) (Proposal, error) {
	return change(ctx, config, act, func(s *session.Session, p *Proposal) error {
		if s.State.Meaning == nil {
			return nil
		}
		f := schema.New(s.StoredFlow())
		owned := f.Owned()
		if s.State.Migration != nil {
			to, err := spec.Restore(s.State.Migration.To)
			if err != nil {
				return err
			}
			owned = slices.Concat(owned[:len(owned)-1], schema.New(s.WithSettings(*to)).Owned())
		}
		tables, err := s.OwnTables(ctx, owned)
		if err != nil {
			return err
		}
		for _, t := range tables {
			rows, err := s.Conn.Count(ctx, t.Rows())
			if err != nil {
				return err
			}
			p.addf("drop %s (%s)", t, render.Counted(rows, "row"))
		}
		if len(f.Flow.Sinks) > 0 {
			p.addf("leave what sinks have written, and drop what they have yet to receive; move the files of a dir sink away before the next run")
		}
		steps := compiler.For(f).Reset(tables)
		if p.SQL = s.Script(steps); !act {
			return nil
		}
		return s.Execute(ctx, steps)
	})
}
