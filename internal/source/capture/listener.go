package capture

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// mostBatchBytes ends a batch after its transaction, however few rows it has.
const mostBatchBytes = 256 << 20

// listener is one flow's end of a stream. The stream fills it, and the flow takes a batch from it when one is due.
type listener struct {
	table    flow.TableName
	keys     []string // the table's columns that the flow's keys are made of
	primary  bool     // the primary key was among those when the flow was opened
	mostRows int64
	news     chan struct{} // has a value once there may be something to take
	room     chan struct{} // and once something was taken

	sync.Mutex
	attached bool
	failure  error // why it hears no more
	open     transaction
	batch    *buffer
	since    time.Time // when the batch got its first row
	position position  // after the batch

	lastTruncate dblog.Position
	due          *comparison    // once the log has come to its end
	end          dblog.Position // of a run that does not follow
}

type transaction struct {
	buffer
	savepoints map[string]mark
	truncates  bool
	refusal    error
}

type mark struct {
	extent
	refusal error
}

// comparison is the table as it was at some time between two positions.
type comparison struct {
	server     dblog.Server
	state      string
	start, end dblog.Position
	began      time.Time
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (t *transaction) add(c *dblog.Change) error {
	if c.Action == record.Truncate { // it spares the rows that share its sequence, so those before it must go
		t.cut(extent{})
		t.truncates = true
	}
	return t.buffer.add(c)
}

func (t *transaction) clear() {
	t.cut(extent{})
	t.savepoints, t.truncates, t.refusal = nil, false, nil
}

// hearing runs f while the listener still wants what the stream has.
func (l *listener) hearing(f func()) {
	l.Lock()
	defer l.Unlock()
	if l.attached && l.failure == nil && !l.isAtEnd() {
		f()
	}
}

func (l *listener) isAtEnd() bool { return l.end != nil && l.due == nil && l.position.at.Has(l.end) }

func (l *listener) isFull() bool { return l.batch.rows >= l.mostRows || l.batch.size >= mostBatchBytes }

func (l *listener) change(c *dblog.Change) {
	for _, key := range l.keys {
		if c.Identity != nil && !slices.Contains(c.Identity, key) {
			l.refuse(dblog.Lost("the replica identity of %s has lacked the key %q", l.table, key))
		}
	}
	if l.primary && c.PrimaryKey != nil && !l.areKeys(c.PrimaryKey) {
		l.refuse(dblog.Lost("%s was written to without its primary key, so two rows may have shared a key", l.table))
	}
	l.refuse(l.open.add(c))
}

// areKeys reports whether a unique index on some columns keeps the flow's keys apart.
func (l *listener) areKeys(columns []string) bool {
	isOther := func(name string) bool { return !value.HasName(l.keys, name) }
	return len(columns) > 0 && !slices.ContainsFunc(columns, isOther)
}

func (l *listener) refuse(why error) { l.open.refusal = cmp.Or(l.open.refusal, why) }

func (l *listener) savepoint(name string) {
	if l.open.savepoints == nil {
		l.open.savepoints = map[string]mark{}
	}
	l.open.savepoints[name] = mark{l.open.extent, l.open.refusal}
}

func (l *listener) rollbackTo(name string) {
	to := l.open.savepoints[name]
	l.open.cut(to.extent)
	l.open.refusal = to.refusal
}

// commit passes over a transaction that the flow has, since the stream starts where its slowest flow is.
func (l *listener) commit(c dblog.Commit) {
	defer l.open.clear()
	wasEmpty, next := l.batch.rows == 0, l.position
	if !next.at.Has(c.ID) {
		l.failure = l.open.refusal
		next.reaches(c.Time)
		if l.open.rows > 0 && l.failure == nil {
			next.Commits++
			before := l.batch.extent
			l.failure = l.batch.commit(&l.open.buffer, next, c.Time)
			if l.failure != nil {
				l.batch.cut(before)
			}
		}
		if l.open.truncates {
			next.Truncated, l.lastTruncate = true, c.ID
		}
	}
	if l.failure == nil {
		next.at = next.at.Latest(c.Position)
		l.position = next
		l.compare()
	}
	begins := wasEmpty && l.batch.rows > 0
	if begins {
		l.since = time.Now()
	}
	if begins || l.failure != nil || l.isFull() || l.isAtEnd() {
		signal(l.news)
	}
}

// compare judges the table's new state once the log has told of all that led to it.
func (l *listener) compare() {
	c, p := l.due, &l.position
	if c == nil || !p.at.Has(c.end) {
		return
	}
	p.reaches(c.began)
	l.due, l.failure = nil, c.server.Compare(l.table, p.State, c.state, p.Truncated)
	if l.failure == nil && c.state != p.State {
		p.State, p.Truncated = c.state, l.lastTruncate != nil && !c.start.Has(l.lastTruncate)
	}
}

// awaitRoom holds the stream back while a full batch waits, so that the disk holds two at most.
func (l *listener) awaitRoom(ctx context.Context) error {
	for {
		full := false
		l.hearing(func() { full = l.isFull() })
		if !full {
			return nil
		}
		select {
		case <-l.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
