package s3

import (
	"errors"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/scd2c/scd2c/internal/core/diag"
)

func TestOnlyAFailureOfTheStoreIsWorthARetry(t *testing.T) {
	for status, want := range map[int]struct {
		retry bool
		hint  string
	}{
		503: {true, "check the network"}, 429: {true, "check the network"},
		501: {false, "check the address"}, 403: {false, "AWS_ACCESS_KEY_ID"},
	} {
		err := explain(t.Context(), "read", "s3://b/k", minio.ErrorResponse{StatusCode: status})
		got := diag.From(err)
		if got.Retryable != want.retry || errors.Is(err, ErrUnavailable) != want.retry ||
			got.Kind != diag.Connection || !strings.Contains(got.Hint, want.hint) {
			t.Errorf("%d: got %+v", status, *got)
		}
	}
}
