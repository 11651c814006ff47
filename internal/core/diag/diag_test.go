package diag

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mistake(line, column int, code, message string) *Error {
	return &Error{Kind: Spec, Place: Place{"orders.yaml", line, column}, Code: code, Message: message}
}

func TestWrappingKeepsTheFacts(t *testing.T) {
	place := Place{File: "a.csv", Line: 3}
	cause := Lock.Errorf("%s is held", Quote("k1")).WithHint("wait for %s", Quote("p7")).At(place).WithRetry()
	err := Data.Errorf("batch 2: %w", fmt.Errorf("step 1: %w", cause)).OrHint("try again")
	if want := "batch 2: step 1: a.csv:3: \"k1\" is held\nhint: wait for \"p7\""; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if err.Kind != Lock || !err.Retryable || err.Place != place || !errors.Is(err, cause) {
		t.Errorf("got %#v", err)
	}
	want := "batch 2: step 1: a.csv:3: (hidden) is held\nhint: wait for (hidden)"
	if got := From(err).WithoutValues().Error(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !strings.Contains(err.Error(), "k1") {
		t.Errorf("hiding changed the cause: %q", err)
	}
}

func TestValuesAreHiddenInEachJoinedError(t *testing.T) {
	long := strings.Repeat("x", 60)
	err := errors.Join(Data.Errorf("a %s", Quote(long)), Data.Errorf("b %s", Quote(long+"y")))
	if got := From(err).WithoutValues().Error(); got != "a (hidden)\nb (hidden)" {
		t.Errorf("got %q", got)
	}
}

func TestHidingABareValueLeavesThePlace(t *testing.T) {
	cause := Data.Errorf("stored as %s%s", Value("3"), Value("")).At(Place{File: "a.csv", Line: 3})
	if got := Data.Errorf("reading %w", cause).WithoutValues().Error(); got != "reading a.csv:3: stored as (hidden)" {
		t.Errorf("got %q", got)
	}
}

func TestAnInterruptionHasItsOwnKind(t *testing.T) {
	err := Connection.Errorf("reading: %w", fmt.Errorf("a: %w", context.Canceled))
	if err.Kind != Interrupted || ExitCode(err) != Refused {
		t.Errorf("got the kind %s and the exit code %d", err.Kind, ExitCode(err))
	}
}

func TestABareValueIsHiddenOnlyAsAWholeWord(t *testing.T) {
	err := Data.Errorf("column n1 has %s, not 12 (%s)", Value("1"), Value("1")).At(Place{File: "a", Line: 1})
	if got := From(err).WithoutValues().Error(); got != "a:1: column n1 has (hidden), not 12 ((hidden))" {
		t.Errorf("got %q", got)
	}
}

func TestAMistakeInTheCallCountsWhereverItIsJoined(t *testing.T) {
	if got := ExitCode(errors.Join(Data.Errorf("a"), Spec.Errorf("b"), Lock.Errorf("c"))); got != Misused {
		t.Errorf("got %d", got)
	}
}

func TestExitCodes(t *testing.T) {
	for want, errs := range map[int][]error{
		0:         {nil, Spec.Wrap(nil)},
		Refused:   {errors.New("a"), Data.Errorf("a"), Connection.Errorf("a")},
		Misused:   {Spec.Wrap(Data.Errorf("a")), Data.Wrap(Spec.Errorf("a")), List{mistake(1, 1, "a", "b")}},
		Different: {fmt.Errorf("b: %w", Difference.Errorf("a"))},
	} {
		for i, err := range errs {
			if got := ExitCode(err); got != want {
				t.Errorf("error %d gives %d, want %d", i, got, want)
			}
		}
	}
}

func TestListPrintsInSourceOrderWithoutRepeats(t *testing.T) {
	late := mistake(7, 12, "unknown-column", `unknown column "updatd_at" in the sequence`).
		WithHint(`did you mean "updated_at"?`)
	list := List{late, mistake(7, 2, "b", "red \x1b[31m"), late, mistake(0, 0, "a", "whole")}
	want := `orders.yaml: whole (a)
orders.yaml:7:2: red \x1b[31m (b)
orders.yaml:7:12: unknown column "updatd_at" in the sequence (unknown-column)
hint: did you mean "updated_at"?`
	if got := list.Sorted().Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLongListIsCut(t *testing.T) {
	if got := slices.Repeat(List{{}}, maxPrinted+7).Error(); !strings.HasSuffix(got, "\nand 7 more") {
		t.Errorf("got %s", got)
	}
}

func TestSuggest(t *testing.T) {
	candidates := []string{"id", "name", "names", "updated_at", "größe"}
	for typed, want := range map[string]string{
		"updatd_at": "updated_at", "UpdatedAt": "updated_at", "anme": "name", "namess": "names", "di": "id",
		"grösse": "größe", "x": "", "": "", "created_by": "", strings.Repeat("a", 1<<16): "",
	} {
		if got := Suggest(typed, candidates); got != want {
			t.Errorf("Suggest(%.20q) = %q, want %q", typed, got, want)
		}
	}
}
