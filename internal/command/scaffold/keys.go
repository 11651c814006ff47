package scaffold

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	idNames, uuidNames = patterns(`^(id|pk|key)$`), patterns(`^(uuid|guid)$`)
	keyNames           = slices.Concat(idNames,
		patterns(`_(id|key|uuid)$`, `(^|_)(code|sku|symbol|ticker|isbn|no|number|email)$`), uuidNames)
	messageNames = patterns(`^(message|msg|change|cdc|trace|correlation)_?(id|key|uuid)$`)
	// eventNames name a message too, unless the table is one of events or requests.
	eventNames = patterns(`^(event|log|audit|request|delivery|batch|tx|txn)_?(id|key|uuid)$`)
)

// keysFirst lists all columns, beginning with those that are named like keys.
func (d *draft) keysFirst() columns {
	named := d.named(keyNames)
	return append(named, d.without(named...)...)
}

func (d *draft) holdsObjects() bool {
	return slices.ContainsFunc(d.columns, func(c *column) bool { return c.Type.Kind == value.JSON })
}

// messageIDs lists the columns that name a message, and not the row in it.
func (d *draft) messageIDs() columns {
	isCloudEvent := d.find("specversion") != nil
	if d.source.Snapshots && !isCloudEvent || d.source.Format.HasEnvelope() {
		return nil
	}
	ids := d.named(slices.Concat(messageNames, eventNames))
	switch hasOtherKey := len(d.named(keyNames).without(ids...)) > 0; {
	case isCloudEvent:
		ids = append(ids, d.named(idNames)...)
	case d.holdsObjects() && d.op != nil:
		ids = append(ids, d.named(uuidNames)...)
	case !hasOtherKey && d.op == nil && !d.holdsObjects():
		ids = d.named(messageNames)
	}
	return slices.DeleteFunc(ids, (*column).repeats)
}

// keyCandidates lists the columns that could be keys, the likeliest first. No date is one: it orders a key's rows.
func (d *draft) keyCandidates() (candidates columns) {
	ofMessages, named, tried := d.messageIDs(), d.named(keyNames), d.keysFirst()
	isMessage := len(ofMessages) > 0 || d.op != nil && d.find("after") != nil
	if isMessage && d.holdsObjects() { // the row is inside the message, and the rest describes that
		tried = named
	}
	for _, c := range tried.without(slices.Concat(d.order, d.except, columns{d.called(d.validTime)})...) {
		unfit := slices.Contains([]value.Kind{value.Double, value.JSON, value.Blob, value.Time}, c.Type.Kind) ||
			c.Type.Scale > 0 && !named.has(c) || c.isMoment() && len(named) > 0
		mayLack := c.hasNull() && !c.isNamed(idNames) // a row without its id is a truncate, or bad
		if ofMessages.has(c) {
			d.exclude(c)
		} else if !unfit && !mayLack && !c.isRowNumber() { // a row's number changes with the rows above it
			candidates = append(candidates, c)
		}
	}
	// A table of days or rates may have nothing else.
	if len(candidates) > 0 && candidates[0].isMoment() && d.source.Snapshots && !candidates[0].repeats() {
		return candidates[:1]
	}
	return slices.DeleteFunc(candidates, (*column).isMoment)
}

// livesAsKey reports whether the sample changes or deletes some of a column's values, and each after its one insert.
func (d *draft) livesAsKey(c *column) bool {
	alive, changed := map[string]bool{}, false
	for row := range d.rows {
		key, op := c.cells[row].Text, d.op.cells[row].Text
		if isAmong(insertWords, op) == alive[key] {
			return false
		}
		changed, alive[key] = changed || alive[key], !isAmong(deleteWords, op)
	}
	return changed
}

// guessKeys takes the likeliest columns that, together with the order, are unique in the sample.
func (d *draft) guessKeys() {
	candidates := d.keyCandidates()
	if len(candidates) == 0 {
		d.keys = []string{"no_key_found"}
		d.notef("No column of the sample looks like a key: name it in keys. Until then, scd2c run refuses the spec.\n" +
			"One inside an object needs a column, as in id: {type: bigint, from: data.id}.")
		return
	}
	hasRival := d.op != nil && len(candidates) > 1 && candidates[1].isNamed(keyNames) && d.livesAsKey(candidates[1])
	if first := candidates[0]; hasRival && !first.repeats() {
		d.notef("%s is new in every row of the sample, so it seems to name the change and not the row.", first.Name)
		d.exclude(first)
		candidates = candidates[1:]
	}
	const mostTried = 8
	tries := d.keysToTry(candidates[0], candidates[1:min(len(candidates), mostTried)])
	found := slices.IndexFunc(tries, func(try columns) bool {
		return d.source.Format.HasEnvelope() || slices.Concat(try, d.order).determine(d.columns)
	})
	d.keys = tries[max(found, 0)].names()
	switch {
	case found < 0 && d.source.Snapshots:
		d.notef("The keys repeat in the sample, and in a snapshot such rows may not differ: " +
			"correct keys, or name a sequence_by.")
	case found < 0 && !d.inArrivalOrder:
		d.notef("Some rows of the sample share their keys and sequence. If such rows differ, " +
			"add to keys or sequence_by, or set on_tie: last.")
	}
}

func (d *draft) keysToTry(first *column, others columns) []columns {
	likely, tries := others.named(keyNames), []columns{{first}}
	if !d.source.Snapshots || first.isNamed(idNames) {
		others = nil // where an id repeats, any column that changed would make it unique
	}
	for _, c := range others {
		if likely.has(c) || !first.isNamed(keyNames) {
			tries = append(tries, columns{c})
		}
	}
	for _, c := range likely {
		tries = append(tries, columns{first, c})
	}
	for n := 2; n <= len(likely) && d.source.Snapshots; n++ {
		tries = append(tries, append(columns{first}, likely[:n]...))
	}
	for _, c := range others {
		tries = append(tries, columns{first, c})
	}
	return tries
}
