package retry

import (
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
)

func TestTransient(t *testing.T) {
	for err, want := range map[error]bool{
		nil:                          false,
		errors.New("unknown"):        false,
		diag.Connection.Errorf("no"): false,
		diag.Lock.Errorf("another writer").WithRetry():                       false,
		fmt.Errorf("a step: %w", diag.Connection.Errorf("lost").WithRetry()): true,
		fmt.Errorf("a step: %w", &net.OpError{Err: errors.New("reset")}):     true,
	} {
		if Transient(err) != want {
			t.Errorf("%v: want %t", err, want)
		}
	}
}
