package source

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
	"github.com/scd2c/scd2c/internal/spec"
)

// Reading says how to decode rows for a flow.
func Reading(s *spec.Spec, f *flow.Flow) format.Config {
	config := format.Config{
		Reading: f.Source.Reading, IgnoreUnknown: f.OnNewColumn == flow.IgnoreNewColumns, Unavailable: f.Unavailable,
		OwnOrder: len(f.Sequence) > 0, OldOrder: f.OldOrder(), Secrets: append(s.Secrets(), f.Secrets()...),
	}
	for _, c := range f.Columns {
		if c.Retired || c.Computed {
			config.Retired = append(config.Retired, c.Name)
			continue
		}
		c = c.AsRead()
		config.Columns = append(config.Columns, format.Column{
			Column: c.Column, Key: f.FeedsKey(c.Name), Inferred: IsInferred(s, c),
			Optional:    c.Found || f.Source.Mappings.Of(c.Name).HasDefault,
			Placeholder: f.TakesPlaceholder(c), MayLack: f.KeepsAbsentFields() && f.TakesAbsence(c),
			OnDelete: f.FeedsOrder(c.Name) || f.FeedsSkip(c.Name),
		})
	}
	return config
}

// IsInferred reports whether a column's type was taken from the input, by a run or by init.
func IsInferred(s *spec.Spec, c flow.Column) bool {
	return c.Found || !s.HasColumns() || s.Settings.Source.IsGuessed(c.Name)
}

// FirstReading says how to decode the batch that a flow takes its columns from.
func FirstReading(s *spec.Spec) format.Config {
	config := format.Config{
		Reading: s.Settings.Source.Reading, Unavailable: s.Partial().Unavailable, Secrets: s.Secrets(),
	}
	// Whether a path has the folders above the spec depends on where the command is given.
	specPath, _ := filepath.Abs(s.Settings.SpecPath) // without a present folder there are none
	aboveSpec := flow.Folders(specPath)
	config.FindsFolder = func(folder flow.PathField) bool {
		named := value.HasName(s.Names(), folder.Name)
		return named || !format.IsDelivery(folder, s.Settings.Source.Snapshots) && !slices.Contains(aboveSpec, folder)
	}
	return config
}

// FirstColumns infers the columns of a flow from its first batch. It returns none if the batch has no rows.
func (b *Batch) FirstColumns(ctx context.Context, config format.Config) ([]value.Column, error) {
	columns, err := infer.Columns(ctx, b.Parts, config)
	if err != nil {
		return nil, err
	}
	stopAtRow := func(int, *format.Row) error { return errors.New("has a row") }
	if b.Rows(ctx, format.Config{Reading: config.Reading, IgnoreUnknown: true}, nil, stopAtRow) == nil {
		return nil, nil // a header alone would make every column text
	}
	if b.Queue != nil {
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
	later := b.Queue.Sample(ctx)
	defer later.Close()
	if len(later.Parts) == 0 {
		return own
	}
	wider, err := infer.Columns(ctx, slices.Concat(b.Parts, later.Parts), config)
	if err != nil { // it is reported with that file's own batch
		return own
	}
	kind, _ := format.Detect(b.Parts[0], config.Reading)
	if slices.Contains([]flow.Format{flow.CSV, flow.Parquet, flow.Workbook, flow.Avro}, kind) {
		return wider[:len(own)]
	}
	return wider // in JSON, a column may be absent from a whole file
}
