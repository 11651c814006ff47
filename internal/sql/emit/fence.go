package emit

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Fencer is a Dialect whose engine takes no hints. To have a stored table read
// by its key, the SQL must take a shape that leaves the engine no other plan.
type Fencer interface {
	// Fence spells the right side of a join, from a query for the rows that match. Limited says that it has a LIMIT.
	Fence(rows, alias string, limited bool) string
}

func (p printer) fence(j ir.Join, scan ir.Scan) string {
	columns := "*"
	if p.addresses {
		columns = p.Capabilities().RowAddress + ", *"
	}
	rows := "SELECT " + columns + p.from(ir.Filter{Input: scan, Where: j.On})
	if len(j.Last) > 0 {
		rows += p.order(j.Last.Descending()) + " LIMIT 1"
	}
	return p.Dialect.(Fencer).Fence(rows, scan.Alias, len(j.Last) > 0)
}

// fencedScan is the right side of a join, if it must be fenced.
func (p printer) fencedScan(j ir.Join) (ir.Scan, bool) {
	_, fences := p.Dialect.(Fencer)
	scan, isScan := j.Right.(ir.Scan)
	return scan, fences && isScan && seeksKey(scan, j.On)
}

// behindFence moves into a fenced join the conditions on its table,
// since the engine would apply them only after reading all of a key's rows.
func (p printer) behindFence(f ir.Filter) ir.Relation {
	j, _ := f.Input.(ir.Join)
	scan, isFenced := p.fencedScan(j)
	if !isFenced || j.Outer || len(j.Last) > 0 {
		return f
	}
	var outside []ir.Expr
	for _, term := range f.Where.Terms() {
		if term.Reads(scan.Alias) {
			j.On = ir.And(j.On, term)
		} else {
			outside = append(outside, term)
		}
	}
	return ir.Where(j, outside...)
}

// sought lists the aliases of the stored tables that joins read by their key.
func sought(from ir.Relation) []string {
	switch r := from.(type) {
	case ir.Filter:
		return sought(r.Input)
	case ir.Join:
		if scan, isScan := r.Right.(ir.Scan); isScan && seeksKey(scan, r.On) {
			return append(sought(r.Left), scan.Alias)
		}
		return sought(r.Left)
	}
	return nil
}

// fencedWrite has the dialect spell, as OpSeeks, each equality between the written rows and the given ones.
func (p printer) fencedWrite(t *ir.Table, given ir.Relation, where ir.Expr) ir.Expr {
	if _, fences := p.Dialect.(Fencer); !fences || !seeksKey(t.As(ir.Written), where) {
		return where
	}
	terms := slices.Clone(where.Terms())
	if i := slices.IndexFunc(terms, isByAddress); i >= 0 { // the engine takes only a whole list of addresses
		onlyGiven := slices.DeleteFunc(slices.Clone(terms), func(term ir.Expr) bool { return term.Reads(ir.Written) })
		own, other, _ := equated(terms[i], ir.Written)
		addresses := ir.SelectFrom(ir.Where(given, onlyGiven...), ir.Tuple{other}.Outputs())
		addresses = withoutAlias.Rows(addresses).(ir.Project)
		among := ir.Test(ir.OpAmong, own, ir.Scalar(ir.Sort{Input: addresses}))
		return ir.And(append(slices.Delete(terms, i, i+1), among)...)
	}
	for i, term := range terms {
		if own, other, is := equated(term, ir.Written); is && other.Reads(ir.Given) {
			terms[i] = ir.Test(ir.OpSeeks, own, other)
		}
	}
	return ir.And(terms...)
}

// withoutAlias is for a query of one table.
var withoutAlias = ir.Rewriter{
	Leaf: func(e ir.Expr) ir.Expr { return e.In("") },
	Relation: func(r ir.Relation) ir.Relation {
		if scan, isScan := r.(ir.Scan); isScan {
			return scan.Table.Rows()
		}
		return r
	},
}

func isByAddress(term ir.Expr) bool { return term.Op == ir.OpEq && term.Args[0].Op == ir.OpRowID }

// seeksKey reports whether a condition gives the first column of a stored table's key.
func seeksKey(scan ir.Scan, condition ir.Expr) bool {
	t := scan.Table
	return t.Indexed() && scan.Alias != "" && slices.ContainsFunc(condition.Terms(), func(term ir.Expr) bool {
		own, _, is := equated(term, scan.Alias)
		return is && own.Name == t.Key[0]
	})
}

// equated splits an equality into its side under an alias and its other side.
func equated(term ir.Expr, alias string) (own, other ir.Expr, is bool) {
	if term.Op != ir.OpEq {
		return own, other, false
	}
	own, other = term.Args[0], term.Args[1]
	if other.Reads(alias) {
		own, other = other, own
	}
	return own, other, own.Reads(alias) && !other.Reads(alias)
}
