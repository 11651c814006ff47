// Package session is one command's use of a flow's database: its connection,
// the flow's lock, what is stored of the flow, and the running of compiled steps.
//
// Whatever is committed is whole batches, each with its ledger row. After any
// failure, even one of COMMIT itself, the ledger says what happened.
//
// session.go connects, home.go finds the state, state.go reads it, resolve.go compares the spec with that, and
// upgrade.go readies an earlier format. execute.go runs steps. tables.go and view.go find and clear the flow's own
// tables and views, source.go reaches a source table, and joins.go the flows that this one reads, or that read it.
package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Config is a flow's spec together with its database.
type Config struct {
	Spec    *spec.Spec
	Open    engine.Opener // also for the databases of sources and sinks
	Address string
	Options engine.Options
	// KeepsOldRules lets a command write to a flow whose history today's rules would change.
	KeepsOldRules bool
	// FollowsState lets a command use the flow's tables wherever they are, whatever state_schema says.
	FollowsState bool
}

// NewConfig does not connect. A URL without a password takes that of the environment.
func NewConfig(s *spec.Spec, open engine.Opener, address string, options engine.Options) (Config, error) {
	options, err := engine.WithEnvironment(options)
	return Config{Spec: s, Open: open, Address: address, Options: options}, err
}

// Notef tells the user something that is neither a result nor a failure.
func (c Config) Notef(format string, args ...any) {
	if c.Options.Note != nil {
		c.Options.Note(fmt.Sprintf(format, args...))
	}
}

// Access is what a command needs of the database.
type Access int

// The kinds of access.
const (
	Read             Access = iota // no lock, and an embedded database is opened for reading only
	DryRun                         // the flow's lock, but nothing is committed and no file is made
	Write                          // the flow's lock
	WriteWithoutLock               // writes, but under no lock or another than the flow's
)

// Session is an open database with the state of one flow.
type Session struct {
	Config
	Access Access
	Meta   schema.MetaTables
	DB     *engine.DB
	Conn   *engine.Conn // nil while it is disconnected
	State  State

	source        *engine.DB // see sourceDB
	wanted        flow.Home  // by the spec; Meta has the one in use
	defaultSchema string     // see TargetSchema
	isGuest       bool       // Conn belongs to another flow's session
}

// With runs f in a session whose state is loaded.
func (c Config) With(ctx context.Context, a Access, f func(*Session) error) (err error) {
	options := c.Options
	options.ReadOnly = a == Read
	options.InMemoryIfMissing = options.InMemoryIfMissing || a == DryRun || a == WriteWithoutLock
	s := &Session{Config: c, Access: a, wanted: c.Spec.Partial().Home}
	s.Meta = s.metaAt(flow.Home{})
	options.Home, options.Conceal = s.metaAt(s.wanted).Landmarks(), len(c.Spec.Secrets()) > 0
	s.DB, err = c.Open(c.Address, options)
	if err != nil {
		return err
	}
	defer s.CloseSource()
	defer func() { err = errors.Join(err, s.Disconnect(), s.DB.Close()) }()
	if err := s.checkWanted(); err != nil {
		return err
	}
	if err := s.Connect(ctx); err != nil {
		return err
	}
	return f(s)
}

func (s *Session) locks() bool { return s.Access == DryRun || s.Access == Write }

// Connect takes the lock that the session's access needs, and loads the state.
func (s *Session) Connect(ctx context.Context) (err error) {
	locks := s.locks()
	if locks {
		s.Conn, err = s.DB.ConnectAsWriter(ctx, s.Meta.WriterLock(), "the flow "+s.Spec.Target.String())
	} else {
		s.Conn, err = s.DB.Connect(ctx)
	}
	if err != nil {
		return err
	}
	if !locks {
		s.Conn.WorkBeside(s.Meta.WriterLock())
	}
	if err := s.Load(ctx); err != nil || !locks {
		return err
	}
	return s.readyForUpgrade(ctx)
}

// Disconnect rolls back what is not committed, and gives up the lock.
func (s *Session) Disconnect() error {
	conn := s.Conn
	s.Conn = nil
	if conn == nil {
		return nil
	}
	return conn.Close()
}

// Store is the flow's bookkeeping, on the present connection.
func (s *Session) Store() store.Store { return store.New(s.Conn, s.Meta) }

// Position reads a row of the positions table, which a flow of files may lack. It is "" if there is none.
func (s *Session) Position(ctx context.Context, name string) (string, error) {
	if !s.State.HasBatches() {
		return "", nil
	}
	if !s.State.hasPositions {
		if has, err := s.Store().Has(ctx, s.Meta.Positions); !has {
			return "", err
		}
		s.State.hasPositions = true
	}
	return s.Store().Position(ctx, name)
}

// EnsurePositions makes that table unless it exists.
func (s *Session) EnsurePositions(ctx context.Context) (err error) {
	if !s.State.hasPositions {
		err = s.Ensure(ctx, s.Meta.Positions)
		s.State.hasPositions = err == nil && s.State.HasBatches() // left-overs may yet be dropped
	}
	return err
}
