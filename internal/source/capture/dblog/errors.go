package dblog

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ErrLost says that the log cannot bring the history from where it is to where the table is.
var ErrLost = errors.New("changes may be missing")

// Lost is an ErrLost with its reason, and the way on.
func Lost(format string, args ...any) *diag.Error {
	return diag.Data.Errorf(format+", so %w", append(args, ErrLost)...).
		WithHint("scd2c run --from-start takes a new copy, closes the keys that are gone, and keeps the history")
}

// CatchDamage is deferred by what decodes a message of a log. The decoders and their libraries go by the lengths
// that a message states, and so a damaged one makes them read past its end.
func CatchDamage(err *error, after fmt.Stringer) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error: // whose text has none of the message's values
		*err = Lost("the log after %s cannot be read (%v)", after, cause)
	default:
		panic(cause)
	}
}
