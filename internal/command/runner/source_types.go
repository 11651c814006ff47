package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// checkSourceTypes tells the compiler of the table's floats, and refuses times that source.time_zone would convert.
// It returns the table's columns of text that the flow reads as timestamps.
func (r *run) checkSourceTypes(ctx context.Context) (textTimes ir.Tuple, err error) {
	f := r.flow()
	var described []engine.Column
	err = r.session.WithSource(ctx, func(at *engine.Conn) (err error) {
		described, err = at.Describe(ctx, schema.Foreign(f.Source.Table))
		return err
	})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(described))
	for i, c := range described {
		names[i] = c.Name
	}
	var floats program.Floats
	for _, c := range f.InputColumns() {
		name := f.Source.Mappings.Of(c.Name).In(names)
		i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		if i < 0 {
			continue
		}
		if err := checkZone(f.Source, c.Column, described[i]); err != nil {
			return nil, err
		}
		if described[i].Type == ir.Text && c.Type.IsTimestamp() {
			textTimes = append(textTimes, ir.Col(name, ir.Text))
		}
		if described[i].Type == ir.Double && c.Type.Kind != value.Blob {
			floats.All = append(floats.All, c.Name)
		}
		if described[i].IsFloat() && c.Type == ir.Double && r.storesDouble(c.Name) {
			floats.Stored = append(floats.Stored, c.Name)
		}
	}
	known := &r.tables.options.Floats
	if !slices.Equal(known.All, floats.All) || !slices.Equal(known.Stored, floats.Stored) {
		*known = floats
		clear(r.tables.batches)
	}
	return textTimes, nil
}

// checkOffsets refuses a column in which only some times have an offset, since the others may be local ones.
func (r *run) checkOffsets(ctx context.Context, columns ir.Tuple, inRange ir.Expr) error {
	table := schema.Foreign(r.flow().Source.Table)
	for _, column := range columns {
		text := schema.RawText(column.In(ir.Given))
		fits := ir.Test(ir.OpFits, text, ir.Null(ir.Instant)) // any other value makes a bad row
		count := func(pattern string) ir.Expr {
			matching := ir.And(ir.Test(ir.OpFinds, text, ir.Str(pattern)), fits)
			return ir.Test(ir.OpGt, ir.CountIf(matching), ir.Int(0))
		}
		both := ir.And(count(":[0-9.]+(Z|[+-][0-9:]+)$"), count("[ T][0-9]+:[0-9:.]+$"))
		rows, err := r.session.Conn.WithValues(ctx, ir.Where(table.As(ir.Given), inRange))
		if err != nil {
			return err
		}
		var mixed bool
		err = r.session.WithSource(ctx, func(at *engine.Conn) error {
			return at.Totals(ctx, rows, engine.Bool(both, &mixed))
		})
		if err != nil {
			return err
		}
		if mixed {
			return diag.Data.Errorf("the column %q of %s holds times with an offset and times without",
				column.Name, table).
				WithHint("read a view that gives each its offset")
		}
	}
	return nil
}

// storesDouble reports whether the flow's own target has such a column by now.
func (r *run) storesDouble(name string) bool {
	if !r.session.State.HasBatches() {
		return false
	}
	c, known := r.session.State.Meaning.Column(name)
	return known && c.Stored && c.Type == ir.Double
}

// checkZone refuses a time that would need converting, since not every server has the rules of the zones.
func checkZone(source flow.Source, column value.Column, described engine.Column) error {
	kind, inTable := column.Type.Kind, described.Type
	if described.InUTC {
		inTable = ir.Instant
	}
	asIs := inTable.Kind == kind || inTable.Kind == value.Date && kind == value.Timestamp
	if source.TimeZone == "" || !column.Type.IsTimestamp() || asIs {
		return nil
	}
	hint := "read a view that converts it"
	if inTable.IsMoment() {
		hint = fmt.Sprintf("give it the type %s in columns, or %s", inTable, hint)
	}
	return diag.Spec.Errorf("the column %q is a %s in %s and a %s in the flow, and source.time_zone does not convert "+
		"a table's times", column.Name, inTable, source.Table, column.Type).
		WithHint("%s", hint)
}
