package load

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/logorder"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// ReadPositions reads what earlier runs stored about the source.
func (l *Loader) ReadPositions(ctx context.Context, f *flow.Flow) (err error) {
	s := l.Session
	wanted := map[string]bool{l.PositionName: l.PositionName != ""}
	wanted[store.FeedTable], wanted[store.FeedLog] = f.Envelope, f.Envelope
	for name := range wanted {
		if wanted[name] && err == nil {
			l.Positions[name], err = s.Store().Position(ctx, name)
		}
	}
	l.resumedLog = ""
	if err != nil || !f.OldOrder() || !s.State.HasBatches() || l.Positions[store.FeedLog] != "" {
		return err
	}
	// The flow has stored nothing of its log, so its events must tell what to judge the next messages by.
	survey, err := s.Store().SurveyLog(ctx, schema.New(f))
	if survey != nil {
		l.resumedLog = logorder.Resume(f, survey, l.Position() != "")
	}
	return err
}

// Position is the source's own, as of the last batch that committed one.
func (l *Loader) Position() string { return l.Positions[l.PositionName] }

// onlyTableUnproven reports whether source.only_table has yet to match a row, in this run or an earlier one.
func (l *Loader) onlyTableUnproven() bool {
	only := l.Session.Spec.Settings.Source.OnlyTable
	return only != "" && !l.matched && !record.IsTable(only, l.Positions[store.FeedTable])
}

// WarnOfOnlyTable does so if source.only_table has left out every row so far.
func (l *Loader) WarnOfOnlyTable() {
	if l.otherTable != "" && l.onlyTableUnproven() {
		l.Warn("only_table", diag.Spec.Errorf("no row so far is of source.only_table %q; there are rows of %s",
			l.Session.Spec.Settings.Source.OnlyTable, diag.Quote(l.otherTable)).
			WithHint("if the name is wrong, correct it, and the input is read again").Error())
	}
}

// movedPositions are those that the batch changes, by name.
func (in *Input) movedPositions() map[string]string {
	if in.onlyTableUnproven() && in.Rows == 0 { // if the name is wrong, the source must be read again
		return nil
	}
	moved := map[string]string{
		in.PositionName: in.batch.Position, store.FeedTable: in.feed.table, store.FeedLog: in.feed.knownLog,
	}
	maps.DeleteFunc(moved, func(name, position string) bool { return position == "" || position == in.Positions[name] })
	return moved
}

// Prepare comes between Load and the batch's transaction. It makes the last checks, and any table that Save needs.
func (in *Input) Prepare(ctx context.Context) error {
	if err := in.checkTextSequence(ctx); err != nil || !in.spellings.changed() || !in.Permanent {
		return err
	}
	return in.Session.EnsurePositions(ctx)
}

// Save stores the positions after the batch. It belongs in the batch's last transaction.
func (in *Input) Save(ctx context.Context) error {
	moved := in.movedPositions()
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		if err := in.movePosition(ctx, name, moved[name]); err != nil {
			return err
		}
	}
	if !in.spellings.changed() {
		return nil
	}
	text, _ := json.Marshal(in.spellings.now) // a map of strings
	if !in.Permanent {                        // a dry run keeps its own
		in.Positions[store.Spellings] = string(text)
		return nil
	}
	return in.Store().SetPosition(ctx, store.Spellings, string(text))
}

// Committed says that the transaction with Save has.
func (in *Input) Committed() { maps.Copy(in.Positions, in.movedPositions()) }

// movePosition fails if another writer has moved it since it was read.
func (l *Loader) movePosition(ctx context.Context, name, to string) error {
	if !l.Permanent {
		return nil
	}
	steps, err := l.Steps(false)
	if err != nil {
		return err
	}
	err = l.Session.Conn.Assign(ctx, ir.Assign(program.PositionName, ir.Str(name)),
		ir.Assign(program.OldPosition, ir.Str(l.Positions[name])), ir.Assign(program.Position, ir.Str(to)))
	if err != nil {
		return err
	}
	return l.Session.Conn.RunEach(ctx, steps.Position)
}

// spellings is what a batch adds to those of earlier batches. Those are read only once the batch has a use for them.
type spellings struct{ stored, now format.Spellings }

func (s spellings) changed() bool { return !maps.Equal(s.stored, s.now) }

func (in *Input) noteSpelling(ctx context.Context, column format.Column, spelling record.Spelling) error {
	if in.spellings.now == nil {
		text, err := in.Session.Position(ctx, store.Spellings)
		stored := format.Spellings{}
		err = cmp.Or(err, json.Unmarshal([]byte(cmp.Or(in.Positions[store.Spellings], text, "{}")), &stored))
		if err != nil {
			return err
		}
		in.spellings = spellings{stored, maps.Clone(stored)}
	}
	return in.spellings.now.Note(column, spelling, in.flow().Source.TimeZone)
}

// takesTimesAsIs reports whether the times of a file with these columns can be stored without being decoded.
func (in *Input) takesTimesAsIs(ctx context.Context, columns []value.Column) bool {
	config := in.reading()
	return config.TimeZone == "" && !slices.ContainsFunc(config.Columns, func(c format.Column) bool {
		own := format.OwnSpelling(c.Type)
		hasTimes := slices.ContainsFunc(columns, func(given value.Column) bool {
			return given.Type == c.Type && record.NormalizeName(given.Name) == record.NormalizeName(c.Name)
		})
		return own != "" && hasTimes && in.noteSpelling(ctx, c, own) != nil
	})
}
