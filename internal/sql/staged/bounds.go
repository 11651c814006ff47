package staged

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// An engine that SkipsFiles does so only by constants, so the session asks for those first. A script cannot.

// Buckets are listed only for a few rows. More would leave few files out, and each stored row is tried on all.
const (
	mostBuckets  = 100
	mostBucketed = 1000 // rows
)

func (s *Session) hasBuckets(t *ir.Table) bool { return s.can.SkipsFiles && !t.Work && t.Spread != nil }

// measure asks whether a stored outcome has rows, and what bounds them.
func (s *Session) measure(o *outcome) []*result {
	r, totals := o.rows, ir.Tuple{ir.Count()}
	var bounded ir.Tuple
	if s.can.SkipsFiles {
		bounded = o.table.Bounded()
	}
	for _, c := range bounded {
		totals = append(totals, ir.Min(c), ir.Max(c))
	}
	count := s.question(s.newWrite(ir.Step{}, ir.Totals(s.read(r), totals...).Rows), func(row []value.Value) error {
		if row[0].Text == "0" {
			r.stored = nil
			return nil
		}
		var terms []ir.Expr
		for i, c := range bounded {
			least, greatest := ir.Lit(row[2*i+1].Text, c.Type), ir.Lit(row[2*i+2].Text, c.Type)
			terms = append(terms, ir.Test(ir.OpBetween, c, least, greatest))
		}
		r.within = ir.And(terms...)
		return nil
	})
	if !s.hasBuckets(o.table) {
		return []*result{count}
	}
	return []*result{count, s.bucketsOf(r, o.table)}
}

// bucketsOf is a variable, whose value is a condition on a stored table that holds in the rows of a result's keys.
func (s *Session) bucketsOf(r *result, t *ir.Table) *result {
	if r.buckets != nil {
		return r.buckets
	}
	keys := ir.Refer(t.Spread...)
	first := ir.Sort{Input: ir.SelectFrom(s.read(r), ir.Set(ir.Bucket, ir.BucketOf(keys))), Limit: mostBucketed + 1}
	rows, listed := 0, map[string]bool{}
	r.buckets = s.question(s.newWrite(ir.Step{}, first), func(row []value.Value) error {
		if !listed[row[0].Text] { // Delta would take an IN for the range from its least to its greatest
			r.buckets.value = ir.Or(r.buckets.value, ir.Bucket.Eq(ir.Lit(row[0].Text, ir.BigInt)))
		}
		rows, listed[row[0].Text] = rows+1, true
		if rows > mostBucketed || len(listed) > mostBuckets {
			r.buckets.value = ir.True
		}
		return nil
	})
	r.buckets.value = ir.Bucket.IsNull()
	return r.buckets
}

// bounds holds in the stored rows that an outcome can change, as far as it has been measured.
func (r *result) bounds() ir.Expr {
	if r.buckets == nil || r.buckets.isPending() {
		return r.within
	}
	return ir.And(r.within, r.buckets.value)
}

// near leaves out the files of a stored table that have none of the wanted keys.
func (c *call) near(scan ir.Scan) ir.Relation {
	if scan.Near == nil || c.script || !c.hasBuckets(scan.Table) {
		return scan
	}
	buckets := c.read(c.bucketsOf(c.workTable(scan.Near), scan.Table)).Table
	rows := ir.Where(scan.Table.Rows(), ir.Var(buckets.Name, ir.Boolean))
	return ir.With("near", ir.SelectFrom(rows, scan.Table.All().Outputs())).As(scan.Alias)
}

// clearBuckets comes before a key gets a type in which its values may be spelled otherwise.
func (c *call) clearBuckets(change ir.Alter) {
	from, to := change.WasType, change.Column.Type
	keepsText := from.IsInteger() && to.IsInteger() || from.Kind == value.Text && to.Kind == value.Text
	isKey := slices.Contains(ir.Refer(change.Table.Spread...).Names(), change.Column.Name)
	if change.Do == ir.RetypeColumn && c.hasBuckets(change.Table) && isKey && !keepsText {
		none := ir.Update{Table: change.Table, Where: ir.Bucket.NotNull(), Set: ir.Set(ir.Bucket, ir.Null(ir.BigInt))}
		c.send(ir.Prepare.Step(none, "clear the buckets, which were made from the old type"))
	}
}
