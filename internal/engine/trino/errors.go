package trino

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	client "github.com/trinodb/trino-go-client/trino"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// The errors after which the whole batch is worth another try: a node or the cluster was lost, or another writer came first.
var transientNames = []string{
	"SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE", "REMOTE_TASK_ERROR", "REMOTE_TASK_MISMATCH", "REMOTE_HOST_GONE",
	"PAGE_TRANSPORT_ERROR", "PAGE_TRANSPORT_TIMEOUT", "TOO_MANY_REQUESTS_FAILED", "QUERY_QUEUE_FULL", "ABANDONED_QUERY",
	"ALREADY_EXISTS", "TABLE_ALREADY_EXISTS", "TRANSACTION_CONFLICT",
}

const needsMemory = "the batch does not fit in the cluster's memory; split it with --transaction-rows, or turn on spilling"

var hints = map[string]string{
	"CATALOG_NOT_FOUND":            "check the catalog's name; SHOW CATALOGS lists them",
	"SCHEMA_NOT_FOUND":             "create the schema first, with CREATE SCHEMA",
	"PERMISSION_DENIED":            "the account lacks a privilege; docs/trino.md lists those it needs",
	"QUERY_TEXT_TOO_LARGE":         "a row of a file must fit in one statement; raise query.max-length on the coordinator, or read the rows from a table",
	"EXCEEDED_LOCAL_MEMORY_LIMIT":  needsMemory,
	"EXCEEDED_GLOBAL_MEMORY_LIMIT": needsMemory,
	"INVALID_SESSION_PROPERTY":     "the catalog in the URL must be one of the Iceberg connector",
}

func (c *cluster) Explain(err error) error {
	if refusal, refused := errors.AsType[*client.ErrTrino](err); refused {
		return explainRefusal(refusal)
	}
	failure, failed := errors.AsType[*client.ErrQueryFailed](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case engine.IsCertificateError(err), errors.Is(err, http.ErrSchemeMismatch):
		return diag.Connection.Errorf("cannot connect to %s: %w", c.name, innermost(err)).
			WithHint("a password or a token needs TLS; check the port, and that tls_ca names the server's authority")
	case isNetwork && network.Op == "dial":
		return engine.Unreachable(c.name, network)
	case !failed:
		return err
	case failure.StatusCode == http.StatusUnauthorized, failure.StatusCode == http.StatusForbidden:
		// The body is left out, since a gateway may quote the request's headers in it.
		return diag.Connection.Errorf("%s refuses the login (%s)", c.name, http.StatusText(failure.StatusCode)).
			WithHint("check the user, and the password or the token")
	case failure.StatusCode == http.StatusTooManyRequests:
		return engine.Mark(diag.Connection.Errorf("%s has too many requests", c.name).
			WithHint("run the command again later"),
			engine.ErrTransient)
	case failure.StatusCode >= http.StatusInternalServerError, failure.StatusCode == http.StatusGone, isNetwork, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return engine.Mark(fmt.Errorf("the connection to the server was lost: %w", err), engine.ErrTransient)
	}
	return innermost(err)
}

func explainRefusal(refusal *client.ErrTrino) error {
	err := fmt.Errorf("%s: %s", refusal.ErrorName, refusal.Message)
	switch {
	case strings.HasPrefix(refusal.Message, "Session property catalog does not exist"):
		return engine.WithHint(errors.New("the cluster has no such catalog as the URL names"), hints["CATALOG_NOT_FOUND"])
	case refusal.ErrorName == "NOT_FOUND" && strings.HasPrefix(refusal.Message, "Schema "):
		return engine.WithHint(err, hints["SCHEMA_NOT_FOUND"])
	case isConflict(&refusal.FailureInfo):
		return engine.Mark(engine.Mark(err, engine.ErrConflict), engine.ErrTransient)
	case slices.Contains(transientNames, refusal.ErrorName), refusal.ErrorName == "ICEBERG_COMMIT_ERROR":
		return engine.Mark(err, engine.ErrTransient)
	}
	return engine.WithHint(err, hints[refusal.ErrorName])
}

// isConflict tells a commit that Iceberg has refused from one whose fate is unknown. Both have the same error code.
func isConflict(f *client.FailureInfo) bool {
	return f != nil && (f.Type == "org.apache.iceberg.exceptions.ValidationException" && strings.Contains(f.Message, "conflicting") ||
		f.Type == "org.apache.iceberg.exceptions.CommitFailedException" || strings.HasPrefix(f.Message, "Cannot commit") || isConflict(f.Cause))
}

// innermost drops the layers that only say that a request failed.
func innermost(err error) error {
	if request, is := errors.AsType[*url.Error](err); is {
		return request.Err
	}
	return err
}
