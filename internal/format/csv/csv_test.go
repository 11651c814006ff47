package csv

import (
	"errors"
	"slices"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

func TestOnlyQuotesTellEmptyTextFromNull(t *testing.T) {
	c := scanner{delimiter: ";"}
	complete, err := c.split(`;"";"a;""b""" ;c` + "\r\n")
	want := []field{{"", false}, {"", true}, {`a;"b"`, true}, {"c", false}}
	if !complete || err != nil || !slices.Equal(c.fields, want) {
		t.Errorf("got %v, %t, %v", c.fields, complete, err)
	}
}

func TestAnEscapedQuoteNamesItsSetting(t *testing.T) {
	const line = `"a \"b\" c"`
	c := scanner{delimiter: ","}
	if _, err := c.split(line); !errors.Is(err, record.ErrEscape) || diag.From(err).Hint != record.ErrEscape.Hint {
		t.Errorf("got %v", err)
	}
	c.escapes = true
	if _, err := c.split(line); err != nil || c.fields[0].text != `a "b" c` {
		t.Errorf("got %v, %v", c.fields, err)
	}
}

func TestARecordEndsOutsideQuotes(t *testing.T) {
	var b Boundaries
	var ends []bool
	for _, line := range []string{"id;note\n", "1;\"a\n", "b;\"\"\n", "c\"\n"} {
		ends = append(ends, b.EndsRecord([]byte(line)))
	}
	if !slices.Equal(ends, []bool{true, false, false, true}) || b.Delimiter != ";" {
		t.Errorf("got %v with %q", ends, b.Delimiter)
	}
}
