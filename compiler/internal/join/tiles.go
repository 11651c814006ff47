package join

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// What a tile stands for, of the version that it is made from.
const (
	itself = iota
	gapAfter
	gapBefore // of a key's first version
)

// tileKey tells apart the tiles of one key.
func (j *Joiner) tileKey(in *input) (version, part ir.Expr) {
	return j.w.WorkColumn("version", in.from.Type), j.w.WorkColumn("part", ir.BigInt)
}

// layOutTiles gives tiles to each input that has more than one row for a key to choose from.
func (j *Joiner) layOutTiles(in *input) {
	if in.Alias == "" || in.plan.Match == plan.CurrentRow && !in.Nearest {
		return
	}
	version, part := j.tileKey(in)
	purpose := "the versions of " + in.name() + ", and rows of NULLs for the times between and around them"
	if in.Nearest {
		purpose = "the versions of " + in.name() + ", each until the next, and the first since ever"
	}
	in.tiles = schema.WorkTable("tiles_"+in.number, purpose, ir.Names(in.key, ir.Tuple{version, part}),
		in.layout.Indexed(in.key, ir.Tuple{version, part}), in.layout.Bounds(ir.Tuple{in.from, in.to}),
		ir.Optional(in.read...))
}

// tiles covers all time once, for each key of an input that has a version. For some keys of the flow, it takes only
// the input's keys that those lead to.
func (j *Joiner) tiles(s scope, in *input) ir.Relation {
	l, column := in.layout, j.w.WorkColumn
	var stored ir.Relation = s.table(l.Target).As("v")
	if s == someKeys {
		wanted := ir.DistinctFrom(j.cut(s, slices.Index(j.inputs, in)).rows(), in.on.As(in.key))
		keys := ir.ColumnsOf(wanted.Outputs).In("w")
		stored = ir.InnerJoin(ir.With("wanted", wanted).As("w"), stored, l.Keys.In("v").Eq(keys))
	}
	start, part := j.tileKey(in)
	end, next, isFirst := column("until", start.Type), column("next", start.Type), column("is_first", ir.Boolean)
	own, ownEnd := in.interval("v")
	byKey := &ir.Frame{Name: "by_key", Partition: l.Keys.In("v"), Order: ir.Tuple{own}.Ascending()}
	versions := ir.With("versions_"+in.number, byKey.Over(ir.Where(stored, in.isRow().In("v")),
		l.Keys.In("v").As(in.key), ir.Set(start, own), ir.Set(end, ownEnd),
		ir.Set(next, byKey.Apply(ir.OpLead, own)), ir.Set(isFirst, byKey.Apply(ir.OpLag, own).IsNull()),
		in.read.In("v").Outputs()))
	named := append(slices.Clone(in.key), start).Outputs()
	if in.Nearest {
		return ir.SelectFrom(versions, named, ir.Set(part, ir.Int(itself)),
			ir.Set(in.from, ir.When(ir.Not(isFirst), start)), ir.Set(in.to, next), in.read.Outputs())
	}

	var parts ir.Union
	is := func(kind int64) ir.Expr { return part.Eq(ir.Int(kind)) }
	for _, kind := range []int64{itself, gapAfter, gapBefore} {
		parts.Inputs = append(parts.Inputs, ir.SelectFrom(nil, ir.Set(part, ir.Int(kind))))
	}
	exists := ir.Or(is(itself), ir.And(is(gapAfter), ir.Test(ir.OpDiffers, end, next)), ir.And(is(gapBefore), isFirst))
	return ir.SelectFrom(ir.Where(ir.Join{Left: versions, Right: ir.With("parts_"+in.number, parts)}, exists),
		named, ir.Set(part, part), ir.Set(in.from, ir.If(is(itself), start, ir.When(is(gapAfter), end))),
		ir.Set(in.to, ir.If(is(itself), end, ir.If(is(gapAfter), next, start))),
		in.read.Map(func(c ir.Expr) ir.Expr { return ir.When(is(itself), c) }).As(in.read))
}
