package diag

import (
	"strings"
	"testing"
)

func TestListPrintsInSourceOrderWithoutRepeats(t *testing.T) {
	late := Error{"orders.yaml", 7, 12, "unknown-column", `unknown column "updatd_at" in the sequence`, `did you mean "updated_at"?`}
	list := List{late, {File: "orders.yaml", Line: 7, Column: 2, Code: "b", Message: "red \x1b[31m"}, late, {File: "orders.yaml", Code: "a", Message: "whole"}}
	want := `orders.yaml: whole (a)
orders.yaml:7:2: red \x1b[31m (b)
orders.yaml:7:12: unknown column "updatd_at" in the sequence (unknown-column)
hint: did you mean "updated_at"?`
	if got := list.Sorted().Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLongListIsCut(t *testing.T) {
	if got := make(List, maxPrinted+7).Error(); !strings.HasSuffix(got, "\nand 7 more") {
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
