package staged

import (
	"context"
	"errors"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

var errCut = errors.New("cut")

// failing counts the statements, and fails one of them.
type failing struct{ sent, at int }

func (f *failing) Exec(context.Context, ir.Step) (int64, error) {
	f.sent++
	if f.sent == f.at {
		return 0, errCut
	}
	return 1, nil
}

func (f *failing) Query(ctx context.Context, _ ir.Relation, _ func([]value.Value) error) error {
	_, err := f.Exec(ctx, ir.Step{})
	return err
}

func (f *failing) Tables(ctx context.Context, _ *ir.Table, _ string) ([]string, error) {
	return nil, f.Query(ctx, nil, nil)
}

func TestNothingIsSentAfterAFailure(t *testing.T) {
	row := ir.Tuple{ir.Int(1), ir.Str("Ann")}.As(people.All())
	batch := func(s *Session) error {
		s.Beside(people)
		s.Begin()
		for _, statement := range []ir.Statement{
			ir.Create{Table: input}, ir.InsertInto(input, nil, row), addTo(ledger), addTo(people),
			ir.UpdateWhere(people, id.Eq(ir.Int(1)), ir.Set(name, ir.Str("Bo"))), ir.Drop{Table: input},
		} {
			if err := s.Exec(t.Context(), ir.Tag.Step(statement, "")); err != nil {
				return err
			}
		}
		return s.Commit(t.Context())
	}
	var whole failing
	if err := batch(New(&whole, ir.Capabilities{})); err != nil || whole.sent < 10 {
		t.Fatalf("sent %d statements: %v", whole.sent, err)
	}
	for at := 1; at <= whole.sent; at++ {
		db := failing{at: at}
		if err := batch(New(&db, ir.Capabilities{})); !errors.Is(err, errCut) || db.sent != at {
			t.Errorf("after a failure at %d, %d were sent: %v", at, db.sent, err)
		}
	}
}
