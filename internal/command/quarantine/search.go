package quarantine

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Search finds the rows of a table of bad rows whose record holds one of some keys. The digest that a row
// was stored with is not enough: its key may not have fitted the type of that day, and a message can hold several keys.
func Search(
	ctx context.Context, s *session.Session, table *ir.Table, config format.Config, keys [][]value.Value,
) (held []program.HeldRow, err error) {
	f := s.State.Meaning
	sizes, err := s.Store().QuarantineSizes(ctx, table)
	if err != nil {
		return nil, err
	}
	for _, size := range sizes {
		rows, err := readRows(ctx, s, table, only(size.Batch))
		if err != nil {
			return nil, err
		}
		then := asOfBatch(config, f, size.Batch)
		for _, row := range rows {
			text := strings.TrimPrefix(row.Record, program.Withheld+" ")
			r := record{f, config.Columns, text, format.RereadKeys(ctx, text, row.contexts.at(row.Arrival, 0), then)}
			for i, key := range keys {
				if found, shared := r.holds(key); found {
					held = append(held, program.HeldRow{Table: table, Batch: row.Batch, Arrival: row.Arrival, Key: i,
						Shared: shared})
				}
			}
		}
	}
	return held, ctx.Err()
}

// record is the text of a bad row, with the rows that can be read from it.
type record struct {
	flow    *flow.Meaning
	columns []format.Column
	text    string
	rows    [][]value.Value
}

// holds reports whether the record has the key, and whether it may have another's values too.
func (r record) holds(key []value.Value) (found, shared bool) {
	for _, row := range r.rows {
		possible, sure := true, true
		for i, name := range r.flow.Keys {
			mayMatch, matches := r.compare(row, name, key[i].Text)
			possible, sure = possible && mayMatch, sure && matches
		}
		found, shared = found || possible, shared || !sure
	}
	return found, shared
}

// compare tells whether a row may have, and whether it surely has, a value in one column of its key.
func (r record) compare(row []value.Value, column, wanted string) (possible, sure bool) {
	_, derived := r.flow.Derivation(column)
	possible = true
	read := false
	for i, c := range r.columns {
		switch given := row[i]; {
		case !r.flow.Feeds(c.Name, column):
		case !given.Valid:
			return hasWords(r.text, wanted), false
		case !derived:
			return given.Text == wanted, given.Text == wanted
		default:
			read, possible = true, possible && (hasWords(given.Text, wanted) || hasWords(wanted, given.Text))
		}
	}
	return read && possible, false
}

// hasWords reports whether a text has the words of a value in a row, in any case and whatever is between them.
func hasWords(text, wanted string) bool {
	words := func(of string) []string {
		return strings.FieldsFunc(strings.ToLower(of), func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r)
		})
	}
	all, run := words(text), words(wanted)
	if len(run) == 0 {
		return wanted != "" && strings.Contains(text, wanted)
	}
	for i := range len(all) - len(run) + 1 {
		if slices.Equal(all[i:i+len(run)], run) {
			return true
		}
	}
	return false
}
