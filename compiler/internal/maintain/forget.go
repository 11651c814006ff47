package maintain

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/compiler/internal/merge"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/reconcile"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Forget erases keys from a flow whose meaning is the stored one with Forgets set.
func (c Commands) Forget(stored *flow.Meaning, e program.Erasure) ir.Program {
	w := c.Space(work.Applying)
	contents, unused := existing(w.Layout, e.Catalog)
	steps := append(w.Enter(schema.Forget),
		ir.Ledger.Step(w.Meta.SetMeaning(&w.Flow.Meaning), "note that batches must look out for forgotten keys"))
	var keys []ir.Tuple
	for _, values := range e.Keys {
		keys = append(keys, w.KeyLiteral(values))
	}
	steps = append(steps, dropUnchanged(w, keys)...)
	for _, key := range keys {
		steps = slices.Concat(steps, takeKey(w, key), blankWaiting(w, key))
	}
	discard := tag.Discard(w, w.Events, "send them nowhere")
	steps = slices.Concat(steps, reconcile.GatherStored(w), []ir.Step{discard}, merge.FindMarkers(w, true),
		merge.Write(w))
	for _, c := range contents {
		for _, key := range keys {
			if c.Rows == schema.CursorRows {
				steps = append(steps, read.Forget(w, key)...)
			} else if own := w.RowsOf(c, key); own.Exists() && c.Rows != schema.EventRows { // those are gone by now
				steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(c.Table, own), "erase a key from %s", c.Table))
			}
		}
		if c.Rows == schema.ContextRows {
			steps = append(steps, replaceContexts(c.Table, e.Contexts)...)
		}
		if c.IsQuarantine() {
			steps = append(steps, eraseBadRows(c, e.BadRows)...)
		} else {
			steps = append(steps, eraseQuotes(c, ir.True)...)
		}
	}
	for _, key := range keys {
		steps = append(steps, eraseShared(w, contents, key)...)
	}
	steps = append(steps, beginErasure(w)...)
	before := []ir.Step{setup.ExpectMeaning(w, stored), setup.Create(w.Meta.Forgotten), setup.Create(w.Meta.Positions)}
	before = append(before, setup.Added(w)...)
	p := w.Program("Erase keys from "+w.Flow.Target.String(), before, append(steps, emitWaiting(w)...))
	p.After = dropAll(unused)
	return p
}

func beginErasure(w *work.Space) []ir.Step {
	unfinished := ir.InsertInto(w.Meta.Positions, nil, ir.Set(schema.PositionSource, ir.Str(schema.UnfinishedErasure)),
		ir.Set(schema.PositionText, work.Batch.AsText()))
	return []ir.Step{
		ir.Ledger.Step(w.Meta.EndErasure(), "note that copies of the rows are still to be cleared"),
		ir.Ledger.Step(unfinished, ""),
	}
}

// existing gives the declarations of the tables that exist and are in use, and the tables that exist and are not.
func existing(l *schema.Layout, catalog program.Catalog) (used []schema.Contents, unused []*ir.Table) {
	for _, c := range l.Contents() {
		switch {
		case len(catalog(c.Table)) == 0:
		case c.Rows == schema.Unused:
			unused = append(unused, c.Table)
		default:
			used = append(used, c)
		}
	}
	return used, unused
}

func takeKey(w *work.Space, key ir.Tuple) []ir.Step {
	forgotten, digest := w.Meta.Forgotten, schema.KeyDigest(key)
	reach := ir.InsertInto(w.Reach, nil, key.As(w.Keys), ir.Set(w.Event.AnchorOpen, ir.False))
	return []ir.Step{
		ir.Ledger.Step(ir.DeleteWhere(forgotten, schema.ForgottenKey.Eq(digest)),
			"keep a key's digest, to know its later events"),
		ir.Ledger.Step(ir.InsertInto(forgotten, nil, ir.Set(schema.ForgottenKey, digest)), ""),
		ir.Reconcile.Step(reach, "take the key, from its first event"),
	}
}

// dropUnchanged takes out of the change log the keys' rows that left and came back the same. Once they are blank,
// a reader cannot tell them from changes, so it sends every pair of a forgotten key.
func dropUnchanged(w *work.Space, keys []ir.Tuple) []ir.Step {
	if w.Changes == nil {
		return nil
	}
	var isKey []ir.Expr
	for _, key := range keys {
		isKey = append(isKey, w.Keys.In("c").Eq(key))
	}
	place := slices.Concat(ir.Tuple{schema.Batch}, w.Keys, w.Stored.First)
	unchanged := schema.WorkTable("unchanged", "the logged rows that are no change", place.Names(), w.Indexed(place))
	pairs := ir.Aggregate{Input: w.NotForgotten(w.Changes.As("c"), "c", ir.Or(isKey...)),
		Groups:  append(w.Output("").Whole(), schema.Batch).In("c"),
		Outputs: place.In("c").Outputs(), Having: ir.Count().Gt(ir.Int(1))}
	drop := ir.Delete{From: w.Changes, Using: unchanged, Where: place.Match(ir.Written, ir.Given)}
	return []ir.Step{
		ir.Log.Step(ir.Insert{Into: unchanged, Rows: pairs}, "find the keys' waiting rows that are no change"),
		ir.Log.Step(drop, "drop them"),
	}
}

// blankWaiting takes a key's values out of the changes that sinks have yet to receive. The changes themselves stay,
// since a sink may have some of them already, and so each later one must still find its row.
func blankWaiting(w *work.Space, key ir.Tuple) (steps []ir.Step) {
	columns := slices.Concat(w.Values, ir.Present(w.Stored.ID))
	if w.Changes == nil || len(columns) == 0 {
		return nil
	}
	for _, sink := range w.Flow.Sinks {
		if sink.Program && sink.Of == "" { // a fold must take out the very values that it put in
			steps = append(steps, refuseWaiting(w, key, sink.Name))
		}
	}
	blank := ir.UpdateWhere(w.Changes, w.Keys.Eq(key), nulls(columns))
	return append(steps, ir.Log.Step(blank, "erase its values from the changes that wait for a sink"))
}

func refuseWaiting(w *work.Space, key ir.Tuple, sink string) ir.Step {
	name, batch := ir.Str(sink), schema.Batch.In("c")
	entered := ir.InnerJoin(w.Changes.As("c"), w.Meta.Ledger.As("l"), schema.LedgerBatch.In("l").Eq(batch))
	waiting := ir.Where(ir.InnerJoin(entered, w.Meta.Sinks.As("k"), schema.SinkName.In("k").Eq(name)),
		w.Keys.In("c").Eq(key), batch.Gt(schema.SinkDoneThrough.In("k")),
		schema.LedgerOnlyFor.In("l").Else(name).Eq(name))
	check := ir.Refuse(waiting, nil, "let its program deliver them, or take it out of the spec",
		ir.Str("the sink "+sink+" must first have the key's changes"))
	return ir.Log.Step(check, "refuse while a program has yet to receive its changes")
}

func eraseBadRows(c schema.Contents, held []program.HeldRow) (steps []ir.Step) {
	const perStatement = 100
	for some := range slices.Chunk(held, perStatement) {
		rows := map[bool][]ir.Expr{}
		for _, r := range some {
			if r.Table.Name == c.Table.Name {
				id := ir.Tuple{schema.LedgerBatch, schema.QuarantineArrival}
				rows[r.Shared] = append(rows[r.Shared], id.Eq(ir.Tuple{ir.Int(r.Batch), ir.Int(r.Arrival)}))
			}
		}
		if own := rows[false]; own != nil {
			steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(c.Table, ir.Or(own...)),
				"erase the rows whose record has a key"))
		}
		if shared := rows[true]; shared != nil {
			steps = append(steps, eraseQuotes(c, ir.Or(shared...))...)
		}
	}
	return steps
}

func replaceContexts(positions *ir.Table, contexts map[string]string) (steps []ir.Step) {
	for _, name := range slices.Sorted(maps.Keys(contexts)) {
		text := ir.Set(schema.PositionText, ir.Str(contexts[name]))
		update := ir.UpdateWhere(positions, schema.PositionSource.Eq(ir.Str(name)), text)
		steps = append(steps, ir.MergeAux.Step(update, "erase the paths of bad rows that are gone"))
	}
	return steps
}

// eraseQuotes blanks, in some rows, the text that can quote the input.
func eraseQuotes(c schema.Contents, rows ir.Expr) (steps []ir.Step) {
	for _, column := range c.Quotes {
		erase := ir.UpdateWhere(c.Table, ir.And(rows, column.NotNull()), ir.Set(column, ir.Str(program.Erased)))
		steps = append(steps, ir.MergeAux.Step(erase, "erase the %s in %s, which may quote the input", column.Name,
			c.Table))
	}
	return steps
}

// eraseShared erases the key's scope, and the paths that have one of its values, unless another key has the same.
func eraseShared(w *work.Space, contents []schema.Contents, key ir.Tuple) (steps []ir.Step) {
	others := ir.Var("other_keys", ir.BigInt)
	// unshared holds once no key is left with these columns' values.
	unshared := func(columns ir.Tuple) ir.Expr {
		if len(columns) == len(key) {
			return ir.True
		}
		var rows ir.Union
		for _, c := range contents {
			if c.Rows == schema.EventRows || c.Rows == schema.KeyRows {
				same := ir.Where(c.Table.Rows(), columns.Eq(valuesOf(w, key, columns)))
				rows.Inputs = append(rows.Inputs, ir.SelectFrom(same, columns.Outputs()))
			}
		}
		count := ir.AssignTotal(others, ir.Named{Name: "others", Input: rows}, ir.Count())
		steps = append(steps, ir.MergeAux.Step(count, "count the rows left with the key's %s",
			strings.Join(columns.Names(), ", ")))
		return others.Eq(ir.Int(0))
	}
	if len(w.Scope) > 0 {
		gone := ir.And(unshared(w.Scope), w.Scope.Eq(valuesOf(w, key, w.Scope)))
		for _, c := range contents {
			if c.Rows == schema.ScopeRows {
				steps = append(steps, ir.MergeAux.Step(ir.DeleteWhere(c.Table, gone), "erase an empty scope from %s",
					c.Table))
			}
		}
	}
	for i, column := range w.Keys {
		gone, pattern := unshared(ir.Tuple{column}), ir.Str(inPath(column.Name, key[i].Value.Text))
		for _, c := range contents {
			for _, place := range c.Places {
				named := ir.And(gone, ir.Test(ir.OpFinds, place, pattern))
				erase := ir.UpdateWhere(c.Table, named, ir.Set(place, ir.Str(program.Erased)))
				steps = append(steps, ir.MergeAux.Step(erase, "erase the paths in %s that have the key's %s", c.Table,
					column.Name))
			}
		}
	}
	return steps
}

// valuesOf picks the values of some of the key's columns.
func valuesOf(w *work.Space, key, columns ir.Tuple) ir.Tuple {
	return columns.Map(func(c ir.Expr) ir.Expr { return key[slices.Index(w.Keys.Names(), c.Name)] })
}

// inPath is a pattern for a path that names a value. Paths have numbers and short words
// for other reasons, so those count only in a folder such as id=7.
func inPath(column, text string) string {
	const shortest, edge = 4, "[^0-9A-Za-z]"
	spellings := ""
	for _, r := range text { // writers differ in which characters they escape
		c := string(r)
		if escaped := url.QueryEscape(c); escaped != c {
			escaped = strings.Replace(escaped, "+", "%20|[+]", 1)
			spellings += "(" + regexp.QuoteMeta(c) + "|" + escaped + "|" + strings.ToLower(escaped) + ")"
		} else {
			spellings += regexp.QuoteMeta(c)
		}
	}
	if len(text) < shortest || !strings.ContainsFunc(text, unicode.IsLetter) {
		spellings = regexp.QuoteMeta(column) + "=" + spellings
	}
	return "(^|" + edge + ")" + spellings + "($|" + edge + ")"
}
