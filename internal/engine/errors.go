package engine

import (
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The failures that callers tell apart.
var (
	ErrBusy        = errors.New("another process is writing")
	ErrFileLocked  = errors.New("is locked by another process")
	ErrNoFile      = errors.New("there is no DuckDB file")
	ErrUnreachable = errors.New("cannot reach")
)

// Server errors after which the whole transaction is worth another try.
var transientCodes = []uint16{
	1020, 1205, 1213, 3572, // a conflict, a lock timeout or a deadlock
	1040, 1053, 1317, 1927, 4031, // the server is full or going down, or ended the session or statement
	8002, 8005, 8022, 8027, 8028, 9001, 9002, 9003, 9004, 9005, 9007, // TiDB's conflicts and cluster trouble
}

const duplicateKey = 1062

// Transient reports whether trying the whole transaction again, on a new connection, may cure err.
func Transient(err error) bool {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains(transientCodes, server.Number)
	}
	if _, ok := errors.AsType[*net.OpError](err); ok {
		return true
	}
	return slices.ContainsFunc([]error{ErrUnreachable, mysql.ErrInvalidConn, driver.ErrBadConn, sql.ErrConnDone}, func(target error) bool { return errors.Is(err, target) })
}

// Duplicate reports whether a write met a row with the same key.
func Duplicate(err error) bool {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && server.Number == duplicateKey
}

var hints = map[uint16]string{
	1044: "the account lacks a privilege; docs/connections.md lists those it needs",
	1045: "check the user and the password, which may come from SCD2C_DB_PASSWORD or SCD2C_DB_PASSWORD_FILE",
	1049: "create the database first, with CREATE DATABASE",
	1118: "an InnoDB row holds about 8,000 bytes of short values; store fewer columns",
	1227: "the account lacks a privilege; a flow of very many text columns needs SESSION_VARIABLES_ADMIN",
	1142: "the account lacks a privilege; docs/connections.md lists those it needs",
	1143: "the account lacks a privilege; docs/connections.md lists those it needs",
	1153: "raise the server's max_allowed_packet above the size of the largest row",
	1273: "scd2c needs MySQL 8.0.17, MariaDB 10.6 or TiDB 7.5, or later",
	3159: "the server requires TLS; docs/connections.md has the URL's tls parameters",
	8004: "lower --transaction-rows",
	8025: "a row is larger than TiDB's limit, 6 MiB by default; raise txn-entry-size-limit, or store fewer columns",
	8175: "lower --transaction-rows, or raise tidb_mem_quota_query",
	8200: "TiDB cannot make this change to a table; docs/tidb.md says which types it can widen",
	8229: "the transaction took longer than TiDB allows; lower --transaction-rows",
}

// explain adds the next step to the server errors that have a usual one.
func explain(err error) error {
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok && hints[server.Number] != "" && !strings.Contains(err.Error(), "\nhint: ") {
		return fmt.Errorf("%w\nhint: %s", err, hints[server.Number])
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w\nhint: name the server's authority in tls_ca, and its host as the certificate does; see docs/connections.md", err)
	}
	if errors.Is(err, mysql.ErrNoTLS) {
		return fmt.Errorf("%w\nhint: turn TLS on at the server, or set tls=false in the URL; see docs/connections.md", err)
	}
	if errors.Is(err, mysql.ErrCleartextPassword) || errors.Is(err, mysql.ErrOldPassword) { // the driver's text names a parameter that our URLs lack
		return errors.New("the account needs its password sent in clear text or weakly hashed, which scd2c does not do\nhint: use an account with caching_sha2_password or mysql_native_password")
	}
	if errors.Is(err, mysql.ErrPktTooLarge) {
		return fmt.Errorf("%w\nhint: %s", err, hints[1153])
	}
	if errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) {
		return fmt.Errorf("the connection to the server was lost: %w", err)
	}
	return err
}

func unreachable(err error) bool {
	_, isNetwork := errors.AsType[net.Error](err)
	return isNetwork || errors.Is(err, io.EOF) || errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
}
