package dblog

import (
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ErrLost says that the log cannot bring the history from where it is to where the table is.
var ErrLost = errors.New("changes may be missing")

// Lost is an ErrLost with its reason, and the way on.
func Lost(format string, args ...any) *diag.Error {
	return diag.Data.Errorf(format+", so %w", append(args, ErrLost)...).
		WithHint("scd2c run --from-start takes a new copy, closes the keys that are gone, and keeps the history")
}
