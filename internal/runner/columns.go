package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/value"
)

// errNoColumns says that a first batch is too empty to take the flow's columns from.
var errNoColumns = errors.New("no columns")

// fit makes the flow ready for the batch: the first decides the types that the spec leaves open.
func (u *run) fit(ctx context.Context, b *batch) error {
	found := findings{version: b.version.natural.Type()}
	if u.flow != nil {
		if u.access != reading && u.flow.Version.Kind == value.Date && b.version.natural == value.Timestamp && u.spec.VersionType().Kind == 0 {
			return u.open(ctx, found)
		}
		return nil
	}
	if !u.spec.HasColumns() {
		var err error
		if found.columns, err = u.inferFirst(ctx, b); err != nil {
			return err
		}
		if len(found.columns) == 0 && u.spec.Settings.Source.Snapshots {
			return fmt.Errorf("%s: the snapshot is empty, so it tells neither rows nor columns", b.name)
		} else if len(found.columns) == 0 {
			return errNoColumns
		}
		if err := u.checkTextSequence(ctx, b, found); err != nil {
			return err
		}
	}
	return u.open(ctx, found)
}

// inferFirst returns the columns of a flow's first batch, or none if it is empty.
func (u *run) inferFirst(ctx context.Context, b *batch) ([]value.Column, error) {
	first, err := u.infer(ctx, b)
	if err != nil || b.table {
		return first, err
	}
	rows := errors.New("has a row")
	for _, src := range b.sources {
		if err = format.Read(ctx, src, format.Config{Reading: u.spec.Settings.Source.Reading, IgnoreUnknown: true}, func(*format.Row) error { return rows }); err != nil {
			break
		}
	}
	if err == nil { // a header alone would make every column text
		return nil, nil
	}
	columns, err := u.inferWithLater(ctx, b, first)
	if err == nil && len(columns) == 0 { // as in a truncate, which must not pass for an empty batch
		err = fmt.Errorf("%s: its events name no columns, so the flow's tables cannot be made\nhint: list the columns in the spec", b.name)
	}
	return columns, err
}

// inferWithLater also looks at the call's other files, so that their order does not decide a type.
func (u *run) inferWithLater(ctx context.Context, b *batch, first []value.Column) ([]value.Column, error) {
	all := &batch{sources: slices.Clone(b.sources)}
	defer all.close()
	for _, path := range b.later[:min(len(b.later), mostSampled)] {
		if path == "-" || !isRegular(path) {
			continue
		}
		if src, release, err := OpenFile(path, nil, ""); err == nil {
			all.sources, all.release = append(all.sources, src), append(all.release, release)
		}
	}
	if len(all.sources) == len(b.sources) {
		return first, nil
	}
	wider, err := u.infer(ctx, all)
	if err != nil { // that file's own turn will tell
		return first, ctx.Err()
	}
	if kind, _ := format.Detect(b.sources[0], u.spec.Settings.Source.Reading); kind == flow.CSV || kind == flow.Parquet {
		return wider[:len(first)], nil
	}
	return wider, nil // in JSON, a column may be absent from a whole file
}

const mostSampled = 500

func (u *run) infer(ctx context.Context, b *batch) ([]value.Column, error) {
	if b.table {
		return describe(ctx, u.conn, u.spec.Settings.Source.Table)
	}
	config := format.Config{Reading: u.spec.Settings.Source.Reading, Unavailable: u.spec.Unavailable(), Warn: u.warn}
	if u.flow != nil {
		config = u.reading()
	}
	u.progress(b, "finding the types", 0, 0)
	return infer.Columns(ctx, b.sources, config)
}

func describe(ctx context.Context, conn *engine.Conn, name flow.TableName) ([]value.Column, error) {
	described, err := conn.Describe(ctx, &ir.Table{Schema: name.Schema, Name: name.Name})
	columns := make([]value.Column, len(described))
	for i, c := range described {
		columns[i] = c.Column
	}
	return columns, err
}

// addColumns takes in the batch's unknown columns, under on_new_column: add.
func (u *run) addColumns(ctx context.Context, b *batch) error {
	columns, err := u.infer(ctx, b)
	if err != nil {
		return err
	}
	var found findings
	born := u.basis().born()
	for _, c := range columns {
		if known, ok := u.flow.Column(c.Name); !ok {
			found.columns = append(found.columns, c)
		} else if known.Found && !born {
			found.columns = append(found.columns, known.Column)
		}
	}
	if !born {
		found.version = u.flow.Version
		if !u.spec.HasColumns() {
			found.columns = columns
		}
	} else if !b.table && !u.DryRun {
		next, _, err := u.resolve(found)
		if err != nil {
			return err
		}
		if err := u.tryAlone(ctx, *b, *next); err != nil {
			return err
		}
	}
	return u.open(ctx, found)
}

// checkTable holds a source table to the rules of a file's header.
func (u *run) checkTable(ctx context.Context, b *batch) error {
	columns, err := u.infer(ctx, b)
	if err != nil {
		return err
	}
	var names, unknown []string
	for _, c := range columns {
		names = append(names, c.Name)
		if _, known := u.flow.Column(c.Name); !known {
			unknown = append(unknown, fmt.Sprintf("%q", c.Name))
		}
	}
	for _, c := range u.flow.InputColumns() {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			return fmt.Errorf("%s lacks the column %q\nhint: %s; if it is gone for good, take it out of columns", b.name, c.Name, diag.Choose(c.Name, "table's columns", names))
		}
	}
	if len(unknown) > 0 && u.flow.OnNewColumn != flow.IgnoreNewColumns {
		return &format.UnknownColumnsError{Location: b.name, Names: unknown, Hint: "add it to columns, or set on_new_column to add or ignore"}
	}
	return nil
}
