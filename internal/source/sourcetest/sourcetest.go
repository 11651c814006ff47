// Package sourcetest reads the batches of a source.Source in tests.
package sourcetest

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/scd2c/scd2c/internal/source"
)

// Content returns the bytes of a batch.
func Content(t *testing.T, batch *source.Batch) string {
	t.Helper()
	data, err := io.ReadAll(io.NewSectionReader(batch.Parts[0].Data, 0, batch.Parts[0].Size))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Next waits up to a minute for the next batch.
func Next(t *testing.T, s source.Source) *source.Batch {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	batch, err := s.Next(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

// Contents reads batches up to the first error.
func Contents(ctx context.Context, t *testing.T, s source.Source) (batches []string, err error) {
	for {
		batch, err := s.Next(ctx)
		if err != nil {
			return batches, err
		}
		batches = append(batches, Content(t, batch))
	}
}
