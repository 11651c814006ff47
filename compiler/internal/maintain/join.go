package maintain

import (
	"slices"

	"github.com/scd2c/scd2c/compiler/internal/join"
	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// FollowErasure ends a joined flow's batch that has taken out what an input forgot.
func FollowErasure(w *work.Space) (steps []ir.Step) {
	for _, c := range w.Contents() {
		if c.Table == w.Meta.Sinks && len(w.Flow.Sinks) > 0 {
			steps = append(steps, eraseQuotes(c, ir.True)...)
		}
	}
	return slices.Concat(steps, beginErasure(w), emitWaiting(w))
}

// joinAll tags the rows in which the target differs from the whole join.
func joinAll(w *work.Space) []ir.Step {
	return append([]ir.Step{ir.Match.Step(ir.Assign(join.Computed, ir.Int(0)), "")}, join.New(w).All()...)
}

// rejoin is a joined flow's recomputation. It leaves it to the next batch to note how far the inputs were read,
// since only that can follow an erasure; what has changed since the last one includes what this has seen.
func (m Migration) rejoin() []ir.Step {
	return slices.Concat(joinAll(m.To), join.New(m.To).ExpectInputs())
}

// refuseUnjoinable comes before any column is dropped.
func (m Migration) refuseUnjoinable() []ir.Step {
	if !m.rejoins() && m.Old.Flow.Output.OpenEnd == m.Next.Flow.Output.OpenEnd {
		return nil
	}
	return join.New(m.To).Checks()
}

// rejoins reports whether a joined flow's rows can change.
func (m Migration) rejoins() bool {
	old, next := m.Old.Flow, m.Next.Flow
	return !old.Join.SameAs(next.Join) || !slices.Equal(old.Columns, next.Columns) || m.addsMarkers()
}

// record notes what the migration has touched. One that changes all rows at once leaves no record.
func (m Migration) record() []ir.Step {
	if m.Reshapes("") {
		return nil
	}
	return merge.Record(m.To)
}

// outgrownRecord is the record of touched keys, if that must be made anew.
func (m Migration) outgrownRecord() []*ir.Table {
	same := func(a, b ir.Column) bool { return a.Column == b.Column && a.Share == b.Share }
	if slices.EqualFunc(m.Old.Touched.Columns, m.Next.Touched.Columns, same) {
		return nil
	}
	return []*ir.Table{m.Old.Touched}
}

// dropJoinIndexes comes before a column changes, which not all can under an index. The joined flows make them again.
func (m Migration) dropJoinIndexes(catalog program.Catalog) []ir.Step {
	changes := func(was ir.Column) bool {
		now, _ := m.Next.Target.Column(was.Name)
		return now.Column != was.Column || now.Share != was.Share
	}
	if !m.Old.Records() || len(catalog(m.Old.Target)) == 0 || !slices.ContainsFunc(m.Old.ShownColumns(), changes) {
		return nil
	}
	return dropJoinIndexes(m.Old)
}

// DropJoinIndexes is for a flow that has lost its last reader.
func (c Commands) DropJoinIndexes() []ir.Step { return dropJoinIndexes(c.Layout) }

func dropJoinIndexes(l *schema.Layout) (steps []ir.Step) {
	for _, column := range l.ShownColumns() {
		drop := ir.DropIndex(l.JoinIndex(column.Name))
		steps = append(steps, ir.Prepare.Step(drop, "drop any index that a joined flow has on %s", column.Name))
	}
	return steps
}
