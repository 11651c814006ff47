package scaffold

import (
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	keyNames = patterns(`^(id|pk|key)$`, `_(id|key|uuid)$`, `(^|_)(code|sku|symbol|ticker|isbn|no|number|email)$`,
		`^(uuid|guid)$`)
	messageNames = patterns(`^(message|msg|change|cdc|trace|correlation)_?(id|key|uuid)$`,
		`^(event|log|audit|request|delivery|batch|tx|txn)_?(id|key|uuid)$`)
	rowNumberNames = patterns(`^(row|record|sr|sl|s)_?(no|nr|num|number)$`, `^(row|rn|index|idx|unnamed_0)$`)
	versionNames   = patterns(`^snap(shot)?(_?(date|day|dt|at|time|ts|timestamp|id|version))?$`)
)

func (d *draft) holdsObjects() bool {
	return slices.ContainsFunc(d.columns, func(c column) bool { return c.Type.Kind == value.JSON })
}

// messageIDs lists the columns that name a message, and not the row in it.
func (d *draft) messageIDs() []int {
	if d.source.Snapshots && d.find("specversion") < 0 || d.source.Format.HasEnvelope() {
		return nil
	}
	ids := d.named(messageNames)
	hasOtherKey := slices.ContainsFunc(d.named(keyNames), func(i int) bool { return !slices.Contains(ids, i) })
	switch {
	case d.find("specversion") >= 0: // a CloudEvent
		ids = append(ids, d.named(keyNames[:1])...)
	case d.holdsObjects() && d.op >= 0:
		ids = append(ids, d.named(keyNames[3:])...)
	case !hasOtherKey && d.op < 0 && !d.holdsObjects():
		ids = d.named(messageNames[:1]) // a table of events or requests has such a key
	}
	return slices.DeleteFunc(ids, d.repeats)
}

// keyCandidates lists the columns that could be keys, the likeliest first. No date is one: it orders a key's rows.
func (d *draft) keyCandidates() (candidates []int) {
	ofMessages, named := d.messageIDs(), d.named(keyNames)
	tried := slices.Concat(named, indexes(len(d.columns)))
	isMessage := len(ofMessages) > 0 || d.op >= 0 && d.find("after") >= 0
	if isMessage && d.holdsObjects() { // the row is inside the message, and the rest describes that
		tried = named
	}
	for _, i := range tried {
		c := d.columns[i]
		isID := slices.Contains(d.named(keyNames[:1]), i)
		unfit := slices.Contains([]value.Kind{value.Double, value.JSON, value.Blob, value.Time}, c.Type.Kind) ||
			c.Type.Scale > 0 && !slices.Contains(named, i) || c.Type.IsMoment() && len(named) > 0
		taken := slices.Contains(d.order, i) || slices.Contains(d.except, c.Name) || c.Name == d.validTime
		// A row's number changes with the rows above it.
		unfit = unfit || slices.Contains(d.named(rowNumberNames), i) && d.countsRows(i)
		mayLack := d.hasNull(i) && !isID // a row without its id is a truncate, or bad
		if slices.Contains(ofMessages, i) && !taken {
			d.exclude(i)
		} else if !unfit && !taken && !mayLack && !slices.Contains(candidates, i) {
			candidates = append(candidates, i)
		}
	}
	// A table of days or rates may have nothing else.
	isMoment := func(i int) bool { return d.columns[i].Type.IsMoment() }
	if len(candidates) > 0 && isMoment(candidates[0]) && d.source.Snapshots && !d.repeats(candidates[0]) {
		return candidates[:1]
	}
	return slices.DeleteFunc(candidates, isMoment)
}

func (d *draft) repeats(i int) bool { return d.count(i) < len(d.rows) }

// countsRows reports whether a column numbers the sample's rows, from 0 or 1.
func (d *draft) countsRows(i int) bool {
	for at, row := range d.rows {
		if text := row[i].Text; text != strconv.Itoa(at) && text != strconv.Itoa(at+1) {
			return false
		}
	}
	return len(d.rows) > 1
}

// livesAsKey reports whether the sample changes or deletes some of a column's values, and each after its one insert.
func (d *draft) livesAsKey(i int) bool {
	alive, changed := map[string]bool{}, false
	for _, row := range d.rows {
		key, op := row[i].Text, row[d.op].Text
		if isAmong(insertWords, op) == alive[key] {
			return false
		}
		changed, alive[key] = changed || alive[key], !isAmong(deleteWords, op)
	}
	return changed
}

// passOverRowNumber drops a first candidate that is new in every row of a feed, where another is changed and deleted.
func (d *draft) passOverRowNumber(candidates []int) []int {
	if d.op < 0 || len(candidates) < 2 || d.repeats(candidates[0]) ||
		!slices.Contains(d.named(keyNames), candidates[1]) ||
		!d.livesAsKey(candidates[1]) {
		return candidates
	}
	d.notef("%s is new in every row of the sample, so it seems to name the change and not the row.",
		d.columns[candidates[0]].Name)
	d.exclude(candidates[0])
	return candidates[1:]
}

// guessKeys takes the likeliest columns that, together with the order, are unique in the sample.
func (d *draft) guessKeys() {
	candidates, named := d.passOverRowNumber(d.keyCandidates()), d.named(keyNames)
	if len(candidates) == 0 {
		d.keys = []string{"no_key_found"}
		d.notef("No column of the sample looks like a key: name it in keys. Until then, scd2c run refuses the spec.\n" +
			"One inside an object needs a column, as in id: {type: bigint, from: data.id}.")
		return
	}
	const mostTried = 8
	first, others := candidates[0], candidates[1:min(len(candidates), mostTried)]
	isID := slices.Contains(d.named(keyNames[:1]), first)
	tries := [][]int{{first}}
	for _, i := range others {
		if d.source.Snapshots && !isID && (slices.Contains(named, i) || !slices.Contains(named, first)) {
			tries = append(tries, []int{i})
		}
	}
	likely := slices.DeleteFunc(slices.Clone(others), func(i int) bool { return !slices.Contains(named, i) })
	for _, i := range likely {
		tries = append(tries, []int{first, i})
	}
	for n := 2; n <= len(likely) && d.source.Snapshots; n++ {
		tries = append(tries, append([]int{first}, likely[:n]...))
	}
	for _, i := range others {
		if d.source.Snapshots && !isID { // where an id repeats, any column that changed would make it unique
			tries = append(tries, []int{first, i})
		}
	}
	found := slices.IndexFunc(tries, func(try []int) bool {
		return d.source.Format.HasEnvelope() || d.unique(slices.Concat(try, d.order))
	})
	for _, i := range tries[max(found, 0)] {
		d.keys = append(d.keys, d.columns[i].Name)
	}
	switch {
	case found < 0 && d.source.Snapshots:
		d.notef("The keys repeat in the sample, and in a snapshot such rows may not differ: correct keys, " +
			"or name a sequence_by.")
	case found < 0 && !d.inArrivalOrder:
		d.notef("Some rows of the sample share their keys and sequence. If such rows differ, " +
			"add to keys or sequence_by, or set on_tie: last.")
	}
}

// findCopies looks among times for a column by which the sample holds each key again. It returns the column or -1,
// and whether its times mostly have the same keys, as copies of a table do and the changes to one do not.
// Where the rows have an order of their own, they must repeat it.
func (d *draft) findCopies(times, own []int) (column int, areCopies bool) {
	var key []int
	skipped := slices.Concat(d.messageIDs(), own)
	for _, i := range slices.Concat(d.named(keyNames), indexes(len(d.columns))) {
		t := d.columns[i].Type
		fits := (t.IsInteger() || t.Kind == value.Text || t.Kind == value.UUID) && !d.hasNull(i)
		if fits && len(key) < 2 && !slices.Contains(skipped, i) && !slices.Contains(key, i) {
			key = append(key, i)
		}
	}
	for width := 1; width <= len(key) && !d.unique(slices.Concat(key[:width], own)); width++ {
		for _, i := range times {
			if d.hasNull(i) || d.count(i) < 2 || !d.unique(append(key[:width:width], i)) {
				continue
			}
			keys, copies := d.count(key[:width]...), d.count(i)
			return i, keys > 1 && 3*len(d.rows) >= 2*keys*copies
		}
	}
	return -1, false
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
