package spec

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// The codes of errors, besides those of package expr.
const (
	codeYAML          = "yaml"
	codeLimit         = "limit"
	codeUnknownKey    = "unknown-key"
	codeMissingKey    = "missing-key"
	codeDuplicate     = "duplicate"
	codeBadValue      = "bad-value"
	codeBadName       = "bad-name"
	codeBadType       = "bad-type"
	codeConflict      = "conflict"
	codeUnknownColumn = "unknown-column"
	codeNotStored     = "not-stored"
	codeNoColumns     = "no-columns"
	codeSecret        = "secret"
	codeVariable      = "variable"
)

// report collects the mistakes in one spec.
type report struct {
	path   string
	errors diag.List
}

// fail records a mistake at a node, or in the file as a whole if the node is nil.
func (r *report) fail(at *node, code, hint, format string, args ...any) {
	e := &diag.Error{Kind: diag.Spec, Code: code, Message: fmt.Sprintf(format, args...), Hint: hint}
	e.Place.File = r.path
	if at != nil {
		e.Place.Line, e.Place.Column = at.line, at.column
	}
	r.errors = append(r.errors, e)
}

func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	return r.errors.Sorted()
}
