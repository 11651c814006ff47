// Package upstream paces a joined flow. Its batches hold no rows, and only say that it is time to look at the inputs.
package upstream

import (
	"context"
	"io"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Kind gives one batch, or for a follower one after each interval and whenever it is woken.
var Kind = source.Kind{
	Open:       func(_ context.Context, r source.Request) (source.Source, error) { return &pacer{Request: r}, nil },
	Check:      check,
	InDatabase: true,
}

func check(_ context.Context, r source.Request) error {
	if len(r.Files) > 0 || r.BatchID != "" {
		return diag.Spec.Errorf("%s is a joined flow, so it takes no files and no --batch-id", r.Spec.Target).
			WithHint("give those to a flow that it reads, such as %s", r.Spec.Upstream()[0].Settings.SpecPath)
	}
	return nil
}

type pacer struct {
	source.Request
	begun bool
}

func (p *pacer) Next(ctx context.Context) (*source.Batch, error) {
	if p.begun && !p.Follow {
		return nil, io.EOF
	} else if p.begun {
		if err := p.Pause(ctx); err != nil {
			return nil, err
		}
	}
	p.begun = true
	partial := p.Spec.Partial()
	return &source.Batch{Name: program.JoinSource(partial.Reads()), InDatabase: true}, nil
}

func (*pacer) Committed(context.Context, string) {}

func (*pacer) Close() error { return nil }
