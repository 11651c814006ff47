package diag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Error is a failure, with all that a person or a program needs to act on it.
type Error struct {
	Kind      Kind
	Retryable bool // the same call may pass later
	HolderPID int  // the process that holds the lock, if that is known
	Place     Place
	Code      string // of a mistake in a spec; it stays the same between releases
	Message   string
	Hint      string  // what to do
	Values    []Value // those of the input that Message and Hint quote

	cause      error
	showsPlace bool // Message has Place in it, since it wraps an error that printed it
}

// Place is where in a file, or another input, a fault is. Line and Column count from 1, and are 0 if unknown.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Place) String() string {
	switch {
	case p.Column > 0:
		return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	case p.Line > 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return p.File
}

// Errorf makes an error as fmt.Errorf does, and notes each argument that is a Value.
// An Error that it wraps hands on its facts. That includes its kind, unless the caller blames the spec.
func (k Kind) Errorf(format string, args ...any) *Error {
	e := From(fmt.Errorf(format, args...))
	if e.Kind == Internal || k == Spec {
		e.Kind = k
	}
	e.noteValues(args)
	return e
}

// Wrap is Errorf with no words of its own. Nil stays nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return k.Errorf("%w", err)
}

// From returns a new Error that wraps err, and has its text and the facts of the first Error in its chain.
// Of joined errors it takes the one with the highest exit code, and the values of all.
func From(err error) *Error {
	e, inner := Error{Kind: Internal}, outermost(err)
	if len(inner) > 0 {
		e = *slices.MaxFunc(inner, func(a, b *Error) int { return a.Kind.exitCode() - b.Kind.exitCode() })
	} else if errors.Is(err, context.Canceled) {
		e.Kind = Interrupted
	}
	message, endsInHint := strings.CutSuffix(err.Error(), e.hintLine())
	if !endsInHint {
		e.Hint = "" // err is a list, in which each error keeps its own
	}
	e.Message, e.Code, e.Values = message, "", nil
	for _, each := range inner {
		e.Values = append(e.Values, each.Values...)
	}
	e.cause, e.showsPlace = err, e.Place != Place{}
	return &e
}

// outermost lists the first Error on each branch of err.
func outermost(err error) (found []*Error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk down the chain
	case *Error:
		return []*Error{err}
	case interface{ Unwrap() error }:
		return outermost(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, each := range err.Unwrap() {
			found = append(found, outermost(each)...)
		}
	}
	return found
}

// WithHint sets the next step, and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	e.noteValues(args)
	return e
}

// OrHint is WithHint for an error whose cause may know a better step.
func (e *Error) OrHint(format string, args ...any) *Error {
	if e.Hint != "" {
		return e
	}
	return e.WithHint(format, args...)
}

// At sets the place, unless the cause has one, and returns e.
func (e *Error) At(place Place) *Error {
	if !e.showsPlace {
		e.Place = place
	}
	return e
}

// Naming is At for a place that the message names already.
func (e *Error) Naming(place Place) *Error {
	e.showsPlace = e.At(place).Place != Place{}
	return e
}

// WithRetry says that the same call may pass later, and returns e.
func (e *Error) WithRetry() *Error {
	e.Retryable = true
	return e
}

// Headline is the error's text without the hint.
func (e *Error) Headline() string {
	text := e.Message
	if e.Place != (Place{}) && !e.showsPlace {
		text = e.Place.String() + ": " + text
	}
	if e.Code != "" {
		text += " (" + e.Code + ")"
	}
	return text
}

func (e *Error) Error() string { return e.Headline() + e.hintLine() }

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) hintLine() string {
	if e.Hint == "" {
		return ""
	}
	return "\nhint: " + e.Hint
}

func (e *Error) noteValues(args []any) {
	for _, arg := range args {
		if v, ok := arg.(Value); ok && !slices.Contains(e.Values, v) {
			e.Values = append(e.Values, v)
		}
	}
}
