package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
)

// errNoColumns says that a first batch is too empty to take the flow's columns from.
var errNoColumns = errors.New("no columns")

// fit makes the flow ready for the batch: the first decides the types that the spec leaves open.
func (r *run) fit(ctx context.Context, b *source.Batch) error {
	spec, found := r.session.Spec, session.Found{Version: b.Version.Natural.Type()}
	if r.tables == nil {
		if err := r.resume(ctx); err != nil {
			return err
		}
	}
	if r.tables != nil {
		widens := r.flow().Version.Kind == value.Date && b.Version.Natural == value.Timestamp && spec.VersionType().Kind == 0 && r.flow().VersionFrom == ""
		if !widens || !r.committer.mode().evolves {
			return nil
		}
	} else if !spec.HasColumns() {
		r.progress(b, "finding the types", 0, 0)
		var err error
		found.Columns, err = FirstColumns(ctx, r.session, b, r.warnings.warn, r.leftOut)
		if err != nil {
			return err
		}
		if len(found.Columns) == 0 && spec.Settings.Source.Snapshots {
			return fmt.Errorf("%s: the snapshot is empty, so it tells neither rows nor columns", b.Name)
		} else if len(found.Columns) == 0 {
			return errNoColumns
		}
	}
	state, err := r.committer.state(ctx, r)
	if err != nil {
		return err
	}
	return r.open(ctx, state, found)
}

// FirstColumns returns the columns that a flow takes from its first batch, or none if that is empty.
func FirstColumns(ctx context.Context, s *session.Session, b *source.Batch, warn, leftOut func(string)) ([]value.Column, error) {
	if b.InDatabase {
		return s.SourceColumns(ctx)
	}
	settings := s.Spec.Settings.Source
	config := format.Config{Reading: settings.Reading, Unavailable: s.Spec.Unavailable(), LeftOut: leftOut}
	config.Secrets, config.Warn = s.Spec.Secrets(), func(warning *diag.Error) { warn(warning.Error()) }
	// Whether a path has the folders above the spec depends on where the command is given.
	specPath, _ := filepath.Abs(s.Spec.Settings.SpecPath) // without a present folder there are none
	aboveSpec := flow.Folders(specPath)
	config.FindsFolder = func(folder flow.PathField) bool {
		named := slices.ContainsFunc(s.Spec.Names(), func(name string) bool {
			return strings.EqualFold(name, folder.Name)
		})
		return named || !format.IsDelivery(folder, settings.Snapshots) && !slices.Contains(aboveSpec, folder)
	}
	return b.FirstColumns(ctx, config)
}

// isInferred reports whether a column's type was taken from the input, by a run or by init.
func (r *run) isInferred(c flow.Column) bool {
	return c.Found || !r.session.Spec.HasColumns() || r.session.Spec.Settings.Source.IsGuessed(c.Name)
}

// addColumns takes in the batch's unknown columns, under on_new_column: add.
func (r *run) addColumns(ctx context.Context, b *source.Batch) error {
	s, f := r.session, r.flow()
	state, err := r.committer.state(ctx, r)
	if err != nil {
		return err
	}
	var columns []value.Column
	if b.InDatabase {
		columns, err = s.SourceColumns(ctx)
	} else {
		r.progress(b, "finding the types", 0, 0)
		columns, err = infer.Columns(ctx, b.Parts, r.reading(f))
	}
	if err != nil {
		return err
	}
	var found session.Found
	for _, c := range columns {
		if known, ok := f.Column(c.Name); !ok && !readsFrom(f, c.Name) {
			found.Columns = append(found.Columns, c)
		} else if known.Found && !state.HasBatches() {
			found.Columns = append(found.Columns, known.AsRead().Column)
		}
	}
	if !state.HasBatches() {
		found.Version = f.Version
		if !s.Spec.HasColumns() {
			found.Columns = columns
		}
	} else if !b.InDatabase && r.committer.mode().permanent {
		next, _, err := s.Resolve(state, found)
		if err != nil {
			return err
		}
		if err := r.tryAlone(ctx, b, *next); err != nil {
			return err
		}
	}
	return r.open(ctx, state, found)
}

// checkTable holds a source table to the rules of a file's header.
func (r *run) checkTable(ctx context.Context, b *source.Batch, f *flow.Flow) error {
	columns, err := r.session.SourceColumns(ctx)
	if err != nil {
		return err
	}
	var names, unknown []string
	for _, c := range columns {
		names = append(names, c.Name)
		if !readsFrom(f, c.Name) && f.OnNewColumn != flow.IgnoreNewColumns {
			unknown = append(unknown, c.Name)
		}
	}
	for _, name := range unknown {
		if f.Source.Mappings.Has(name) {
			return format.ShadowedColumn(diag.Place{File: b.Name}, name, f.Source.Mappings.Of(name).From)
		}
	}
	for _, c := range f.InputColumns() {
		if err := checkInTable(b.Name, f, c.Name, names); err != nil {
			return err
		}
	}
	if len(unknown) > 0 {
		return diag.Schema.Errorf("%s: %w %s", b.Name, record.ErrUnknownColumn, record.QuoteAll(unknown)).
			WithHint("add it to columns, or set on_new_column to add or ignore")
	}
	return r.noteTable(ctx, f, columns, names)
}

// noteTable tells the compiler what a spec cannot say of the source table.
func (r *run) noteTable(ctx context.Context, f *flow.Flow, columns []value.Column, names []string) (err error) {
	if r.tables == nil {
		return nil
	}
	if len(f.Source.Mappings) == 0 {
		names = nil
	}
	var exact []string
	var rowIDs bool
	if r.session.DB.Embedded() && !f.Source.Elsewhere() {
		exact = program.ExactColumns(f, columns)
		if f.Source.Cursor == "" {
			rowIDs, err = r.session.Conn.HasRowIDs(ctx, f.Source.Table, columns)
		}
	}
	if o := &r.tables.options; !slices.Equal(o.SourceColumns, names) || !slices.Equal(o.ExactColumns, exact) || o.SourceRowIDs != rowIDs {
		o.SourceColumns, o.ExactColumns, o.SourceRowIDs = names, exact, rowIDs
		clear(r.tables.batches)
	}
	return err
}

func readsFrom(f *flow.Flow, name string) bool {
	return slices.ContainsFunc(f.SourceNames(), func(from string) bool { return strings.EqualFold(from, name) })
}

// checkInTable refuses a column that a table with these names cannot give.
func checkInTable(table string, f *flow.Flow, column string, names []string) error {
	mapping := f.Source.Mappings.Of(column)
	if mapping.In(names) != "" {
		return nil
	}
	if i := slices.IndexFunc(names, mapping.Reads); i >= 0 && f.Source.Mappings.Has(column) {
		return diag.Data.Errorf("%s: the column %q is read from inside %q, and paths do not reach into a table's "+
			"columns", table, column, names[i]).
			WithHint("read a view that has the value as a column")
	}
	if mapping.HasDefault && !strings.EqualFold(column, f.Source.Cursor) {
		return nil
	}
	return diag.Data.Errorf("%s lacks the column %s", table, record.QuoteAll(mapping.From)).
		WithHint("%s; if it is gone for good, take it out of columns",
			diag.Choose(mapping.From[0], "table's columns", names))
}
