package capture

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

const (
	// compareEvery is how often a follower looks for changes to the table that its log does not carry.
	compareEvery = 30 * time.Second
	// advanceEvery is how often a position is stored that no row comes with, and told to the flows that share the log.
	advanceEvery = 5 * time.Second
)

// follower is the source of one flow.
type follower struct {
	source.Request
	share
	listener *listener

	mustCopy, listens bool
	given             string // the position of the last batch
	gave, compared    time.Time
}

func open(ctx context.Context, r source.Request) (source.Source, error) {
	from := r.Spec.Settings.Source
	server, err := Server(from)
	if err != nil {
		return nil, err
	}
	f := &follower{Request: r, given: r.Position}
	f.share = share{server: server, list: r.Sharers, warn: r.Warn}
	f.listener = &listener{
		table: from.Table, mostRows: int64(r.Rows), batch: &buffer{},
		news: make(chan struct{}, 1), room: make(chan struct{}, 1),
	}
	if err := f.begin(ctx); err != nil {
		_ = server.Close() // it was only read
		return nil, err
	}
	return f, nil
}

// begin checks the table, and enters the flow among those that share the log.
func (f *follower) begin(ctx context.Context) (err error) {
	l := f.listener
	p, unreadable := parse(f.server, f.Position)
	var table dblog.Table
	err = f.retrying(ctx, func() (err error) {
		f.own.Server, err = f.server.ID(ctx)
		if err == nil {
			table, l.keys, err = inspect(ctx, f.server, p.Name, f.Spec, f.Stored)
		}
		return err
	})
	if err != nil {
		return err
	}
	l.position, l.table.Schema, l.primary = p, table.Schema, l.areKeys(table.PrimaryKey)
	f.own.Table = l.table
	was, err := f.entry(ctx)
	// Slices of a copy that was killed may be in, and no change after the old position can follow those.
	f.mustCopy = f.Position == "" || f.FromStart || was.Replaces == p.Copy && p.Copy != 0
	switch {
	case err != nil:
		return err
	case f.mustCopy:
		f.own.Replaces = p.Copy
	case unreadable != nil:
		return unreadable
	case p.Table != l.table.String():
		return dblog.Lost("source.table is %s, and the flow has followed %s", l.table, p.Table)
	default:
		f.own.Name, f.own.Position = p.Name, p.Log
	}
	return f.join(ctx)
}

// retrying repeats attempt while its failure is one that may pass.
func (f *follower) retrying(ctx context.Context, attempt func() error) error {
	return retry.Run(ctx, f.Warn, func(exhausted bool) (again bool, err error) {
		err = attempt()
		if err == nil {
			return false, nil
		}
		mayPass := retry.Transient(err) || diag.From(err).Retryable // as when another process has the slot
		return mayPass && ctx.Err() == nil && (f.Follow || !exhausted), err
	})
}

func (f *follower) Next(ctx context.Context) (b *source.Batch, err error) {
	err = f.retrying(ctx, func() (err error) {
		switch {
		case f.mustCopy:
			b, err = f.copy(ctx)
		case f.own.Name != "": // else no log is kept after the copy
			b, err = f.changes(ctx)
		}
		return err
	})
	if b == nil {
		return nil, cmp.Or(ctx.Err(), err, io.EOF)
	}
	return b, nil
}

// copy reads the whole table. Its number is a time, so that it also follows what a flow had from another source.
func (f *follower) copy(ctx context.Context) (*source.Batch, error) {
	l, rows := f.listener, &transaction{}
	defer rows.clear()
	if err := rows.add(&dblog.Change{Action: record.Truncate}); err != nil {
		return nil, err
	}
	snapshot, err := f.server.Copy(ctx, f.own.Name, l.table, l.keys, rows.add)
	if err != nil {
		return nil, err
	}
	l.position = position{
		Name: f.own.Name, Table: l.table.String(), at: snapshot.Position, State: snapshot.State,
		Copy: max(l.position.Copy+1, snapshot.Time.UnixMicro()), Through: snapshot.Time.UTC(),
	}
	l.batch.addColumns(snapshot.Columns)
	if err := l.batch.commit(&rows.buffer, l.position, snapshot.Time); err != nil {
		return nil, err
	}
	f.mustCopy = false
	b := f.take("copy")
	b.Keys = snapshot.PrimaryKey
	return b, nil
}

// changes waits for a batch. It returns none at the end of a run that does not follow.
func (f *follower) changes(ctx context.Context) (*source.Batch, error) {
	for {
		if err := f.listen(ctx); err != nil {
			return nil, err
		}
		b, wait, err := f.poll()
		if err != nil {
			f.hub.detach(f.listener, func() {})
			f.listens = false
		}
		if b != nil || wait == 0 || err != nil {
			return b, err
		}
		select {
		case <-f.listener.news:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// listen joins the stream. It compares the table before that, and from time to time.
func (f *follower) listen(ctx context.Context) error {
	l := f.listener
	if f.listens && (!f.Follow || time.Since(f.compared) < compareEvery) {
		return nil
	}
	if !f.listens {
		if err := f.server.Check(ctx, f.own.Name, l.position.at); err != nil {
			return err
		}
	}
	c, err := f.comparison(ctx)
	if err != nil {
		return err
	}
	l.Lock()
	// The log has yet to show any truncate. What not even one would explain need not wait for that.
	err = f.server.Compare(l.table, l.position.State, c.state, true)
	if l.due == nil || !f.listens { // after a failover, the log may never come to an earlier end
		l.due = c
	}
	if !f.Follow {
		l.end = c.end
	}
	at := l.position.at
	l.Unlock()
	f.compared = time.Now()
	if f.Measured != nil {
		if r, err := f.server.Retention(ctx, f.own.Name, at); err == nil { // else the gauges stay as they were
			f.Measured(r.Behind, r.Held)
		}
	}
	if err != nil || f.listens {
		return err
	}
	err = f.hub.attach(l, f.Spec.Settings.Source)
	f.listens = err == nil
	return err
}

func (f *follower) comparison(ctx context.Context) (*comparison, error) {
	began := time.Now()
	start, err := f.server.End(ctx)
	if err != nil {
		return nil, err
	}
	table, err := f.server.Inspect(ctx, f.own.Name, f.listener.table, f.listener.keys)
	if err != nil {
		return nil, err
	}
	end, err := f.server.End(ctx)
	return &comparison{server: f.server, state: table.State, start: start, end: end, began: began}, err
}

// poll gives the batch if it is due, or else how long to wait for it. What came whole before a failure is still good.
func (f *follower) poll() (b *source.Batch, wait time.Duration, err error) {
	l := f.listener
	l.Lock()
	defer l.Unlock()
	if l.failure == nil {
		l.compare()
	}
	due := l.since.Add(f.Interval)
	if l.batch.rows == 0 {
		due = f.gave.Add(advanceEvery)
	}
	isLast := l.failure != nil || l.isAtEnd()
	switch isDue := isLast || l.isFull() || f.Follow && !time.Now().Before(due); {
	case isDue && l.batch.rows > 0:
		return f.take("log"), 0, nil
	case l.failure != nil:
		return nil, 0, l.failure
	case isDue && l.position.String() != f.given:
		return f.take("log"), 0, nil
	case isLast:
		return nil, 0, nil
	case isDue || !f.Follow:
		return nil, advanceEvery, nil
	}
	return nil, max(time.Until(due), 1), nil
}

// take makes a batch of what the listener has gathered.
func (f *follower) take(what string) *source.Batch {
	l, rows := f.listener, f.listener.batch
	l.batch, f.given, f.gave = &buffer{}, l.position.String(), time.Now()
	signal(l.room)
	name := what + " of " + f.Spec.Settings.Source.Table.String()
	b := &source.Batch{
		Name: name, ID: source.UniqueID(what), Content: fmt.Sprintf("%x", sha256.Sum256([]byte(f.given))),
		Position: f.given, OnlyPosition: rows.rows == 0, Columns: rows.columns,
	}
	types := record.Types{"": map[string]value.Type{}}
	for _, c := range rows.columns {
		types[""][c.Name] = c.Type
	}
	shapes := rows.shapes
	b.Add(format.Source{
		Name: name, Data: rows, Size: rows.size,
		Changes: func(src record.Source, each func(*record.Change) error) error {
			return readEntries(src, shapes, each)
		},
		Location: func(line int64) string { return fmt.Sprintf("%s, change %d", name, line) },
		Message:  func(int64) format.Message { return format.Message{Types: types} },
	}, func() { rows.cut(extent{}) })
	return b
}

func (f *follower) Committed(ctx context.Context, text string) {
	if p, err := parse(f.server, text); err == nil {
		f.Position, f.own.Position, f.own.Replaces = text, p.Log, 0
	}
	if time.Since(f.advanced) >= advanceEvery/2 {
		f.advance(ctx)
	}
}

// Close lets the server drop what the flow has taken. A flow that could not begin leaves nothing behind there.
func (f *follower) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	f.advance(ctx)
	f.hub.detach(f.listener, func() { f.release(ctx) })
	f.listener.batch.cut(extent{})
	if f.Position == "" && f.list != nil {
		err = leave(ctx, f.server, f.list)
	}
	if err != nil {
		f.Warn("warning: " + err.Error())
	}
	return errors.Join(err, f.server.Close())
}
