package engine

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
)

func TestAnEnginesMessageLosesItsValues(t *testing.T) {
	for message, want := range map[string]string{
		"Overflow in multiplication of INT64 (4711 * 9)!": "Overflow in multiplication of (hidden)",
		"Duplicate entry 'ann' for key 'PRIMARY'":         "Duplicate entry (hidden)",
		`invalid input syntax for type integer: "ann"`:    "invalid input syntax for type integer: (hidden)",
		"Value cannot be cast to date: ann 'x'":           "Value cannot be cast to date: (hidden)",
		"bigint out of range":                             "bigint out of range",
	} {
		err := diag.Internal.Errorf("tag: %w", Quoting(diag.Data, errors.New("Error 7: "+message), message))
		if !strings.HasSuffix(err.Error(), message) || err.Kind != diag.Data {
			t.Errorf("got %q, of kind %s", err, err.Kind)
		}
		if got := err.WithoutValues().Error(); got != "tag: Error 7: "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestADuplicateKeyMeansASecondWriterOnlyWhereOneCanBe(t *testing.T) {
	ledger, target := &ir.Table{Name: "people__scd2c_ledger"}, &ir.Table{Name: "people"}
	const message = "Duplicate entry 'ann'"
	for name, c := range map[string]struct {
		statement ir.Statement
		want      diag.Kind
	}{
		"the ledger":    {ir.Insert{Into: ledger}, diag.Lock},
		"a new table":   {ir.Create{Table: target}, diag.Lock},
		"a new schema":  {ir.CreateSchema{Name: "shop"}, diag.Lock},
		"the target":    {ir.Replace{New: ir.Insert{Into: target}}, diag.Data},
		"a work table":  {ir.Insert{Into: &ir.Table{Name: "__scd2c_events", Work: true}}, diag.Data},
		"a retyped key": {ir.Alter{Table: ledger}, diag.Data},
	} {
		got := diag.From(explainDuplicate(c.statement, Duplicate(errors.New(message), message)))
		if got.Kind != c.want || got.Retryable != (c.want == diag.Lock) || got.Error() != message {
			t.Errorf("%s: got %#v", name, got)
		}
		if hidden := got.WithoutValues().Error(); hidden != "Duplicate entry (hidden)" {
			t.Errorf("%s: got %q", name, hidden)
		}
	}
}

func TestARefusalKnowsItsRowsAndItsValues(t *testing.T) {
	check := ir.Refuse(nil, nil, "correct it", ir.Col("problem", ir.Text))
	refused := refusal(check, []value.Value{value.Of("id = \"a\nb\""), value.Of("12"), {}})
	if want := `id = "a\nb"` + "\nhint: correct it"; refused.Error() != want ||
		!slices.Equal(refused.Arrivals, []int64{12}) {
		t.Errorf("got %q at %v", refused, refused.Arrivals)
	}
	if got := diag.From(refused).WithoutValues(); got.Message != "(hidden)" || got.Kind != diag.Data {
		t.Errorf("got %#v", got)
	}
	constant := refusal(ir.Refuse(nil, nil, "wait", ir.Str("it is empty")), []value.Value{value.Of("it is empty")})
	if values := diag.From(constant).Values; values != nil {
		t.Errorf("a constant message has the values %v", values)
	}
}

func TestScannedValuesBecomeCanonical(t *testing.T) {
	noon := time.Date(2024, 2, 29, 12, 0, 0, 500_000_000, time.FixedZone("", 3600))
	for _, c := range []struct {
		scanned any
		as      value.Type
		same    string
	}{
		{int64(1), ir.Boolean, "true"},
		{false, ir.Boolean, "false"},
		{[]byte("1.5"), value.DecimalType(5, 2), "1.50"},
		{[]byte("0123456789abcdef"), value.UUID.Type(), "30313233-3435-3637-3839-616263646566"},
		{noon, ir.Instant, "2024-02-29T11:00:00.5Z"},
		{noon, value.Date.Type(), "2024-02-29"},
		{noon, value.Time.Type(), "12:00:00.5"},
	} {
		want, err := value.Parse(c.same, c.as)
		if got, failure := canonical(c.scanned, c.as); got != want || err != nil || failure != nil {
			t.Errorf("%v as %s: got %v, want %v (%v, %v)", c.scanned, c.as, got, want, failure, err)
		}
	}
}

func TestOnlyASingleLineMayPassTheSizeOfAChunk(t *testing.T) {
	file, err := scratch.Create()
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("x", 200_000)
	spool := &Spool{file: file, buffer: []byte("dd\n"), Longest: len(long) + 1}
	defer spool.Close()
	if _, err := file.WriteString("aa\nbb\ncc\n" + long + "\n"); err != nil {
		t.Fatal(err)
	}
	var chunks []string
	err = spool.EachChunk(5, nil, func(chunk []byte) error {
		chunks = append(chunks, string(chunk))
		return nil
	})
	if err != nil || !slices.Equal(chunks, []string{"aa,bb", "cc", long, "dd"}) {
		t.Errorf("got %.20q, %v", chunks, err)
	}
}
