// Package table paces the reads of a source table. Its batches hold no rows, since the plan reads those.
package table

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/source"
)

type tableSource struct {
	spec        flow.Source
	limits      source.Limits
	batchID, at string
	read        bool
	behind      bool // the last read stopped at its limit, so the next need not wait
}

// Open gives one batch, or one for each poll if the limits say to follow. At is a snapshot's version, by default the time of the read.
func Open(spec flow.Source, limits source.Limits, batchID, at string) source.Source {
	return &tableSource{spec: spec, limits: limits, batchID: batchID, at: at}
}

func (s *tableSource) Next(ctx context.Context) (b *source.Batch, err error) {
	if s.read && !s.limits.Follow {
		return nil, io.EOF
	}
	if s.read && !s.behind {
		if err := retry.Sleep(ctx, s.limits.Interval); err != nil {
			return nil, err
		}
	}
	s.read, s.behind = true, false
	b = &source.Batch{Name: "table " + s.spec.Table.String(), ID: s.batchID, InDatabase: true}
	b.Ack = func(_ context.Context, events int64) {
		s.behind = s.spec.Cursor != "" && events >= int64(s.limits.Rows)
	}
	if s.spec.Snapshots {
		b.Version, err = source.ParseVersion(cmp.Or(s.at, time.Now().UTC().Format("2006-01-02T15:04:05.000000")))
	}
	return b, err
}

func (s *tableSource) Close() error { return nil }
