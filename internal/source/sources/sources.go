// Package sources is the list of sources. A request goes in, and the kind of source that it names comes out.
package sources

import (
	"context"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/source/kafka"
	"github.com/scd2c/scd2c/internal/source/pipe"
	"github.com/scd2c/scd2c/internal/source/table"
	"github.com/scd2c/scd2c/internal/source/upstream"
)

// For returns the kind of the files that are named, or else of the spec's source. It is zero if there is neither.
func For(r source.Request) source.Kind {
	switch spec := r.Spec.Settings.Source; {
	case r.Spec.IsJoined():
		return upstream.Kind
	case spec.Captures():
		return capture.Kind
	case r.Follow && slices.Contains(r.Files, "-"):
		return pipe.Kind
	case len(r.Files) > 0 || len(spec.Files) > 0:
		return files.Kind
	case spec.Kafka != nil:
		return kafka.Kind
	case spec.Table.Name != "":
		return table.Kind
	}
	return source.Kind{}
}

// HasPosition reports whether the source is read from where the last run ended.
func HasPosition(r source.Request) bool {
	kind := For(r)
	return kind.PositionName != "" || kind.InDatabase && r.Spec.Settings.Source.Cursor != ""
}

// Check refuses a request that its source cannot serve.
func Check(ctx context.Context, r source.Request) error {
	kind := For(r)
	switch {
	case kind.Open == nil:
		return diag.Spec.Errorf("there is nothing to read").
			WithHint("name files after the spec, or give the spec a source")
	case r.FromStart && !HasPosition(r):
		return diag.Spec.Errorf("--from-start is for a Kafka source, or a table with a cursor or capture")
	case kind.Check != nil:
		return kind.Check(ctx, r)
	}
	return nil
}
