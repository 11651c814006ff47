package files

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/source"
)

// queued implements source.Queue for the batches that are ready behind one.
type queued struct {
	*fileSource
	first pending
}

func (q queued) Names() (names []string) {
	for _, p := range q.queue {
		if !slices.ContainsFunc(p.files, file.isPipe) { // which can be read only once
			names = append(names, p.files[0].path)
		}
	}
	return names
}

func (q queued) Peek(ctx context.Context, name string) (*source.Batch, error) {
	return q.batch(ctx, q.queue[slices.IndexFunc(q.queue, func(p pending) bool { return p.files[0].path == name })])
}

func (q queued) Merge(ctx context.Context, b *source.Batch, names []string) error {
	all, taken := q.first, func(p pending) bool { return slices.Contains(names, p.files[0].path) }
	for _, p := range q.queue {
		if taken(p) {
			all.files = slices.Concat(all.files, p.files)
		}
	}
	if err := all.checkSize(); err != nil {
		return err
	}
	if err := q.open(ctx, b, all.files); err != nil {
		return err
	}
	q.describe(b, all.files)
	q.queue = slices.DeleteFunc(q.queue, taken)
	return nil
}
