package capture

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
	"github.com/scd2c/scd2c/internal/state/store"
)

// share is a flow's place among those that read one log. A run that stores nothing has no list, and releases nothing.
//
// A flow is listed before its copy, and its entry moves only after its batch has committed. So whatever another flow
// reads in the list, and however late it acts on that, it releases nothing that this one needs.
type share struct {
	server dblog.Server
	list   source.Sharers
	own    store.Sharer
	hub    *hub
	warn   func(string)

	listed   string // the position in the list
	advanced time.Time
}

// entry is the flow's own, as an earlier run left it.
func (s *share) entry(ctx context.Context) (own store.Sharer, err error) {
	if s.list != nil {
		own, _, err = s.list.Read(ctx)
	}
	return own, err
}

// joining keeps the flows of one process from each making up a name.
var joining sync.Mutex

// join gives a flow that is to take a copy the name that the others of its server have.
func (s *share) join(ctx context.Context) error {
	if s.list == nil {
		s.hub = hubOf(s.own.Server, s.own.Name)
		return nil
	}
	joining.Lock()
	defer joining.Unlock()
	was, others, err := s.list.Read(ctx)
	if err != nil {
		return err
	}
	for _, other := range append(others, was) {
		if s.own.Position == "" && other.Server == s.own.Server {
			s.own.Name = other.Name
		}
	}
	if s.own.Name == "" {
		s.own.Name = "scd2c_" + strings.ToLower(rand.Text()[:12])
	}
	if s.server.KeepsLog() && was.Name != "" && !was.SharesLog(s.own) && !slices.ContainsFunc(others, was.SharesLog) {
		s.warn("warning: the source is another database than before; drop the slot " + was.Name + " in that one")
	}
	hasFormer := func(other store.Sharer) bool { return was.SharesLog(other) && other.Table == was.Table }
	if was.SharesLog(s.own) && !slices.ContainsFunc(append(others, s.own), hasFormer) {
		if err := s.server.Leave(ctx, was.Name, was.Table); err != nil {
			return err
		}
	}
	s.hub, s.listed = hubOf(s.own.Server, s.own.Name), s.own.Position
	if was == s.own {
		return nil
	}
	return s.list.Write(ctx, s.own)
}

// advance enters how far the flow has committed, and works out how far all have. A failure only delays that.
func (s *share) advance(ctx context.Context) {
	if s.list == nil || s.listed == s.own.Position {
		return
	}
	s.advanced = time.Now()
	slowest, err := s.slowest(ctx)
	if err != nil && ctx.Err() == nil {
		s.warn(fmt.Sprintf("warning: the source keeps its log for now: %v", err))
	} else if err == nil {
		s.listed = s.own.Position
		s.hub.released.Store(&slowest)
	}
}

// slowest is nil while a flow has yet to finish its copy.
func (s *share) slowest(ctx context.Context) (slowest dblog.Position, err error) {
	if err := s.list.Write(ctx, s.own); err != nil {
		return nil, err
	}
	_, others, err := s.list.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range append(others, s.own) {
		if !s.own.SharesLog(other) {
			continue
		} else if other.Position == "" {
			return nil, nil
		}
		at, err := s.server.Parse(other.Position)
		if err != nil {
			return nil, err
		} else if slowest != nil {
			at = at.Earliest(slowest)
		}
		slowest = at
	}
	return slowest, nil
}

// release is for when no stream runs that would tell the server.
func (s *share) release(ctx context.Context) {
	if upTo := s.hub.released.Load(); upTo != nil && *upTo != nil {
		_ = s.server.Release(ctx, s.own.Name, *upTo) // the next run tells it too
	}
}

// Leave takes a flow off the list. With the last flow of a log goes all that the server kept for them.
func Leave(ctx context.Context, from flow.Source, list source.Sharers) error {
	server, err := Server(from)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }() // nothing is pending in it
	return leave(ctx, server, list)
}

func leave(ctx context.Context, server dblog.Server, list source.Sharers) error {
	joining.Lock()
	defer joining.Unlock()
	own, others, err := list.Read(ctx)
	if err != nil || own.Name == "" {
		return err
	}
	if id, err := server.ID(ctx); err == nil && id != own.Server && server.KeepsLog() {
		return diag.Spec.Errorf("the slot %s is in another database than the spec names now", own.Name).
			WithHint("name that one, and reset again; if it is gone, delete the flow's row from __scd2c_captures")
	}
	sharesTable := func(other store.Sharer) bool { return own.SharesLog(other) && other.Table == own.Table }
	if !slices.ContainsFunc(others, own.SharesLog) {
		err = server.Leave(ctx, own.Name, flow.TableName{})
	} else if !slices.ContainsFunc(others, sharesTable) {
		err = server.Leave(ctx, own.Name, own.Table)
	}
	if err != nil {
		return diag.Connection.Errorf("the source still keeps its log for %s: %w", own.Name, err).
			OrHint("scd2c reset with --yes tries again")
	}
	return list.Write(ctx, store.Sharer{})
}
