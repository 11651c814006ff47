package emit

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// Fencer is a Dialect whose engine takes no hints. To have a stored table read
// by its key, the SQL must take a shape that leaves the engine no other plan.
type Fencer interface {
	// Fence spells the right side of a join, with its condition. Table has the alias.
	Fence(table, alias, on string) string
}

// Hinter is a Dialect whose engine may need to be told how to join.
type Hinter interface {
	// Hint follows SELECT to have the tables with these aliases read by their key. It may be empty.
	Hint(aliases []string) string
}

// fenced spells a join's right side and its condition, if it must be fenced.
func (p printer) fenced(j ir.Join) (string, bool) {
	fencer, fences := p.Dialect.(Fencer)
	scan, isScan := j.Right.(ir.Scan)
	if !fences || !isScan || !seeksKey(scan, j.On) {
		return "", false
	}
	return fencer.Fence(p.source(scan), scan.Alias, p.expr(j.On)), true
}

// behindFence moves into a fenced join the conditions on its table, since the engine would apply them only after reading all of a key's rows.
func (p printer) behindFence(f ir.Filter) ir.Relation {
	j, isJoin := f.Input.(ir.Join)
	scan, isScan := j.Right.(ir.Scan)
	if _, fences := p.Dialect.(Fencer); !fences || !isJoin || !isScan || j.Outer || !seeksKey(scan, j.On) {
		return f
	}
	var outside []ir.Expr
	for _, term := range termsOf(f.Where) {
		if term.Reads(scan.Alias) {
			j.On = ir.And(j.On, term)
		} else {
			outside = append(outside, term)
		}
	}
	return ir.Where(j, outside...)
}

// hint follows SELECT, and names the stored tables that its joins read by their key.
func (p printer) hint(from ir.Relation) string {
	hinter, hints := p.Dialect.(Hinter)
	if aliases := sought(from); hints && len(aliases) > 0 {
		return hinter.Hint(aliases)
	}
	return ""
}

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
func (p printer) fencedWrite(t *ir.Table, where ir.Expr) ir.Expr {
	if _, fences := p.Dialect.(Fencer); !fences || !seeksKey(t.As(ir.Written), where) {
		return where
	}
	terms := slices.Clone(termsOf(where))
	for i, term := range terms {
		if own, other, is := equated(term, ir.Written); is && other.Reads(ir.Given) {
			terms[i] = ir.Test(ir.OpSeeks, own, other)
		}
	}
	return ir.And(terms...)
}

// seeksKey reports whether a condition gives the first part of a stored table's key.
func seeksKey(scan ir.Scan, condition ir.Expr) bool {
	t := scan.Table
	return t.Indexed() && scan.Alias != "" && slices.ContainsFunc(termsOf(condition), func(term ir.Expr) bool {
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

func termsOf(condition ir.Expr) []ir.Expr {
	if condition.Op == ir.OpAnd {
		return condition.Args
	}
	return []ir.Expr{condition}
}
