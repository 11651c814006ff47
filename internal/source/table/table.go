// Package table paces the reads of a source table. Its batches hold no rows, since the plan reads those.
package table

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source"
)

// Kind gives one batch, or one for each poll of a follower. A snapshot's version is by default the time of the read.
var Kind = source.Kind{
	Open:       func(_ context.Context, r source.Request) (source.Source, error) { return &poller{Request: r}, nil },
	Check:      check,
	InDatabase: true,
}

func check(_ context.Context, r source.Request) error {
	if spec := r.Spec.Settings.Source; r.Follow && spec.Cursor == "" && !spec.Snapshots {
		return diag.Spec.Errorf("--follow needs to know which rows of %s are new", spec.Table).
			WithHint("set source.cursor to a column that grows")
	}
	return nil
}

type poller struct {
	source.Request
	last *source.Batch
}

func (p *poller) Next(ctx context.Context) (_ *source.Batch, err error) {
	spec := p.Spec.Settings.Source
	switch {
	case p.last == nil:
	case !p.Follow:
		return nil, io.EOF
	case spec.Cursor == "" || p.last.Events < int64(p.Rows): // a read that stopped at its limit goes on at once
		if err := p.Pause(ctx); err != nil {
			return nil, err
		}
	}
	p.last = &source.Batch{Name: spec.Table.Label(), ID: p.BatchID, InDatabase: true}
	if spec.Snapshots {
		p.last.Version, err = source.ParseVersion(cmp.Or(p.At, time.Now().UTC().Format("2006-01-02T15:04:05.000000")))
	}
	return p.last, err
}

func (*poller) Committed(context.Context, string) {}

func (*poller) Close() error { return nil }
