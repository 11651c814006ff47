package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/core/retry"
)

func TestTiDBErrors(t *testing.T) {
	for _, c := range []struct {
		code      uint16
		transient bool
		hint      string
	}{
		{8025, false, "txn-entry-size-limit"},
		{8027, true, ""}, // the server's schema is behind the cluster's
		{8200, false, "docs/tidb.md"},
		{8229, false, "--transaction-rows"},
		{9007, true, ""},
	} {
		err := new(server).Explain(fmt.Errorf("a step: %w", &mysql.MySQLError{Number: c.code}))
		_, hint, hinted := strings.Cut(err.Error(), "\nhint: ")
		if retry.Transient(err) != c.transient || hinted != (c.hint != "") || !strings.Contains(hint, c.hint) {
			t.Errorf(
				"%d: transient is %t and the hint %q; want %t and %q",
				c.code,
				retry.Transient(err),
				hint,
				c.transient,
				c.hint,
			)
		}
	}
}

func TestNoAdviceToSetTheDriversParameters(t *testing.T) {
	for _, cause := range []error{mysql.ErrCleartextPassword, mysql.ErrOldPassword} {
		if text := new(
			server,
		).Explain(cause).
			Error(); strings.Contains(text, "DSN") ||
			!strings.Contains(text, "\nhint: use an account") {
			t.Errorf("%v: got %q", cause, text)
		}
	}
}
