package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
)

// spellingsPosition is the name under which the positions table holds a flow's format.Spellings.
const spellingsPosition = "spellings"

// spellings is what a batch adds to those of earlier batches. Those are read only once the batch has a use for them.
type spellings struct{ stored, now format.Spellings }

// note is a batch's format.Config.Spelled.
func (s *spellings) note(ctx context.Context, r *run, column format.Column, spelling record.Spelling) error {
	if s.now == nil {
		stored, err := r.storedSpellings(ctx)
		if err != nil {
			return err
		}
		s.stored, s.now = stored, maps.Clone(stored)
	}
	return s.now.Note(column, spelling, r.flow().Source.TimeZone)
}

func (r *run) storedSpellings(ctx context.Context) (format.Spellings, error) {
	text, err := r.session.Position(ctx, spellingsPosition)
	if err != nil {
		return nil, err
	}
	stored := format.Spellings{}
	return stored, json.Unmarshal([]byte(cmp.Or(r.positions[spellingsPosition], text, "{}")), &stored)
}

// save belongs in the batch's transaction.
func (s *spellings) save(ctx context.Context, r *run) error {
	if maps.Equal(s.stored, s.now) {
		return nil
	}
	text, _ := json.Marshal(s.now)     // a map of strings
	if !r.committer.mode().permanent { // a dry run keeps its own
		r.positions[spellingsPosition] = string(text)
		return nil
	}
	return r.store().SetPosition(ctx, spellingsPosition, string(text))
}

// prepare makes the table that the batch's transaction will store them in.
func (s *spellings) prepare(ctx context.Context, r *run) error {
	if maps.Equal(s.stored, s.now) || !r.committer.mode().permanent {
		return nil
	}
	return r.session.Ensure(ctx, r.session.Meta.Positions)
}

// takeAsIs reports whether the times of a file with these columns can be stored without being decoded.
func (s *spellings) takeAsIs(ctx context.Context, r *run, columns []value.Column) bool {
	config := r.reading(r.flow())
	return config.TimeZone == "" && !slices.ContainsFunc(config.Columns, func(c format.Column) bool {
		own := format.OwnSpelling(c.Type)
		hasTimes := slices.ContainsFunc(columns, func(given value.Column) bool {
			return given.Type == c.Type && record.NormalizeName(given.Name) == record.NormalizeName(c.Name)
		})
		return own != "" && hasTimes && s.note(ctx, r, c, own) != nil
	})
}
