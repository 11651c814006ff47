// Package fault gives each error its exit code.
//
// An error goes into Usage or Differencef, and comes out with the same text and a
// code that ExitCode finds. The package imports nothing else of the project.
package fault

import (
	"errors"
	"fmt"
)

// Exit codes. An error that is not marked gets Refused.
const (
	Refused   = 1 // the data or the database refused
	Misused   = 2 // the call or the spec is wrong
	Different = 3 // verify or golden found a difference, or status --check a problem
)

type coded struct {
	error
	code int
}

func (c coded) Unwrap() error { return c.error }

// Usage marks err as a mistake in the call or the spec. Nil stays nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return coded{err, Misused}
}

// Usagef is Usage of fmt.Errorf.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// Differencef reports that a comparison found a difference.
func Differencef(format string, args ...any) error {
	return coded{fmt.Errorf(format, args...), Different}
}

// WithCode gives err the exit code of another failure.
func WithCode(err error, code int) error { return coded{err, code} }

// ExitCode returns the process's exit code for err.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if c, ok := errors.AsType[coded](err); ok {
		return c.code
	}
	return Refused
}
