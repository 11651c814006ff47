package staged

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Commit ends the transaction, and is not interrupted from its claim on.
// After an error it may still have been claimed, and then the next writer finishes it.
func (s *Session) Commit(ctx context.Context) error { return s.do(ctx, (*call).commit) }

func (c *call) commit() {
	c.tried, c.atBegin = "", scope{maps.Clone(c.work), maps.Clone(c.variables)}
	outcomes := c.outcomes
	if wanted := c.settleAll(); len(wanted) > 0 {
		c.compute(append(wanted, c.perishable()...)...)
	}
	c.compute()
	if c.err != nil {
		return
	}
	c.end()
	var listed []listing
	tables := map[*ir.Table]bool{}
	// Guarded tables come last: whoever finds a batch in the ledger, or a receipt in a mirror, must find the rest.
	for _, guarded := range []bool{false, true} {
		for _, o := range outcomes {
			if p := o.rows.stored; p != nil && o.table.Guarded == guarded {
				listed, tables[p.table] = append(listed, c.listing(o)), true
			}
		}
	}
	if len(listed) == 0 {
		return
	}
	c.ctx = context.WithoutCancel(c.ctx)
	if !c.base.open { // no merge of an earlier commit may still find its outcome
		c.dropLeftovers(c.base.number)
	}
	if !c.script { // even a claim that fails may go through later, so only a later commit frees the outcomes
		c.made = slices.DeleteFunc(c.made, func(t *ir.Table) bool { return tables[t] })
		for t := range tables {
			c.leftovers = append(c.leftovers, t.Name)
		}
	}
	c.publish(listed)
	c.dropLeftovers(c.base.number)
}

func (s *Session) listing(o *outcome) listing {
	t, p := o.table, o.rows.stored
	l := listing{
		Table: t.Name, Key: t.Key, Columns: t.All().Names(), Replaces: o.replaces, Shown: t.Schema != p.table.Schema,
		Work: p.table.Name, Part: p.name, within: o.rows.bounds().In(ir.Written),
	}
	if s.hasBuckets(t) {
		l.Spread = t.Spread
	}
	if !slices.Equal(p.columns, o.rows.All().Names()) {
		l.From = p.columns
	}
	return l
}

// MayHaveClaimed reports whether the last Commit can have taken effect, whatever it returned.
func (s *Session) MayHaveClaimed() bool { return s.tried != "" }

// publish claims a commit of some outcomes, or of none, and applies them.
func (c *call) publish(listed []listing) {
	base, token := c.baseToken, c.ownToken
	if !c.script {
		if !c.lookOnce() {
			return
		}
		c.tried = rand.Text()
		base, token = ir.Str(c.base.token), ir.Str(c.tried)
	}
	c.ensureClaim()
	c.claim(listed, base, token)
	if len(listed) > 0 && c.err == nil {
		c.apply(listed, token)
	}
	if c.err == nil {
		c.base = claim{exists: true, number: c.base.number + 1, token: c.tried, outcomes: listed}
		c.fenced, c.baseToken = len(listed) == 0, token
	}
}

func (c *call) ensureClaim() {
	if c.base.exists {
		return
	}
	first := ir.Tuple{ir.Str(c.lock), ir.Int(0), ir.Str(""), ir.True, ir.Str("null")}.As(c.table.All())
	c.send(ir.Prepare.Step(ir.Create{Table: c.table}, "%s", c.table.Purpose))
	c.send(ir.Prepare.Step(ir.Merge{Into: c.table, Rows: ir.SelectFrom(nil, first)}, ""))
	c.base.exists = c.err == nil
}

func (c *call) claim(listed []listing, base, token ir.Expr) {
	text, _ := json.Marshal(listed) // it has only texts and booleans
	next := ir.Tuple{ir.Plus(claimNumber, ir.Int(1)), token, truth(len(listed) == 0), ir.Str(string(text))}
	swap := ir.Update{
		Table: c.table, Where: ir.And(c.isLock(), claimToken.Eq(base), claimDone),
		Set: next.As(ir.Tuple{claimNumber, claimToken, claimDone, claimOutcomes}),
	}
	won := c.send(ir.Commit.Step(swap, "the commit point: claim it, unless another writer has committed "+
		"since the start, and list the outcomes for whoever finishes it"))
	if c.script {
		lost := ir.Refuse(c.claimWhere(ir.Not(claimToken.Eq(token))), nil, "run the script again", ir.Str(overtaken))
		c.send(ir.Commit.Step(lost, ""))
	} else if c.err == nil && won != 1 {
		c.tried, c.err = "", ErrOvertaken
	}
}

// apply merges the outcomes of a claim into their tables, and marks it as done.
func (c *call) apply(listed []listing, token ir.Expr) {
	isOpen := ir.And(c.isLock(), claimToken.Eq(token), ir.Not(claimDone))
	// After a join with the claim, an engine would take the outcome for too large to send to each task.
	open := ir.Scalar(ir.Sort{Input: ir.Totals(ir.Where(c.table.Rows(), isOpen), ir.Count()).Rows}).Gt(ir.Int(0))
	for _, l := range listed {
		table := &ir.Table{Schema: c.table.Schema, Name: l.Table, Key: l.Key}
		if l.Shown {
			table.Schema = c.shown
		}
		for _, name := range l.Columns {
			table.Columns = append(table.Columns, ir.Column{Column: value.Column{Name: name}})
		}
		columns := layout(table).All()
		stored := part{&ir.Table{Schema: c.table.Schema, Name: cmp.Or(l.Work, l.Outcome)}, l.Part, l.From}
		rows := stored.rows(columns, open)
		if l.Spread != nil {
			keys := ir.Refer(l.Spread...).Map(func(key ir.Expr) ir.Expr {
				return ir.Col(rows.Outputs[slices.Index(l.Columns, key.Name)].Expr.Name, key.Type)
			})
			rows.Outputs = append(rows.Outputs, ir.BucketOf(keys).As(ir.Bucket.Name))
			table.Columns = append(table.Columns, ir.Optional(ir.Bucket)...)
		}
		merge := ir.Merge{Into: table, Rows: rows, Within: l.within}
		if l.Replaces {
			merge.Gone = gone
		}
		step := ir.Commit.Step(merge, "apply the outcome to %s, while the claim is open", table)
		c.send(step)
		if c.err != nil {
			c.err = fmt.Errorf("%s: %w", step.Purpose, c.err)
			return
		}
	}
	markDone := ir.Update{Table: c.table, Where: isOpen, Set: ir.Set(claimDone, ir.True)}
	c.send(ir.Commit.Step(markDone, "mark the claim as done, and drop the work tables"))
}

// reshape drops or alters a stored table.
// No commit covers that, so it first makes an empty one, which fails every other writer's.
func (c *call) reshape(step ir.Step) {
	c.compute(c.perishable()...)
	c.foreseen = nil
	if c.table != nil && !c.script && !c.fenced {
		c.publish(nil)
	}
	if drop, isDrop := step.Statement.(ir.Drop); isDrop && c.table != nil && drop.Table.Name == c.table.Name {
		c.dropLeftovers(math.MaxInt64)
		c.dropScripts()
		if c.err == nil {
			c.base = claim{}
		}
	} else if change, isAlter := step.Statement.(ir.Alter); isAlter {
		c.clearBuckets(change)
	}
	c.send(step)
}
