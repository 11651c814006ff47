package engine

import (
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// The failures that callers tell apart.
var (
	ErrBusy        = errors.New("another process is writing")
	ErrFileLocked  = errors.New("is locked by another process")
	ErrNoFile      = errors.New("there is no DuckDB file")
	ErrUnreachable = errors.New("cannot reach")
	ErrTransient   = errors.New("may pass")
	ErrNoMemory    = errors.New("a work table does not fit in memory, or may not go there")
	ErrConflict    = errors.New("another statement changed the same rows, so this one changed none")
	ErrDuplicate   = errors.New("a row has the same key")
)

// Mark makes errors.Is find kind in err, without a change to its text.
func Mark(err, kind error) error { return marked{err, kind} }

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Transient reports whether trying the whole transaction again, on a new connection, may cure err.
func Transient(err error) bool {
	_, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork || slices.ContainsFunc([]error{ErrTransient, ErrUnreachable, driver.ErrBadConn, sql.ErrConnDone},
		func(kind error) bool { return errors.Is(err, kind) })
}

// WithHint adds the next step to an error that has none.
func WithHint(err error, hint string) error {
	if hint == "" || strings.Contains(err.Error(), "\nhint: ") {
		return err
	}
	return diag.Connection.Errorf("%w", err).WithHint("%s", hint)
}

// ReadOnly is the error for a server that refuses writes, as the old one does after a failover.
// It closes the pool's idle connections, so that the next try can reach the new server.
func ReadOnly(err error, pool *sql.DB) error {
	pool.SetMaxIdleConns(0)
	pool.SetMaxIdleConns(IdleConnections)
	const hint = "the server is read-only; unless a failover is under way, use the address of the primary"
	return Mark(WithHint(err, hint), ErrTransient)
}

// Unreachable is the error for a server that does not answer.
func Unreachable(name string, err error) error {
	return diag.Connection.Errorf("%w the server %s: %w", ErrUnreachable, name, err).
		WithHint("check that it is running, and the host and the port")
}

// IsCertificateError reports whether the server's TLS certificate was refused.
func IsCertificateError(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}
