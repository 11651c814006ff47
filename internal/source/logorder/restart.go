package logorder

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// jitter is how far the commit times of one server's consecutive transactions may be out of order, in microseconds.
const jitter = int64(2 * time.Second / time.Microsecond)

// longestSnapshot is how much later than the changes after it a snapshot's row may be read, in microseconds.
const longestSnapshot = int64(24 * time.Hour / time.Microsecond)

// checkMarks refuses two marks whose positions put the newer first.
func (l *Log) checkMarks() error {
	l.thinMarks()
	if len(l.flow.Sequence) > 0 && l.flow.SequenceTypes()[0].IsMoment() { // a clock does not begin again with the log
		return nil
	}
	var newer, older mark
	var cause string
	for i, low := range l.Marks {
		for _, high := range l.Marks[i+1:] {
			if !low.from.isNew() && !high.from.isNew() || low.At == high.At || l.ownOrderHolds(low, high) {
				continue
			}
			if err := cmp.Or(l.checkKinds(low, high), l.checkEpochs(low, high)); err != nil {
				return err
			}
			// The pair that is closest in time says best when it happened.
			if why := l.restartBetween(low, high); why != "" && (cause == "" || low.Sent-high.Sent < newer.Sent-older.Sent) {
				newer, older, cause = low, high, why
			}
		}
	}
	if cause == "" {
		return nil
	}
	return diag.Data.Errorf("%s: the log position has started again: %s, and a message of %s would sort before one of "+
		"%s", l.where(newer.from, older.from), cause, spell(newer.Sent), spell(older.Sent)).
		WithHint("%s", l.restartHint(newer))
}

func (l *Log) restartHint(newer mark) string {
	how := fmt.Sprintf("add %s to source.restarts, or raise source.epoch by one for the newer messages", spell(newer.Sent))
	switch {
	case !l.flow.LogOrdered():
		return "check that sequence_by still orders events across it; if so, " + how + "; if not, the flow needs another sequence_by"
	case !newer.from.isNew():
		return "the newer messages are stored already; apply these under a lower source.epoch, or else scd2c undo their batches, " + how + ", and run them with --again"
	}
	return how
}

// ownOrderHolds reports whether sequence_by puts the mark with the lower position last all the same.
func (l *Log) ownOrderHolds(low, high mark) bool {
	return l.ownOrder >= 0 && low.Own != "" && high.Own != "" && value.Compare(low.Own, high.Own, l.columns[l.ownOrder].Type) >= 0
}

// checkKinds refuses a message with a position beside one without. Under the old order the SQL does, key by key.
func (l *Log) checkKinds(low, high mark) error {
	bySQL := l.flow.OldOrder() && l.flow.ValidTime == "" && low.from.isNew() != high.from.isNew()
	if !l.flow.LogOrdered() || bySQL || low.At[0] != high.At[0] || (low.Log == "") == (high.Log == "") || low.Log == record.Unplaced {
		return nil
	}
	return diag.Data.Errorf("%s: one message has a log position and another has none, so they cannot be ordered",
		l.where(low.from, high.from)).
		WithHint("apply the earlier kind first, and raise source.epoch for the later kind; " +
			"or give the time of the change in source.restarts")
}

// checkEpochs refuses a new change under an epoch that has long ended, as when the spec has lost its source.epoch.
func (l *Log) checkEpochs(low, high mark) error {
	if !l.flow.LogOrdered() || low.At[0] == high.At[0] || high.from.isNew() || low.Snapshot || low.Committed-max(high.Committed, high.Sent) <= l.skew() {
		return nil
	}
	return diag.Data.Errorf("%s: a change of %s is in epoch %d, and would sort before a stored one of %s in epoch %d",
		l.where(low.from, high.from), spell(low.Committed), low.At[0], spell(high.Committed), high.At[0]).
		WithHint("set source.epoch and source.restarts back to what they were; " +
			"if a clock stepped back, raise source.clock_skew")
}

func (l *Log) skew() int64 { return l.flow.Source.ClockSkew.Microseconds() }

// restartBetween says why low must be of a later log than high, or gives "".
// A producer sends a log in its order, so the message of a later log is also sent later.
func (l *Log) restartBetween(low, high mark) string {
	switch {
	case low.At[0] != high.At[0] || low.Log == "" || high.Log == "" && low.Log != record.Unplaced || low.Sent < high.Sent:
		return ""
	case low.Snapshot:
		if low.Sent > high.Sent && l.isSecondSnapshot(low, high) {
			return "the producer took another snapshot"
		}
		return ""
	case high.Snapshot:
		if later := low.Committed - max(high.Committed, high.Sent); later > l.skew() || later > 0 && low.Log == record.Binlog {
			return "a change was made after a snapshot, but has a lower position"
		}
		return ""
	}
	return l.restartBetweenChanges(low, high)
}

// isSecondSnapshot judges a snapshot that was sent after high, and has a lower position.
func (l *Log) isSecondSnapshot(low, high mark) bool {
	switch {
	case high.Snapshot, low.Log == record.Unplaced:
		return true
	case low.Sent-high.Sent > longestSnapshot:
		return true
	case low.Log == record.WAL && low.At[1] < 0:
		endsEarlier := max(high.At[1], high.At[2]) < low.At[2]
		return endsEarlier || slices.ContainsFunc(l.Marks, func(m mark) bool { return m.At[0] == low.At[0] && m.At.compare(low.At) < 0 && m.Sent <= high.Sent })
	}
	return low.Log == record.Binlog && (low.At[1] != high.At[1] || differ(low.Server.File, high.Server.File))
}

func (l *Log) restartBetweenChanges(low, high mark) string {
	later, files := low.Committed-high.Committed, int64(0)
	if low.Log == record.Binlog || high.Log == record.Binlog {
		files = high.At[1] - low.At[1]
	}
	// No server fills this many files while one statement runs.
	farApart := files > 10 || files > 1 && low.At[1] == 1
	another := otherServer(low.Server, high.Server)
	switch {
	case another != "" && (later > 0 || later == 0 && files > 0 || farApart && low.Sent > high.Sent && later > -l.skew()):
		return another
	case low.Server.GTID == high.Server.GTID && low.Transaction > high.Transaction && high.Transaction > 0 && (files > 0 || later > jitter):
		return "a later GTID has a lower position, as after a move to another replica"
	case farApart && later > 0, files > 0 && later > jitter && (low.Log == unknownLog || high.Log == unknownLog):
		return fmt.Sprintf("the binlog's number fell from %d to %d", high.At[1], low.At[1])
	case low.NoLastCommit && (later > jitter || low.At[1] == 0 && high.At[1] > 0 && max(high.At[1], high.At[2]) < low.At[2]):
		return "the connector lost its offsets"
	// The SQL compares the commit times of each key's events, but only where it has them, and not of truncates.
	case later > l.skew() && (!l.flow.LogOrdered() || l.flow.ValidTime != "" || low.Truncate || high.Truncate):
		return "the commit time steps back by more than source.clock_skew"
	}
	return ""
}

func differ(a, b string) bool { return a != b && a != "" && b != "" }

// otherServer says how the newer server differs from the older, or gives "".
func otherServer(newer, older record.Server) string {
	for _, field := range [][3]string{
		{"server id", older.ID, newer.ID}, {"GTID source", older.GTID, newer.GTID},
		{"binlog's name", older.File, newer.File}, {"source's name", older.Name, newer.Name},
	} {
		if differ(field[1], field[2]) {
			return fmt.Sprintf("the %s changed from %s to %s, as after a failover", field[0], diag.Quote(field[1]), diag.Quote(field[2]))
		}
	}
	return ""
}
