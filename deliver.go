package scd2c

import (
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/command/gosink"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
)

// Writer receives changes, one pid at a time.
//
// A pid names one partition of one batch. It may be replayed after a failure,
// always with the same records under the same recIDs. So a Writer sees each
// change exactly once if it stores the pid with the changes, and passes over a pid that it has.
type Writer interface {
	Open(ctx context.Context, pid string) error
	// Process gets the pid's changes in order. RecID counts them from 0.
	Process(ctx context.Context, recID int64, change Change) error
	// Close is called whenever Open succeeded, with the error if there was one.
	// The pid is done only once Close returns nil.
	Close(ctx context.Context, err error) error
}

// Change is a row entering, changing or leaving. Old is nil for the first, and New for the last.
type Change struct {
	Key      *Row // the key's columns, or an aggregate's groups
	Old, New *Row
}

// Row is a row as the show command prints it.
type Row struct {
	columns []value.Column
	values  []value.Value
}

// Columns returns the names of the row's columns.
func (r *Row) Columns() []string { return ir.Refer(r.columns...).Names() }

// Text returns a value as exact text: numbers in full, times in ISO 8601, a blob as
// its bytes. It returns false for NULL, and for a column that the row lacks.
func (r *Row) Text(column string) (string, bool) {
	i := slices.IndexFunc(r.columns, func(c value.Column) bool { return strings.EqualFold(c.Name, column) })
	if i < 0 {
		return "", false
	}
	return r.values[i].Text, r.values[i].Valid
}

// MarshalJSON returns the row as an object, which json.Unmarshal can read into a struct.
func (r *Row) MarshalJSON() ([]byte, error) { return value.AppendObject(nil, r.columns, r.values), nil }

// Deliver sends all that is waiting for a sink of the spec that has program:
// true. It makes one Writer for each partition, and runs them in parallel. It
// returns at the first failure, and the next call carries on from there.
func (f *Flow) Deliver(ctx context.Context, sinkName string, newWriter func(partition int) Writer) error {
	return gosink.Deliver(ctx, f.config, sinkName, func(partition int) (sink.Writer, error) {
		return adapter{newWriter(partition)}, nil
	})
}

type adapter struct{ Writer }

func (a adapter) Process(ctx context.Context, recID int64, c sink.Change) error {
	change := Change{Key: &Row{}}
	var either []value.Value
	if c.Old != nil {
		change.Old, either = &Row{c.Shape.Columns, c.Old}, c.Old
	}
	if c.New != nil {
		change.New, either = &Row{c.Shape.Columns, c.New}, c.New
	}
	for _, i := range c.Shape.Key {
		change.Key.columns = append(change.Key.columns, c.Shape.Columns[i])
		change.Key.values = append(change.Key.values, either[i])
	}
	return a.Writer.Process(ctx, recID, change)
}

// Fold is an aggregate of the current rows that a program computes, with one
// state S for each group. States are stored as JSON in the flow's database.
//
// Remove must undo Add, and no function may have side effects: after a crash a
// batch is folded again from the stored states.
type Fold[S any] struct {
	// Sink names a sink of the spec that has program: true, and that nothing else delivers.
	Sink string
	// Group names a row's group, or returns false to leave the row out. Without it, all rows are in the group "".
	Group func(row *Row) (string, bool)
	// Initial gives the state of a new group. Without it, that is the zero S.
	Initial     func() S
	Add, Remove func(state S, row *Row) S
}

// Update folds in, exactly once, each change that it has not seen, and returns the state of every group that has rows.
func (f Fold[S]) Update(ctx context.Context, flow *Flow) (map[string]S, error) {
	if f.Add == nil || f.Remove == nil {
		return nil, diag.Spec.Errorf("a Fold needs Add and Remove")
	}
	newRow := func(columns []value.Column, values []value.Value) *Row { return &Row{columns, values} }
	return gosink.Fold[S, *Row](f).Update(ctx, flow.config, newRow)
}
