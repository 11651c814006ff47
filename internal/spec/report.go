package spec

import (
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
	codeUpstream      = "upstream"
	codeCycle         = "cycle"
	codeFansOut       = "fans-out"
)

// report collects the mistakes in one spec.
type report struct {
	path   string
	errors diag.List
}

// fail records a mistake at a node, or in the file as a whole if the node is nil.
func (r *report) fail(at *node, code, hint, format string, args ...any) {
	e := diag.Spec.Errorf(format, args...)
	e.Code, e.Hint, e.Place = code, hint, diag.Place{File: r.path}
	if at != nil {
		e.Place.Line, e.Place.Column = at.line, at.column
	}
	r.errors = append(r.errors, e)
}

// badValue reports a scalar that its key cannot have.
func (r *report) badValue(n *node, hint string) {
	r.fail(n, codeBadValue, hint, "%s cannot be %s", n.label, quote(n.text))
}

// quote spells a piece of the spec. That is no value of the input, so a flow with secrets need not hide it.
func quote(text string) string { return string(diag.Quote(text)) }
