package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// Server errors after which the whole transaction is worth another try.
var transientCodes = []string{
	"40001", "40P01", "55P03", // a conflict, a deadlock or a lock timeout
	"53300", "57P01", "57P02", "57P03", "57P05", "25P03", "08006", // the server is full or stops, or ended the session
}

const (
	dataClass       = "22" // its messages can quote a row
	denied          = "42501"
	uniqueViolation = "23505"
	readOnly        = "25006"
)

var hints = map[string]string{
	"28000": "check the user, and the server's pg_hba.conf, which may ask for TLS or a certificate; " +
		"see docs/postgres.md",
	"28P01": "check the user and the password, which comes from the URL, its password_file, " +
		"for --db from SCD2C_DB_PASSWORD, or else from PGPASSWORD or ~/.pgpass",
	"2BP01": "drop the view that reads the table, and make it again afterwards",
	"3D000": "create the database first, with CREATE DATABASE",
	"3F000": "the account may use no schema of its search_path; docs/postgres.md lists the privileges that it needs",
	"42701": "PostgreSQL keeps the names xmin, xmax, cmin, cmax, ctid and tableoid for itself; choose another",
	"42703": "PostgreSQL tells capitals from small letters in a name, and makes a name small unless it was quoted",
	"42704": "LOWER and UPPER need a server that is built with ICU",
	"54000": "an index entry holds about 2,700 bytes, and a row about 8,000 bytes of short values; " +
		"use a shorter key, or store fewer columns",
	"57014": "if the server's statement_timeout ended it, raise that for this account, or lower --transaction-rows",
}

func (s *server) Explain(err error) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case answered && slices.Contains(transientCodes, answer.Code):
		return diag.Connection.Errorf("%w", err).WithRetry()
	case answered && answer.Code == readOnly:
		return s.ReadOnly(err)
	case answered && answer.Routine == "check_enable_rls": // its code is that of any missing privilege
		return engine.Explained(err, "a policy may hide rows from this account, and they would count as absent; "+
			"use an account that bypasses it, or for a source table whose visible rows are all that you want, "+
			"set source.row_security: true")
	case answered && answer.Code == denied:
		return engine.Denied(err, "docs/postgres.md lists those it needs")
	case answered && answer.Code == uniqueViolation:
		return engine.Duplicate(err, answer.Message)
	case answered && strings.HasPrefix(answer.Code, dataClass):
		return engine.Quoting(diag.Data, err, answer.Message)
	case answered:
		return engine.Explained(err, hints[answer.Code])
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, pgconn.ErrConnClosed), errors.Is(err, driver.ErrBadConn):
		return engine.Lost(err)
	}
	return err
}

// cannotConnect explains a failure to connect. With sslmode=prefer, err holds that of each attempt.
func (s *server) cannotConnect(err error) error {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case answered:
		return s.Refuses(s.Explain(answer))
	case isNetwork:
		return s.Unreachable(network)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return s.Unreachable(err)
	}
	return s.Refuses(err).OrHint("check sslmode, that sslrootcert names the server's authority, " +
		"and that the host is the one in its certificate; see docs/postgres.md")
}
