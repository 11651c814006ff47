package s3

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"

	"github.com/minio/minio-go/v7"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/scratch"
)

// ErrUnavailable is in a failure that may pass: the store is out of reach, overloaded or broken.
var ErrUnavailable = errors.New("the store is unavailable")

// explain adds the place and the next step to the library's error. Nil stays nil.
func explain(ctx context.Context, verb, address string, err error) error {
	if err == nil {
		return nil
	}
	response := minio.ToErrorResponse(err)
	_, onDisk := errors.AsType[*fs.PathError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, network := errors.AsType[net.Error](err)
	status, hint := response.StatusCode, "check the address, AWS_ENDPOINT_URL and AWS_REGION"
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case onDisk:
		return scratch.Explain(err)
	case untrusted:
		hint = "name the file of the store's certificate authority in SSL_CERT_FILE"
	case network, errors.Is(err, io.ErrUnexpectedEOF), status >= 500 && status != http.StatusNotImplemented,
		status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		err = diag.Connection.Errorf("%w: %s", ErrUnavailable, err.Error()).WithRetry()
		hint = "check the network, and AWS_ENDPOINT_URL if the store is not Amazon's"
	case response.Code == "InvalidObjectState":
		hint = "the object is archived; restore it, or leave it out of the pattern"
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		hint = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and what they may do; " +
			"for the role of the machine or container, set " + useRole + "=true"
	}
	return diag.Connection.Errorf("cannot %s %s: %w", verb, address, err).WithHint("%s", hint)
}
