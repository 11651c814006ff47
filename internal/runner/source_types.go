package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/program"
	"github.com/scd2c/scd2c/internal/schema"
	"github.com/scd2c/scd2c/internal/value"
)

// checkSourceTypes tells the compiler of the source table's floats, and refuses times that source.time_zone would have to convert.
func (r *run) checkSourceTypes(ctx context.Context) error {
	f := r.flow()
	var described []engine.Column
	err := r.session.WithSource(ctx, func(at *engine.Conn) (err error) {
		described, err = at.Describe(ctx, schema.Foreign(f.Source.Table))
		return err
	})
	if err != nil {
		return err
	}
	names := make([]string, len(described))
	for i, c := range described {
		names[i] = c.Name
	}
	var floats program.Floats
	for _, c := range f.InputColumns() {
		name := f.Source.Origins.Of(c.Name).In(names)
		i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		if i < 0 {
			continue
		}
		if err := checkZone(f.Source, c.Column, described[i]); err != nil {
			return err
		}
		if described[i].Type == ir.Double && c.Type.Kind != value.Blob {
			floats.All = append(floats.All, c.Name)
		}
		if described[i].IsFloat() && c.Type == ir.Double && r.storesDouble(c.Name) {
			floats.Stored = append(floats.Stored, c.Name)
		}
	}
	if known := &r.tables.options.Floats; !slices.Equal(known.All, floats.All) || !slices.Equal(known.Stored, floats.Stored) {
		*known = floats
		clear(r.tables.batches)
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
	if source.TimeZone == "" || kind != value.Timestamp && kind != value.TimestampTZ || asIs {
		return nil
	}
	hint := "read a view that converts it"
	if inTable.IsMoment() {
		hint = fmt.Sprintf("give it the type %s in columns, or %s", inTable, hint)
	}
	return fault.Usagef("the column %q is a %s in %s and a %s in the flow, and source.time_zone does not convert a table's times\nhint: %s",
		column.Name, inTable, source.Table, column.Type, hint)
}
