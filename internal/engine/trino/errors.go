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

// The errors after which the whole batch is worth another try: a node or the cluster was lost,
// or another writer came first.
var transientNames = []string{
	"SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "NO_NODES_AVAILABLE", "REMOTE_TASK_ERROR", "REMOTE_TASK_MISMATCH",
	"REMOTE_HOST_GONE", "PAGE_TRANSPORT_ERROR", "PAGE_TRANSPORT_TIMEOUT", "TOO_MANY_REQUESTS_FAILED", "ABANDONED_QUERY",
	"QUERY_QUEUE_FULL", "ALREADY_EXISTS", "TABLE_ALREADY_EXISTS", "TRANSACTION_CONFLICT", "ICEBERG_COMMIT_ERROR",
}

// The errors whose messages can quote a row.
var dataNames = []string{"NUMERIC_VALUE_OUT_OF_RANGE", "INVALID_CAST_ARGUMENT", "INVALID_FUNCTION_ARGUMENT"}

const needsMemory = "the batch does not fit in the cluster's memory; " +
	"split it with --transaction-rows, or turn on spilling"

var hints = map[string]string{
	"CATALOG_NOT_FOUND":            "check the catalog's name; SHOW CATALOGS lists them",
	"EXCEEDED_LOCAL_MEMORY_LIMIT":  needsMemory,
	"EXCEEDED_GLOBAL_MEMORY_LIMIT": needsMemory,
	"INVALID_SESSION_PROPERTY":     "the catalog in the URL must be one of the Iceberg connector",
	"QUERY_TEXT_TOO_LARGE": "a row of a file must fit in one statement; " +
		"raise query.max-length on the coordinator, or read the rows from a table",
}

func (c *cluster) Explain(err error) error {
	if answer, answered := errors.AsType[*client.ErrTrino](err); answered {
		return explainAnswer(answer)
	}
	failure, failed := errors.AsType[*client.ErrQueryFailed](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	isCut := isNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case engine.IsCertificateError(err), errors.Is(err, http.ErrSchemeMismatch):
		return c.Refuses(innermost(err)).
			WithHint("a password or a token needs TLS; check the port, and that tls_ca names the server's authority")
	case isNetwork && network.Op == "dial":
		return c.Unreachable(network)
	case !failed:
		return err
	case failure.StatusCode == http.StatusUnauthorized, failure.StatusCode == http.StatusForbidden:
		// The body is left out, since a gateway may quote the request's headers in it.
		return diag.Connection.Errorf("%s refuses the login (%s)", c.Name(), http.StatusText(failure.StatusCode)).
			WithHint("check the user, and the password or the token")
	case failure.StatusCode == http.StatusTooManyRequests:
		return diag.Connection.Errorf("%s has too many requests", c.Name()).WithRetry().
			WithHint("run the command again later")
	case failure.StatusCode >= http.StatusInternalServerError, failure.StatusCode == http.StatusGone, isCut:
		return engine.Lost(err)
	}
	return diag.Connection.Wrap(innermost(err))
}

func explainAnswer(answer *client.ErrTrino) error {
	err := fmt.Errorf("%s: %s", answer.ErrorName, answer.Message)
	switch {
	case strings.HasPrefix(answer.Message, "Session property catalog does not exist"):
		err = errors.New("the cluster has no such catalog as the URL names")
		return engine.Explained(err, hints["CATALOG_NOT_FOUND"])
	case answer.ErrorName == "SCHEMA_NOT_FOUND",
		answer.ErrorName == "NOT_FOUND" && strings.HasPrefix(answer.Message, "Schema "):
		return engine.NoSchema(err)
	case answer.ErrorName == "PERMISSION_DENIED":
		return engine.Denied(err, "docs/trino.md lists those it needs")
	case isConflict(&answer.FailureInfo):
		return diag.Connection.Errorf("%w: %w", engine.ErrConflict, err).WithRetry()
	case slices.Contains(transientNames, answer.ErrorName):
		return diag.Connection.Errorf("%w", err).WithRetry()
	case slices.Contains(dataNames, answer.ErrorName):
		return engine.Quoting(diag.Data, err, answer.Message)
	}
	return engine.Explained(err, hints[answer.ErrorName])
}

// isConflict tells a commit that Iceberg has refused from one whose fate is unknown. Both have the same error code.
func isConflict(f *client.FailureInfo) bool {
	if f == nil {
		return false
	}
	const exceptions = "org.apache.iceberg.exceptions."
	isInvalid := f.Type == exceptions+"ValidationException" && strings.Contains(f.Message, "conflicting")
	isRefused := f.Type == exceptions+"CommitFailedException" || strings.HasPrefix(f.Message, "Cannot commit")
	return isInvalid || isRefused || isConflict(f.Cause)
}

// innermost drops the layers that only say that a request failed.
func innermost(err error) error {
	if request, is := errors.AsType[*url.Error](err); is {
		return request.Err
	}
	return err
}
