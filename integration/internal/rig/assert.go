package rig

import (
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// The assertions of all integration tests. Each ends the test if it does not hold.

// Must asserts that there is no error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Equal asserts that two texts are the same.
func Equal(t T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is wrong:\n%.4000s", what, diff.Diff("want", []byte(want+"\n"), "got", []byte(got+"\n")))
	}
}

// EqualLines asserts that two lists have the same lines in the same order.
func EqualLines(t T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		Equal(t, what, strings.Join(got, "\n"), strings.Join(want, "\n"))
		t.Fatalf("%s is %q, want %q", what, got, want)
	}
}

// Lists asserts that a list has just these lines, in this order.
func Lists(t T, got []string, want ...string) {
	t.Helper()
	EqualLines(t, "the list", got, want)
}

// EqualRows asserts that two tables have the same rows, in any order.
func EqualRows(t T, what string, got, want []model.Row) {
	t.Helper()
	EqualLines(t, what, model.Lines(got), model.Lines(want))
}

// Contains asserts that a text has each of the phrases.
func Contains(t T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("want %q in:\n%.4000s", phrase, text)
		}
	}
}

// Exits asserts a command's exit code, and that it wrote each of the messages to standard error.
func Exits(t T, r Result, code int, messages ...string) {
	t.Helper()
	if r.Code != code {
		t.Fatalf("exit code %d, want %d:\n%.2000s%.2000s", r.Code, code, r.Stdout, r.Stderr)
	}
	Contains(t, r.Stderr, messages...)
}

// Quiet asserts that a command succeeded without a warning.
func Quiet(t T, r Result) {
	t.Helper()
	if Exits(t, r, 0); strings.Contains(r.Stderr, "warning") {
		t.Fatalf("want no warning:\n%.2000s", r.Stderr)
	}
}

// Finds asserts that a check found a difference, and printed each of the findings.
func Finds(t T, r Result, findings ...string) {
	t.Helper()
	Exits(t, r, 3)
	Contains(t, r.Stdout, findings...)
}
