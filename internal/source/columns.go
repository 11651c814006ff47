package source

import (
	"context"
	"errors"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
)

// FirstColumns infers the columns of a flow from its first batch. It returns none if the batch has no rows.
func (b *Batch) FirstColumns(ctx context.Context, config format.Config) ([]value.Column, error) {
	columns, err := infer.Columns(ctx, b.Parts, config)
	if err != nil {
		return nil, err
	}
	hasRow := errors.New("has a row")
	if b.Rows(ctx, format.Config{Reading: config.Reading, IgnoreUnknown: true}, nil, func(int, *format.Row) error { return hasRow }) == nil {
		return nil, nil // a header alone would make every column text
	}
	if b.Later != nil {
		columns = b.widenByLater(ctx, config, columns)
	}
	if len(columns) == 0 { // as in a truncate, which must not pass for an empty batch
		return nil, diag.Data.Errorf("%s: its events name no columns, so the flow's tables cannot be made", b.Name).
			WithHint("list the columns in the spec")
	}
	return columns, ctx.Err()
}

// widenByLater also looks at the call's other files, so that their order does not decide a type.
func (b *Batch) widenByLater(ctx context.Context, config format.Config, own []value.Column) []value.Column {
	later := b.Later()
	defer later.Close()
	if len(later.Parts) == 0 {
		return own
	}
	wider, err := infer.Columns(ctx, slices.Concat(b.Parts, later.Parts), config)
	if err != nil { // it is reported when that file's turn comes
		return own
	}
	if kind, _ := format.Detect(b.Parts[0], config.Reading); kind == flow.CSV || kind == flow.Parquet || kind == flow.Workbook || kind == flow.Avro {
		return wider[:len(own)]
	}
	return wider // in JSON, a column may be absent from a whole file
}
