package scaffold

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	logNames      = patterns(`(^|_)(lsn|scn|commit_version|commit_ts|change_seq|sys_change_version)$`)
	positionNames = slices.Concat(logNames, patterns(
		`^((cdc|change|event|log)_(id|seq|sequence|offset)|seq|seq_(no|num)|sequence(_num(ber)?)?)$`,
		`^(row_)?(version|revision)$`))
	// rowTimeNames say when a row was last written, and eventTimeNames when a change happened.
	rowTimeNames   = patterns(`(^|_)(updated?|modified|changed?)(_(at|on|ts|time|date|timestamp))?$`)
	eventTimeNames = patterns(`^(ts|timestamp)$`,
		`^(commit|source|event|op|cdc|dms|transact|change)(ted|d)?_(at|time|timestamp|ts|ts_[mun]s)$`)
	timeNames = slices.Concat(patterns(`^(commit_(timestamp|time)|source_ts_[mun]s)$`), rowTimeNames,
		patterns(`^(event|op|cdc|dms|transact)_(time|ts|timestamp)$`, `^(ts|ts_[mun]s|timestamp|at|as_of|valid_from)$`))
	versionNames = patterns(`^snap(shot)?(_?(date|day|dt|at|time|ts|timestamp|id|version))?$`)
)

// How far times may step back along the order: among commits, and where a long copy runs beside them.
const commitSkew, copySkew = "5m", "24h"

// guessOrder chooses a sequence, or else snapshots. marker is the column that marks deletes, or nil.
func (d *draft) guessOrder(marker *column) {
	position, times := d.likelyPosition(marker), d.likelyTimes()
	first := d.where((*column).isMoment).first()
	if len(times)+len(position) == 0 && marker != nil && first != nil && !first.hasNull() {
		times = columns{first}
	}
	isTopic, own := d.topic.Name != "", slices.Concat(position, times)
	keyOrders := slices.ContainsFunc(d.keys, func(key string) bool { return own.called(key) != nil })
	switch {
	case isTopic && (len(own) == 0 || marker == nil && (d.hasTombstones || len(d.keys) > 0)):
		d.orderByArrival()
	case !isTopic && d.op == nil && d.guessCopies(own.without(d.find("as_of"))):
	case marker == nil && d.isTable() && len(d.keys) > 0 && !keyOrders:
		// Such a table has one row for each key. A delete leaves none, so only comparing whole reads finds it.
		d.becomeSnapshots()
	case len(position) > 0:
		d.orderByPosition(position, times.first(), marker)
	case len(times) > 0:
		d.orderByTime(times[0], marker)
	case d.op != nil && d.orderByArrival():
		d.notef("No column seems to order the changes, so they go by the names of their files and then by their " +
			"rows.\nIf the producer can add a position or a time, name that in sequence_by.")
	case d.op != nil || d.hasTombstones:
		d.demand("change_position", value.BigInt, "The sample is a feed of changes, but no column seems to order its "+
			"rows. Have the producer add a position or a time,\n"+
			"and name it in sequence_by. For a topic's messages, scd2c init --kafka takes their offsets.")
	default:
		d.becomeSnapshots()
	}
}

func (d *draft) likelyPosition(marker *column) columns {
	for _, prefix := range []string{"__", "__source_"} {
		binlog := columns{d.called(prefix + "file"), d.called(prefix + "pos"), d.called(prefix + "row")}
		if !binlog.has(nil) {
			return binlog
		}
	}
	for _, c := range d.named(positionNames) {
		if !c.isEmpty() {
			c.asNumber()
		}
		isWhole := c.Type.IsInteger() || c.Type.Kind == value.Decimal && c.Type.Scale == 0
		if isWhole && !c.hasNull() || marker != nil && (isWhole || c.isText() && c.all(isChangeNumber)) {
			return columns{c}
		}
	}
	// In a table of changes, an integer primary key numbers the changes.
	if len(d.keys) == 1 && marker != nil && d.called(d.keys[0]).Type.IsInteger() && len(d.named(keyNames)) > 1 {
		return columns{d.called(d.keys[0])}
	}
	return nil
}

func (d *draft) likelyTimes() columns {
	times := d.named(timeNames).where(func(c *column) bool { return c.canBeTime() && !c.hasNull() })
	if len(times) > 0 && times[0].isDebeziums() { // __source_ts_ms and the like are numbers, but mean times
		times[0].Type = value.TimestampTZ.Type()
	}
	return times
}

// guessCopies reports whether a column of times tells a key's rows apart, where the rows' own order does not.
// It is the version, if the rows are copies of a table, and otherwise their sequence.
func (d *draft) guessCopies(own columns) bool {
	version := d.named(versionNames).where((*column).canBeTime).first()
	if version == nil && !d.isTable() {
		switch at, areCopies := d.findCopies(own); {
		case areCopies:
			version = at
		case at != nil && len(own) == 0:
			d.orderBy(at)
			return true
		}
	}
	if version != nil {
		d.becomeSnapshots()
		d.versionFrom, d.order = version.Name, columns{version}
	}
	return version != nil
}

// findCopies looks for a column of times by which the sample holds each key again. It also says whether its times
// mostly have the same keys, as copies of a table do and the changes to one do not.
// Where the rows have an order of their own, they must repeat it.
func (d *draft) findCopies(own columns) (_ *column, areCopies bool) {
	possible := d.keysFirst().without(slices.Concat(d.messageIDs(), own)...).where(func(c *column) bool {
		return (c.Type.IsInteger() || c.isText() || c.Type.Kind == value.UUID) && !c.hasNull()
	})
	for width := range min(len(possible), 2) {
		key := slices.Clip(possible[:width+1])
		if append(key, own...).determine(d.columns) {
			break
		}
		for _, at := range d.where((*column).isMoment) {
			if copies := (columns{at}).count(); !at.hasNull() && copies > 1 && append(key, at).determine(d.columns) {
				return at, key.count() > 1 && 3*d.rows >= 2*key.count()*copies
			}
		}
	}
	return nil, false
}

// orderBy adds to the sequence those of the columns that the sample has.
func (d *draft) orderBy(cs ...*column) {
	for _, c := range columns(cs).without(nil) {
		if c.hasNull() {
			d.orderByOptional(c)
		} else {
			d.sequence, d.order = append(d.sequence, c.Name), append(d.order, c)
		}
	}
}

// orderByOptional is orderBy for a column that is NULL in the rows of an initial load, which must sort first.
func (d *draft) orderByOptional(c *column) {
	lowest := pick(c.isText(), "''", "0")
	d.sequence, d.order = append(d.sequence, "coalesce("+identifier(c.Name)+", "+lowest+")"), append(d.order, c)
}

// orderByPosition takes a nil time if the sample has none.
func (d *draft) orderByPosition(position columns, at, marker *column) {
	d.orderBy(position...)
	d.pairCommits(marker)
	if at == nil || !at.isMoment() {
		return
	}
	d.validTime = at.Name
	// A log's times follow its positions, unless it has started again. A business date may go either way.
	switch isLog := position[0].isNamed(logNames) || d.op != nil; {
	case !at.isDebeziums() && isLog && at.isNamed(eventTimeNames):
		d.clockSkew = commitSkew
	case at.isDebeziums() || at.isNamed(rowTimeNames):
		d.clockSkew = copySkew
	}
}

// orderByTime lets the files decide between the changes of one instant, such as a delete and an insert.
// That would not do for a row's own updated_at, which its delete repeats from any file.
func (d *draft) orderByTime(at, marker *column) {
	d.orderBy(at)
	isOfRow := at.isNamed(rowTimeNames) && !at.isNamed(eventTimeNames)
	if d.op == nil || isOfRow || !d.orderByArrival() {
		d.pairCommits(marker)
	}
}

// pairCommits is for an order by commit: one can delete a key and insert it again, and the insert must win.
func (d *draft) pairCommits(marker *column) {
	if marker != nil && strings.Contains(d.order[0].snakeCase(), "commit") {
		d.pairUpdates(marker)
	}
}

// pairUpdates is for a feed that writes an update as a delete of the old row and an upsert of the new, in one commit.
func (d *draft) pairUpdates(op *column) {
	d.upsertWins, d.order = true, append(d.order, op)
	d.exclude(op)
}

// demand orders by a column that the sample lacks. A run then refuses the input, where a guess would go unnoticed.
func (d *draft) demand(name string, kind value.Kind, note string) {
	d.addColumn(name, kind)
	d.sequence = []string{name}
	d.notef("%s\nUntil the input has the column %s, scd2c run refuses it.", note, name)
}

func (d *draft) becomeSnapshots() {
	if d.deleteWhen != "" {
		d.notef("The sample marks deletes (%s), but is taken for the whole table.\n"+
			"If it is a feed of changes, have the producer add a position or a time, "+
			"and name that in sequence_by instead of source.snapshots.", d.deleteWhen)
	}
	d.source.Snapshots, d.deleteWhen, d.truncateWhen, d.except = true, "", "", nil
	d.excludeProducerColumns() // they differ in every export
}
