package runner

import (
	"context"
	"fmt"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/value"
)

// checkTextSequence guards against a sequence that is taken for text only because one value is no
// number, since "10" sorts before "9". Values of one length, as ids padded with zeros, sort as meant.
func (u *run) checkTextSequence(ctx context.Context, b *batch, found findings) error {
	f, _, err := u.resolve(found)
	if err != nil {
		return err
	}
	for _, part := range f.Sequence {
		column, isColumn := f.Column(part.Label())
		if !isColumn || column.Type.Kind != value.Text {
			continue
		}
		config := format.Config{Reading: f.Source.Reading, Columns: []format.Column{{Column: column.Column, OnDelete: true}}, IgnoreUnknown: true, OwnOrder: true}
		var first value.Value
		for _, src := range b.sources {
			err := format.Read(ctx, src, config, func(row *format.Row) error {
				v := row.Values[0]
				if !first.Valid {
					first = v
				}
				if !v.Valid || len(v.Text) == len(first.Text) {
					return nil
				}
				return fmt.Errorf("%s: the sequence column %q would be compared as text, though its values differ in length, as %s and %s do\n"+
					"hint: give its type under columns: a number or a time, or text if that order is meant", placeIn(src, row.Line), column.Name, value.Quote(first.Text), value.Quote(v.Text))
			})
			if err != nil {
				return err
			}
		}
		u.warn(fmt.Sprintf("the sequence column %q is compared as text, so \"10\" comes before \"9\"; give its type under columns if that is wrong", column.Name))
	}
	return nil
}
