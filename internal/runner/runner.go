// Package runner carries out the commands on a database.
//
// A spec and a database go in. It decides which steps of package lower to run
// and in what transaction, and it moves bytes: from sources into the input
// table, and from the change log to sinks. It builds no SQL and compares no rows.
//
// Whatever is committed is whole batches, each with its ledger row. After any
// failure, even one of COMMIT itself, the ledger says what happened.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/spec"
)

// DefaultWait is how long a command waits for another process, unless told otherwise.
const DefaultWait = 10 * time.Second

// Runner is a flow's spec together with its database.
type Runner struct {
	spec    *spec.Spec
	address string
	options engine.Options
	books   lower.Books
}

// New returns a runner. It does not connect. A URL without a password takes that of the environment.
func New(s *spec.Spec, address string, options engine.Options) (*Runner, error) {
	options, err := WithEnvironment(options)
	if options.Note == nil {
		options.Note = func(string) {}
	}
	return &Runner{spec: s, address: address, options: options, books: lower.NewBooks(s.Target)}, err
}

// WithEnvironment adds the password from SCD2C_DB_PASSWORD or SCD2C_DB_PASSWORD_FILE.
func WithEnvironment(options engine.Options) (_ engine.Options, err error) {
	options.Password = os.Getenv("SCD2C_DB_PASSWORD")
	if file := os.Getenv("SCD2C_DB_PASSWORD_FILE"); file != "" && options.Password == "" {
		options.Password, err = engine.ReadPassword(file)
	}
	return options, err
}

func (r *Runner) notef(format string, args ...any) { r.options.Note(fmt.Sprintf(format, args...)) }

// access is what a command needs of the database.
type access int

const (
	reading access = iota // no lock, and a DuckDB file is opened for reading only
	trying                // the lock, but nothing is committed and no file is made
	writing               // the lock
	sharing               // writes, but under no lock or another than the flow's
)

// session is one command's use of the database.
type session struct {
	*Runner
	access access
	db     *engine.DB
	conn   *engine.Conn
	state
}

// within runs f in a session whose state is loaded.
func (r *Runner) within(ctx context.Context, a access, f func(*session) error) (err error) {
	options := r.options
	options.ReadOnly, options.InMemoryIfMissing = a == reading, options.InMemoryIfMissing || a == trying || a == sharing
	s := &session{Runner: r, access: a}
	if s.db, err = engine.Open(r.address, options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.disconnect(), s.db.Close()) }()
	if err := s.connect(ctx); err != nil {
		return err
	}
	return f(s)
}

func (s *session) connect(ctx context.Context) (err error) {
	if s.access == trying || s.access == writing {
		s.conn, err = s.db.ConnectAsWriter(ctx, s.books.LockOf(""), "the flow "+s.spec.Target.String())
	} else {
		s.conn, err = s.db.Connect(ctx)
	}
	if err != nil {
		return err
	}
	return s.load(ctx)
}

func (s *session) disconnect() error {
	conn := s.conn
	if s.conn = nil; conn == nil {
		return nil
	}
	return conn.Close()
}

// storedFlow is the stored meaning with the spec's settings.
func (s *session) storedFlow() *flow.Flow { return s.withSettings(*s.meaning) }

func (r *Runner) withSettings(m flow.Meaning) *flow.Flow {
	return &flow.Flow{Meaning: m, Settings: r.spec.Settings}
}

// ErrNoFlow says that no batch of the flow has been applied to the database.
var ErrNoFlow = errors.New("has no batch")

// live returns the steps of the stored flow, for a command that does not apply the spec.
func (s *session) live() (*lower.Flow, error) {
	switch {
	case s.migration != nil:
		return nil, errUnfinished
	case !s.born():
		return nil, fmt.Errorf("the flow %s %w in %s yet\nhint: scd2c run applies the first; --db or SCD2C_DB names another database", s.spec.Target, ErrNoFlow, s.db.Name())
	}
	return lower.New(s.storedFlow(), lower.Options{}), nil
}
