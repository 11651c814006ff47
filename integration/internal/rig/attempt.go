package rig

import (
	"fmt"
	"runtime/debug"
)

// Attempt runs some steps of a test, and returns their failure in place of ending the test.
// It returns "" if there is none.
func Attempt(steps func(t T)) string {
	a := &attempt{}
	a.run(func() { steps(a) })
	for i := len(a.cleanups) - 1; i >= 0; i-- {
		a.run(a.cleanups[i])
	}
	return a.failure
}

type attempt struct {
	cleanups []func()
	failure  string
}

type attemptFailure string

func (a *attempt) Helper()                { /* it reports no line numbers */ }
func (a *attempt) Cleanup(cleanup func()) { a.cleanups = append(a.cleanups, cleanup) }

func (a *attempt) Fatalf(format string, args ...any) {
	panic(attemptFailure(fmt.Sprintf(format, args...)))
}

func (a *attempt) run(steps func()) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case attemptFailure:
			a.failure += string(cause) + "\n"
		default:
			a.failure += fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	steps()
}
