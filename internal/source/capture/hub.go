package capture

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// hubs are those of the process, by the server's id and the name of its log. A slot takes one reader at a time.
var hubs sync.Map

// hub runs a stream while it has listeners. The stream starts again for each new one, from where the slowest is.
type hub struct {
	name     string
	released atomic.Pointer[dblog.Position]

	sync.Mutex
	listeners []*listener
	stop      func() // ends the stream, and waits for that
}

func hubOf(serverID, name string) *hub {
	h, _ := hubs.LoadOrStore([2]string{serverID, name}, &hub{name: name, stop: func() {}})
	return h.(*hub)
}

// attach has the listener hear all after its position, until detach or a failure.
func (h *hub) attach(l *listener, from flow.Source) error {
	server, err := Server(from) // the stream may outlive the flow that started it
	if err != nil {
		return err
	}
	h.Lock()
	defer h.Unlock()
	h.stop()
	l.Lock()
	l.attached, l.failure = true, nil
	start := l.position.at
	l.Unlock()
	h.listeners = append(h.listeners, l)

	ctx, cancel := context.WithCancel(context.Background())
	s, ended := &stream{ctx: ctx, hub: h}, make(chan struct{})
	tables := []flow.TableName{l.table}
	for _, other := range h.listeners {
		other.hearing(func() {
			other.open.clear()
			s.listeners, start = append(s.listeners, other), start.Earliest(other.position.at)
			if !slices.Contains(tables, other.table) {
				tables = append(tables, other.table)
			}
		})
	}
	h.stop = func() { cancel(); <-ended }
	go func() {
		defer close(ended)
		err := server.Stream(ctx, h.name, start, tables, s)
		_ = server.Close() // it was only read
		if ctx.Err() == nil {
			s.each(func(l *listener) { l.failure = cmp.Or(err, context.Canceled); signal(l.news) })
		}
	}()
	return nil
}

// detach runs idle if the listener was the last, before another can start a stream.
func (h *hub) detach(l *listener, idle func()) {
	l.Lock()
	l.attached = false
	l.open.clear()
	l.Unlock()
	signal(l.room)
	h.Lock()
	defer h.Unlock()
	h.listeners = slices.DeleteFunc(h.listeners, func(other *listener) bool { return other == l })
	if len(h.listeners) == 0 {
		h.stop()
		idle()
	}
}

// stream is a dblog.Listener for several flows. The fault of one is not that of the others.
type stream struct {
	ctx       context.Context
	hub       *hub
	listeners []*listener
}

func (s *stream) each(f func(*listener)) {
	for _, l := range s.listeners {
		l.hearing(func() { f(l) })
	}
}

func (s *stream) of(table flow.TableName, f func(*listener)) {
	for _, l := range s.listeners {
		if l.table == table {
			l.hearing(func() { f(l) })
		}
	}
}

func (s *stream) Change(c *dblog.Change) error {
	s.of(c.Table, func(l *listener) { l.change(c) })
	return nil
}

func (s *stream) Refuse(table flow.TableName, why error) {
	s.of(table, func(l *listener) { l.refuse(why) })
}

func (s *stream) Savepoint(name string) { s.each(func(l *listener) { l.savepoint(name) }) }

func (s *stream) RollbackTo(name string) error {
	s.each(func(l *listener) { l.rollbackTo(name) })
	return nil
}

func (s *stream) Commit(c dblog.Commit) error {
	s.each(func(l *listener) { l.commit(c) })
	for _, l := range s.listeners {
		if err := l.awaitRoom(s.ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) Released() dblog.Position {
	if p := s.hub.released.Load(); p != nil {
		return *p
	}
	return nil
}
