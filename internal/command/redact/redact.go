// Package redact takes the input's numbers out of an engine's messages, for a flow with secrets.
package redact

import (
	"regexp"

	"github.com/scd2c/scd2c/internal/core/diag"
)

var (
	bareNumber = regexp.MustCompile(`([ (])-?\d[\w.:+-]*`)
	overflow   = regexp.MustCompile(`(?i)overflow|out of range`)
)

// EngineError redacts an overflow, whose message has the operands on some engines.
func EngineError(err error, secrets []string) error {
	if len(secrets) == 0 || !overflow.MatchString(err.Error()) {
		return err
	}
	hidden := diag.From(err)
	hidden.Message = bareNumber.ReplaceAllString(hidden.Message, "$1(hidden)")
	return hidden
}
