package logorder

import (
	"cmp"
	"errors"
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
	if len(l.flow.Sequence) > 0 && l.flow.SequenceTypes()[0].IsMoment() { // a clock does not restart with the log
		return nil
	}
	var newer, older mark
	var cause error
	for i, low := range l.Marks {
		for _, high := range l.Marks[i+1:] {
			if !low.from.isNew() && !high.from.isNew() || low.At == high.At || l.ownOrderHolds(low, high) {
				continue
			}
			if err := cmp.Or(l.checkKinds(low, high), l.checkEpochs(low, high)); err != nil {
				return err
			}
			// The pair that is closest in time says best when it happened.
			isCloser := cause == nil || low.Sent-high.Sent < newer.Sent-older.Sent
			if why := l.restartBetween(low, high); why != nil && isCloser {
				newer, older, cause = low, high, why
			}
		}
	}
	if cause == nil {
		return nil
	}
	err := diag.Data.Errorf("%s: the log position has started again: %w, "+
		"and a message of %s would sort before one of %s",
		l.where(newer.from, older.from), cause, spell(newer.Sent), spell(older.Sent))
	how := "add " + spell(newer.Sent) + " to source.restarts, or raise source.epoch by one for the newer messages"
	switch {
	case !l.flow.LogOrdered():
		return err.WithHint("check that sequence_by still orders events across it; if so, %s; "+
			"if not, the flow needs another sequence_by", how)
	case !newer.from.isNew():
		return err.WithHint("the newer messages are stored already; apply these under a lower source.epoch, "+
			"or else scd2c undo their batches, %s, and run them with --again", how)
	}
	return err.WithHint("%s", how)
}

// ownOrderHolds reports whether sequence_by puts the mark with the lower position last all the same.
func (l *Log) ownOrderHolds(low, high mark) bool {
	hasBoth := l.ownOrder >= 0 && low.Own != "" && high.Own != ""
	return hasBoth && value.Compare(low.Own, high.Own, l.columns[l.ownOrder].Type) >= 0
}

// checkKinds refuses a message with a position beside one without. Under the old order the SQL does, key by key.
func (l *Log) checkKinds(low, high mark) error {
	bySQL := l.flow.OldOrder() && l.flow.ValidTime == "" && low.from.isNew() != high.from.isNew()
	areMixed := low.At[0] == high.At[0] && (low.Log == "") != (high.Log == "") && low.Log != record.Unplaced
	if !l.flow.LogOrdered() || bySQL || !areMixed {
		return nil
	}
	return diag.Data.Errorf("%s: one message has a log position and another has none, so they cannot be ordered",
		l.where(low.from, high.from)).
		WithHint("apply the earlier kind first, and raise source.epoch for the later kind; " +
			"or give the time of the change in source.restarts")
}

// checkEpochs refuses a new change under an epoch that has long ended, as when the spec has lost its source.epoch.
func (l *Log) checkEpochs(low, high mark) error {
	isLater := !low.Snapshot && low.Committed-max(high.Committed, high.Sent) > l.skew()
	if !l.flow.LogOrdered() || low.At[0] == high.At[0] || high.from.isNew() || !isLater {
		return nil
	}
	return diag.Data.Errorf("%s: a change of %s is in epoch %d, and would sort before a stored one of %s in epoch %d",
		l.where(low.from, high.from), spell(low.Committed), low.At[0], spell(high.Committed), high.At[0]).
		WithHint("set source.epoch and source.restarts back to what they were; " +
			"if a clock stepped back, raise source.clock_skew")
}

func (l *Log) skew() int64 { return l.flow.Source.ClockSkew.Microseconds() }

// restartBetween says why low must be of a later log than high, or gives nil.
// A producer sends a log in its order, so the message of a later log is also sent later.
func (l *Log) restartBetween(low, high mark) error {
	areComparable := low.At[0] == high.At[0] && low.Log != "" && (high.Log != "" || low.Log == record.Unplaced)
	later := low.Committed - max(high.Committed, high.Sent)
	switch {
	case !areComparable || low.Sent < high.Sent:
	case !low.Snapshot && !high.Snapshot:
		return l.restartBetweenChanges(low, high)
	case low.Snapshot && low.Sent > high.Sent && l.isSecondSnapshot(low, high):
		return errors.New("the producer took another snapshot")
	case !low.Snapshot && (later > l.skew() || later > 0 && low.Log == record.Binlog):
		return errors.New("a change was made after a snapshot, but has a lower position")
	}
	return nil
}

// isSecondSnapshot judges a snapshot that was sent after high, and has a lower position.
func (l *Log) isSecondSnapshot(low, high mark) bool {
	switch {
	case high.Snapshot, low.Log == record.Unplaced, low.Sent-high.Sent > longestSnapshot:
		return true
	case low.Log == record.WAL && low.At[1] < 0:
		endsEarlier := max(high.At[1], high.At[2]) < low.At[2]
		isBefore := func(m mark) bool { return m.At[0] == low.At[0] && m.At.compare(low.At) < 0 && m.Sent <= high.Sent }
		return endsEarlier || slices.ContainsFunc(l.Marks, isBefore)
	}
	return low.Log == record.Binlog && (low.At[1] != high.At[1] || differ(low.Server.File, high.Server.File))
}

func (l *Log) restartBetweenChanges(low, high mark) error {
	later, files := low.Committed-high.Committed, int64(0)
	if low.Log == record.Binlog || high.Log == record.Binlog {
		files = high.At[1] - low.At[1]
	}
	// No server fills this many files while one statement runs.
	farApart := files > 10 || files > 1 && low.At[1] == 1
	isNewer := later > 0 || later == 0 && files > 0 || farApart && low.Sent > high.Sent && later > -l.skew()
	if another := otherServer(low.Server, high.Server); another != nil && isNewer {
		return another
	}
	hasLaterGTID := low.Server.GTID == high.Server.GTID && low.Transaction > high.Transaction && high.Transaction > 0
	hasHigherLSN := low.At[1] == 0 && high.At[1] > 0 && max(high.At[1], high.At[2]) < low.At[2]
	switch {
	case hasLaterGTID && (files > 0 || later > jitter):
		return errors.New("a later GTID has a lower position, as after a move to another replica")
	case farApart && later > 0, files > 0 && later > jitter && (low.Log == unknownLog || high.Log == unknownLog):
		return fmt.Errorf("the binlog's number fell from %d to %d", high.At[1], low.At[1])
	case low.NoLastCommit && (later > jitter || hasHigherLSN):
		return errors.New("the connector lost its offsets")
	// The SQL compares the commit times of each key's events, but only where it has them, and not of truncates.
	case later > l.skew() && (!l.flow.LogOrdered() || l.flow.ValidTime != "" || low.Truncate || high.Truncate):
		return errors.New("the commit time steps back by more than source.clock_skew")
	}
	return nil
}

func differ(a, b string) bool { return a != b && a != "" && b != "" }

// otherServer says how the newer server differs from the older, or gives nil.
func otherServer(newer, older record.Server) error {
	for _, field := range [][3]string{
		{"server id", older.ID, newer.ID}, {"GTID source", older.GTID, newer.GTID},
		{"binlog's name", older.File, newer.File}, {"source's name", older.Name, newer.Name},
	} {
		if differ(field[1], field[2]) {
			return diag.Data.Errorf("the %s changed from %s to %s, as after a failover",
				field[0], diag.Quote(field[1]), diag.Quote(field[2]))
		}
	}
	return nil
}
