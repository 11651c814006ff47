package engine

import (
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

// The failures that a caller must tell from others of their kind. Each is a phrase of its error's message.
var (
	ErrBusy       = errors.New("another process is writing")
	ErrFileLocked = errors.New("is locked by another process")
	ErrNoFile     = errors.New("there is no")
	ErrNoMemory   = errors.New("a table is full, or the server's settings forbid a statement") // see Room
	ErrConflict   = errors.New("another statement changed the same rows, so this one changed none")
)

// ErrDenied marks the error of a statement that the account may not run.
var ErrDenied = errors.New("denied")

// marked is an error that also counts as another, whose text it does not have.
type marked struct {
	error
	mark error
}

func (m marked) Unwrap() error        { return m.error }
func (m marked) Is(target error) bool { return errors.Is(m.mark, target) }

// explain gives the error of a statement its kind, and says whether a retry can help.
func (db *DB) explain(err error) error {
	err = db.driver.Explain(err)
	_, isNetwork := errors.AsType[*net.OpError](err)
	if isNetwork || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) {
		return diag.Connection.Errorf("%w", err).WithRetry()
	}
	return err
}

// explainDuplicate blames a second writer for a key that is taken in one of scd2c's own tables, or in the catalog
// while something is made. A work table has no second writer, and a table for users may have a key of theirs.
func explainDuplicate(s ir.Statement, err error) error {
	if _, is := errors.AsType[duplicate](err); !is {
		return err
	}
	_, isTable := s.(ir.Create)
	_, isSchema := s.(ir.CreateSchema)
	_, written := s.Access()
	if contested := isTable || isSchema || written != nil && !written.Work && isOwn(written); !contested {
		return err
	}
	failure := diag.From(err).WithRetry()
	failure.Kind = diag.Lock
	return failure
}

func isOwn(t *ir.Table) bool { return strings.Contains(t.Name, flow.ReservedPrefix) }

// The rest of this file is for drivers.

// Explained is a failure of the server with its next step, which may be empty.
func Explained(err error, hint string) *diag.Error {
	return diag.Connection.Errorf("%w", err).OrHint("%s", hint)
}

// Denied is the error for a statement that the account may not run. Which says what it needs.
func Denied(err error, which string) *diag.Error {
	return Explained(marked{err, ErrDenied}, "the account lacks a privilege; "+which)
}

// NoSchema is the error for a statement that names a schema which is not there.
func NoSchema(err error) error {
	return Explained(marked{err, staged.ErrNoSchema}, "create the schema first, with CREATE SCHEMA")
}

// Quoting is an error about a row, which ends in the engine's message. Engines do not mark the values in a message,
// so all of it counts as one, from the first word that has a quote or a digit, or follows a colon.
func Quoting(kind diag.Kind, err error, message string) *diag.Error {
	start := len(message)
	if at := strings.IndexAny(message, "\"'`0123456789"); at >= 0 {
		start = strings.LastIndexByte(message[:at], ' ') + 1
	}
	if at := strings.Index(message, ": "); at >= 0 {
		start = min(start, at+len(": "))
	}
	failure := kind.Errorf("%w", err)
	if start < len(message) {
		failure.Values = append(failure.Values, diag.Value(message[start:]))
	}
	return failure
}

// Duplicate is Quoting for a row whose key is taken.
func Duplicate(err error, message string) error { return Quoting(diag.Data, duplicate{err}, message) }

type duplicate struct{ error }

func (d duplicate) Unwrap() error { return d.error }

// Lost is the error for a connection that broke.
func Lost(err error) error {
	return diag.Connection.Errorf("the connection to the server was lost: %w", err).WithRetry()
}

// ReadOnly is the error for a server that refuses writes, as the old one does after a failover.
// It closes the pool's idle connections, so that the next try can reach the new server.
func (s Server) ReadOnly(err error) error {
	s.Pool.SetMaxIdleConns(0)
	s.Pool.SetMaxIdleConns(idleConnections)
	const hint = "the server is read-only; unless a failover is under way, use the address of the primary"
	return Explained(readOnly{err}, hint).WithRetry()
}

type readOnly struct{ error }

func (r readOnly) Unwrap() error { return r.error }

// Unreachable is the error for a server that does not answer.
func (s Server) Unreachable(err error) error {
	return diag.Connection.Errorf("cannot reach the server %s: %w", s.name, err).
		WithHint("check that it is running, and the host and the port").WithRetry()
}

// Refuses is the error for a server that answers, and gives no session.
func (s Server) Refuses(err error) *diag.Error {
	return diag.Connection.Errorf("cannot connect to %s: %w", s.name, err)
}

// IsCertificateError reports whether the server's TLS certificate was refused.
func IsCertificateError(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}
