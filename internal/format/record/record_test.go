package record

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
)

func TestALibrarysWordsAreOneValue(t *testing.T) {
	err := Source{Name: "a.xlsx"}.Wrap(7, Damaged(fmt.Errorf("element <x4711> is open: %w", io.EOF)))
	cfg := Config{Secrets: []string{"pin"}}
	want := "a.xlsx:7: the input is cut short or damaged: (hidden)\nhint: copy or export it again"
	if got := cfg.Hide(err).Error(); got != want || errors.Is(err, io.EOF) {
		t.Errorf("got %q, from %q", got, err)
	}
	if got := diag.From(Damaged(ErrTooWide)).Hint; got != ErrTooWide.Hint {
		t.Errorf("an error lost its own hint to %q", got)
	}
}

func TestARecordWithoutTextIsWrittenAsJSON(t *testing.T) {
	rec := Record{Cells: []Cell{
		{Name: "n", Form: Number, Text: "1.50"}, {Name: "f", Form: Number, Text: "NaN"},
		{Name: `"b"`, Form: Bytes, Text: "\xff"}, {Name: "z"},
	}}
	if got, want := rec.Original(), `{"n":1.50,"f":"NaN","\"b\"":"/w==","z":null}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestIsTable(t *testing.T) {
	for only, want := range map[string]bool{
		"Orders_1": true, "public.orders_1": true, "shop.orders_1": true, "orders_*": true,
		"orders": false, "other.orders_1": false,
	} {
		if got := IsTable(only, "shop.public.orders_1"); got != want {
			t.Errorf("IsTable(%q) = %t", only, got)
		}
	}
}
