package spark

import (
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// The errors after which the whole batch is worth another try: the session was lost, or another writer came first.
var transientClasses = []string{
	"INVALID_HANDLE", "INVALID_CURSOR", "TABLE_OR_VIEW_ALREADY_EXISTS", "SCHEMA_ALREADY_EXISTS",
	"DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION",
}

const (
	needsDelta = "the server needs Delta Lake: its jars, spark.sql.extensions and its catalog; see docs/spark.md"
	// conflict is the SQLSTATE of a commit that Delta has refused.
	conflict = "2D521"
	denied   = "42501"
)

var hints = map[string]string{
	"INVALID_SCHEMA_OR_RELATION_NAME": "on Spark, name a table or a schema with only ASCII letters, digits and _",
	"DATA_SOURCE_NOT_FOUND":           needsDelta,

	"DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION": "if this lasts, the folder has the files of a table that is gone; " +
		"move it away",
	"DELTA_CONFIGURE_SPARK_SESSION_WITH_EXTENSION_AND_CATALOG": needsDelta,
}

// answer is an error of Spark's own.
type answer struct{ class, state, message, exceptions string }

// refusesAccess matches the exceptions by which Hadoop's and Java's file systems do so.
var refusesAccess = regexp.MustCompile(`\.Access(Control|Denied)Exception\b`).MatchString

func (a answer) Error() string { return a.message }

// afterMessage is the statement, the plan or the stack, which may hold any of a flow's values.
var afterMessage = regexp.MustCompile(`(?s)\s*(SQLSTATE: |\n).*`)

func answerIn(err error) (a answer, found bool) {
	failure, failed := errors.AsType[*connect.Error](err)
	if !failed {
		return a, false
	}
	for _, detail := range failure.Details() {
		if detail.Type() != "google.rpc.ErrorInfo" {
			continue
		}
		metadata := map[string]string{}
		for entry := range message(detail.Bytes()).all(3) {
			metadata[string(entry.get(1))] = string(entry.get(2))
		}
		class, _, _ := strings.Cut(metadata["errorClass"], ".")
		text := afterMessage.ReplaceAllString(strings.TrimSpace(failure.Message()), "")
		return answer{class, metadata["sqlState"], text, metadata["classes"]}, true
	}
	return a, false
}

func (c *cluster) Explain(err error) error {
	if a, answered := answerIn(err); answered {
		return a.explain()
	}
	failure, failed := errors.AsType[*connect.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case !failed:
		return err
	case engine.IsCertificateError(err), strings.Contains(failure.Message(), "tls: "):
		return c.Refuses(failure.Unwrap()).
			WithHint("check the port and use_ssl, and that tls_ca names the server's authority")
	case isNetwork && network.Op == "dial":
		return c.Unreachable(network)
	}
	switch code := failure.Code(); code {
	case connect.CodeUnauthenticated, connect.CodePermissionDenied:
		return c.Refuses(errors.New(code.String())).WithHint("check the token, in the URL or in %s", tokenVariable)
	case connect.CodeUnimplemented:
		return c.Refuses(errors.New("it does not speak Spark Connect")).WithHint("check the host and the port")
	}
	if connect.IsWireError(err) && failure.Code() != connect.CodeUnavailable {
		return diag.Connection.Errorf("%s fails a call: %s", c.Name(), c.withoutLogin(failure.Error()))
	}
	return diag.From(engine.Lost(errors.New(c.withoutLogin(failure.Error())))).
		WithHint("if this lasts, check that the port is Spark Connect's, and use_ssl")
}

func (a answer) explain() error {
	switch {
	case a.state == conflict:
		return diag.Connection.Errorf("%w: %w", engine.ErrConflict, a).WithRetry()
	case a.state == denied, refusesAccess(a.exceptions), refusesAccess(a.message):
		return engine.Denied(a, "it must read the source, and create, write and drop tables in the flow's schemas")
	case a.class == "SCHEMA_NOT_FOUND":
		return engine.NoSchema(a)
	case slices.Contains(transientClasses, a.class):
		return engine.Explained(a, hints[a.class]).WithRetry()
	case strings.HasPrefix(a.state, "22"), a.class == "USER_RAISED_EXCEPTION": // these can quote a row
		return engine.Quoting(diag.Data, a, a.message)
	}
	return engine.Explained(a, hints[a.class])
}
