package schema

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// place says where a flow's tables are.
type place struct {
	target  flow.TableName
	Home    flow.Home
	scratch bool
}

// stem starts the names of an owner's companions. In a state schema it is short enough for any role to follow, and
// its hash tells a_b.c from a.b_c, and both from a target in that schema.
func (p place) stem(owner string) string {
	const schemaBytes, shownBytes = 16, 35
	if p.Home.Schema == "" {
		return owner
	}
	sum := sha256.Sum256([]byte(strings.ToLower(p.Home.Of + "\x00" + owner)))
	if p.Home.Of != "" {
		owner = shortened(p.Home.Of, schemaBytes) + "_" + owner
	}
	return fmt.Sprintf("%s_%x", shortened(owner, shownBytes), sum[:4])
}

func shortened(name string, bytes int) string {
	return strings.ToValidUTF8(name[:min(len(name), bytes)], "")
}

// Stem tells the flow from the others whose tables are in the same schema.
func (p place) Stem() string { return p.stem(p.target.Name) }

// Schema is that of the companions. It is empty for the default one.
func (p place) Schema() string { return cmp.Or(p.Home.Schema, p.target.Schema) }

// table lays out a table in the target's schema, or a scratch table, which only the session sees.
func (p place) table(name, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	t := &ir.Table{Schema: p.target.Schema, Name: name, Purpose: purpose, Key: key, Columns: slices.Concat(columns...)}
	if p.scratch {
		t.Schema, t.Name, t.Work, t.Scratch = "", companion(name, "trial"), true, true
	}
	return t
}

// companion lays out a table that belongs to the target or to an aggregate, and that users do not read.
func (p place) companion(owner, role, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	p.target.Schema = p.Schema()
	return p.table(companion(p.stem(owner), role), purpose, key, columns...)
}

// beside lays out a companion of the target.
func (p place) beside(role, purpose string, key []string, columns ...[]ir.Column) *ir.Table {
	return p.companion(p.target.Name, role, purpose, key, columns...)
}

// named gives only the names of an owner's companions, which the flow may no longer have.
func (p place) named(owner string, roles ...string) (tables []*ir.Table) {
	for _, role := range roles {
		tables = append(tables, p.companion(owner, role, "", nil))
	}
	return tables
}

// lock is named after the target wherever the other tables are, so that specs which disagree on that take the same.
func (p place) lock(suffix string) *ir.Table {
	lock := &ir.Table{Schema: p.target.Schema, Name: p.target.Name + suffix}
	if p.Home.Schema != "" {
		lock.Stem = &ir.Table{Schema: p.Home.Schema, Name: p.Stem() + suffix}
	}
	return lock
}

// Landmarks are the tables by which an engine with a search path finds the target's schema, the surest first.
func (p place) Landmarks() []*ir.Table {
	target := p.table(p.target.Name, "", nil, ir.Required(Batch))
	meaning := place{target: p.target}.beside("flow", "", nil)
	if p.Home.Schema != "" {
		target.Stem = p.lock("").Stem
		return []*ir.Table{target, meaning}
	}
	return []*ir.Table{meaning, target}
}

// Moving is the table Flow under the name that it has while the others change their home. No home is then whole, and
// none can pass for it.
func (m MetaTables) Moving() *ir.Table { return m.beside("moving", "", m.Flow.Key, m.Flow.Columns) }

// Anchors are the tables of which a flow has at least one, if it has any.
func (m MetaTables) Anchors() []*ir.Table {
	return []*ir.Table{m.Failure, m.Readers, m.Moving(), m.Flow}
}

// Companions lists those that a flow may have made, whatever its settings were, in the order in which to move them.
// The ledger comes before what joined flows make, so that none of them can read it once it has made those too late.
func Companions(m flow.Meaning) []*ir.Table {
	f := &flow.Flow{Meaning: m}
	if !m.IsJoined() {
		f.KeepUndo = flow.DefaultKeepUndo
	}
	l := New(f)
	return append(slices.DeleteFunc(Tables(l.Contents()), func(t *ir.Table) bool {
		_, isUsers := Marker(t)
		return isUsers || t == l.Meta.Captures || slices.Contains(l.Meta.Anchors(), t)
	}), l.Meta.Anchors()...)
}

// The columns of the table Default.
var (
	defaultRow    = ir.Col("only_row", ir.BigInt)
	defaultSchema = ir.Col("target_schema", ir.Text)
)

// Default says for which schema the names in a state schema leave that out. A script that is compiled without a
// database cannot spell the default schema, so the first to use such names takes them for good.
func (p place) Default() *ir.Table {
	return &ir.Table{
		Schema: p.Home.Schema, Name: flow.ReservedPrefix + "default_schema", Key: []string{defaultRow.Name},
		Purpose: "the schema of the targets whose tables here do not name one", Guarded: true,
		Columns: ir.Required(defaultRow, defaultSchema),
	}
}

func (p place) targetSchema() ir.Expr {
	if p.target.Schema == "" {
		return ir.DefaultSchema
	}
	return ir.Str(p.target.Schema)
}

// IsOthers holds for the row of Default if it names another schema than the target's.
func (p place) IsOthers() ir.Expr {
	return ir.Test(ir.OpDiffers, ir.Call(ir.OpTableName, ir.Text, defaultSchema),
		ir.Call(ir.OpTableName, ir.Text, p.targetSchema()))
}

// MakeHome makes the state schema, and takes its short names if the flow is to have them and they are free.
func (p place) MakeHome() (steps []ir.Step) {
	if p.Home.Schema != "" {
		steps = append(steps, ir.Prepare.Step(ir.CreateSchema{Name: p.Home.Schema}, "the flow's state schema"))
	}
	if !p.Home.IsDefault() {
		return steps
	}
	t := p.Default()
	take := ir.InsertFirst(t, ir.Set(defaultRow, ir.Int(1)), ir.Set(defaultSchema, p.targetSchema()))
	return append(steps, ir.Prepare.Step(ir.Create{Table: t}, "%s", t.Purpose), ir.Prepare.Step(take, ""))
}

// CheckHome refuses to use short names that another schema has taken.
func (p place) CheckHome() []ir.Step {
	if !p.Home.IsDefault() {
		return nil
	}
	message := fmt.Sprintf("the tables of %s in %s belong to a target in another schema", p.target, p.Home.Schema)
	refuse := ir.Refuse(ir.Where(p.Default().Rows(), p.IsOthers()), nil,
		"run the command again; for a script, compile again with --db", ir.Str(message))
	return []ir.Step{ir.Prepare.Step(refuse.OfSchema(), "refuse the tables of a target in another schema")}
}
