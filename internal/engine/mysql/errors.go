package mysql

import (
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// Server errors after which the whole transaction is worth another try.
var transientCodes = []uint16{
	1020, 1205, 1213, 3572, // a conflict, a lock timeout or a deadlock
	1040, 1053, 1317, 1927, 4031, // the server is full or going down, or ended the session or statement
	8002, 8005, 8022, 8027, 8028, 9001, 9002, 9003, 9004, 9005, 9007, // TiDB's conflicts and cluster trouble
}

// A table is full, or the server does not allow the MEMORY engine, or not in a transaction.
var memoryCodes = []uint16{1114, 1286, 1290, 1785, 3161}

// The errors whose messages can quote a row: a value is out of range, too long, or not of its type.
var dataCodes = []uint16{1264, 1292, 1300, 1366, 1367, 1406, 1411, 1690, 1916, 1918}

const (
	duplicateKey  = 1062
	settingDenied = 1227
)

// The account may not use a database, a table or a column.
var deniedCodes = []uint16{1044, 1142, 1143}

var hints = map[uint16]string{
	1045: "check the user and the password, which comes from the URL, its password_file, " +
		"or for --db from SCD2C_DB_PASSWORD",
	1049: "create the database first, with CREATE DATABASE",
	1118: "an InnoDB row holds about 8,000 bytes of short values; store fewer columns",
	1153: "raise the server's max_allowed_packet above the size of the largest row",
	1273: "scd2c needs MySQL 8.0.17, MariaDB 10.6 or TiDB 7.5, or later",
	1665: "scd2c reads at READ COMMITTED, which a log of statements cannot record; " +
		"set the server's binlog_format to ROW or MIXED",
	3159: "the server requires TLS; docs/connections.md has the URL's tls parameters",
	8004: "lower --transaction-rows",
	8025: "a row is larger than TiDB's limit, 6 MiB by default; raise txn-entry-size-limit, or store fewer columns",
	8175: "lower --transaction-rows, or raise tidb_mem_quota_query",
	8200: "TiDB cannot make this change to a table; docs/tidb.md says which types it can widen",
	8229: "the transaction took longer than TiDB allows; lower --transaction-rows",
}

func (s *server) Explain(err error) error {
	answer, answered := errors.AsType[*mysql.MySQLError](err)
	switch {
	case answered && slices.Contains(transientCodes, answer.Number):
		return diag.Connection.Errorf("%w", err).WithRetry()
	case answered && isReadOnly(answer):
		return s.ReadOnly(err)
	case answered && slices.Contains(memoryCodes, answer.Number):
		return diag.Connection.Errorf("%w: %w", engine.ErrNoMemory, err)
	case answered && answer.Number == duplicateKey:
		return engine.Duplicate(err, answer.Message)
	case answered && slices.Contains(dataCodes, answer.Number):
		return engine.Quoting(diag.Data, err, answer.Message)
	case answered && slices.Contains(deniedCodes, answer.Number):
		return engine.Denied(err, "docs/connections.md lists those it needs")
	case answered && answer.Number == settingDenied:
		return engine.Denied(err, "a flow of very many text columns needs SESSION_VARIABLES_ADMIN")
	case answered:
		return engine.Explained(err, hints[answer.Number])
	case engine.IsCertificateError(err):
		return engine.Explained(err,
			"name the server's authority in tls_ca, and its host as the certificate does; see docs/connections.md")
	case errors.Is(err, mysql.ErrNoTLS):
		return engine.Explained(err, "turn TLS on at the server, or set tls=false in the URL; see docs/connections.md")
	case errors.Is(err, mysql.ErrCleartextPassword), errors.Is(err, mysql.ErrOldPassword):
		// The driver's own text names a parameter that our URLs lack.
		err = errors.New("the account needs its password sent in clear text or weakly hashed, which scd2c does not do")
		return engine.Explained(err, "use an account with caching_sha2_password or mysql_native_password")
	case errors.Is(err, mysql.ErrPktTooLarge):
		return engine.Explained(err, hints[1153])
	case isBroken(err):
		return engine.Lost(err)
	}
	return err
}

// isReadOnly looks at the message too, since 1290 stands for any option that forbids a statement.
func isReadOnly(answer *mysql.MySQLError) bool {
	byOption := answer.Number == 1290 && strings.Contains(strings.ReplaceAll(answer.Message, "_", "-"), "read-only")
	return byOption || answer.Number == 1792 || answer.Number == 1836
}

func isBroken(err error) bool {
	return errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
}

// cannotConnect explains a failure to connect.
func (s *server) cannotConnect(err error) error {
	if _, isNetwork := errors.AsType[net.Error](err); isNetwork || errors.Is(err, io.EOF) || isBroken(err) {
		return s.Unreachable(err)
	}
	return s.Refuses(s.Explain(err))
}
