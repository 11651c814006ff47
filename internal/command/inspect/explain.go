package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
	"github.com/scd2c/scd2c/internal/state/undo"
)

// Explanation is the events of one key.
type Explanation struct {
	render.History
	Lineage *Lineage // of a joined flow, in place of events
	SQL     string
}

// explainer puts the rows of the compiler's queries together.
type explainer struct {
	session *session.Session
	past    *undo.Past
	scope   []string // the key's values of source.scope
	events  []render.Event
}

// Explain lists a key's events in order. With onlySQL it prints the queries and runs none.
func Explain(ctx context.Context, config session.Config, keyTexts []string, onlySQL bool) (x Explanation, err error) {
	err = config.With(ctx, session.Read, func(s *session.Session) error {
		if m := s.State.Meaning; m != nil && m.IsJoined() {
			x, err = explainJoined(ctx, s, keyTexts, onlySQL)
			return err
		}
		past, err := undo.Read(ctx, s)
		if err != nil {
			return err
		}
		l := past.Layout
		key, err := ParseKey(keyTexts, l.Flow.KeyColumns(), true)
		if err != nil {
			return err
		}
		queries := compiler.For(l).Explain(program.Question{Knowledge: past.Now(), Key: key})
		steps := []ir.Step{ir.Read.Step(queries.Events, "every event of the key"),
			ir.Read.Step(queries.Roles, "the part of those that count")}
		if queries.Repeats.Rows != nil {
			steps = append(steps, ir.Read.Step(queries.Repeats, "the batches that repeated one"))
		}
		if err := ir.Verify(steps); err != nil || onlySQL {
			x.SQL = s.Queries(steps...)
			return err
		}
		e := explainer{session: s, past: past}
		for _, name := range l.Flow.Scope {
			e.scope = append(e.scope, key[slices.Index(l.Flow.Keys, name)].Text)
		}
		if err := e.read(ctx, queries); err != nil {
			return err
		}
		x.History = render.History{Key: render.Described(l.Flow.KeyColumns(), key),
			Events: e.events, Timed: l.Flow.Timed()}
		for _, f := range l.Fields {
			x.Columns = append(x.Columns, f.Column.Column)
		}
		if len(l.Flow.Horizon) > 0 {
			s.Notef("the flow is compacted, so events before %s may be missing", strings.Join(l.Flow.Horizon, ","))
		}
		return nil
	})
	return x, err
}

func (e *explainer) split(row []value.Value) (sequence []string, rest []value.Value) {
	width := len(e.past.Layout.Stored.Seq)
	return Texts(row[:width]), slices.Clone(row[width:])
}

// Texts gives the text of each value.
func Texts(values []value.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, v.Text)
	}
	return texts
}

// CompareSequences orders two sequences, or their first fields, of which the shorter comes first.
func CompareSequences(a, b []string, types []value.Type) int {
	for i := range min(len(a), len(b)) {
		if order := value.Compare(a[i], b[i], types[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func (e *explainer) read(ctx context.Context, queries program.Explanation) error {
	conn, l, roles := e.session.Conn, e.past.Layout, map[string]string{}
	err := conn.Query(ctx, queries.Roles, func(row []value.Value) error {
		sequence, rest := e.split(row)
		roles[strings.Join(sequence, "\x00")] = rest[0].Text
		if rest[0].Text == program.Truncated {
			truncate := render.Event{Sequence: sequence, Effect: rest[0].Text, Batch: engine.Integer(rest[1])}
			e.events = append(e.events, truncate)
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = conn.Query(ctx, queries.Events, func(row []value.Value) error {
		sequence, rest := e.split(row)
		event := render.Event{Sequence: sequence, Effect: program.LostTie, Batch: engine.Integer(rest[0])}
		event.Time = rest[4].Text
		if rest[1].Text != "true" {
			event.Effect = program.Undone
		} else if rest[2].Text == "true" {
			event.Effect = roles[strings.Join(sequence, "\x00")]
		}
		if rest[3].Text != "true" {
			event.Values, event.AsBefore = rest[5:5+len(l.Fields)], make([]bool, len(l.Fields))
			for i, flag := range rest[5+len(l.Fields):] {
				event.AsBefore[slices.Index(l.Values.Names(), l.Inheriting[i].Name)] = flag.Text == "true"
			}
		}
		e.events = append(e.events, event)
		return nil
	})
	if err == nil && queries.Repeats.Rows != nil {
		err = e.readRepeats(ctx, queries.Repeats)
	}
	if err == nil && l.Flow.Snapshots() {
		err = e.creditSnapshots(ctx)
	}
	if err != nil {
		return err
	}
	types := l.Flow.SequenceTypes()
	slices.SortStableFunc(e.events, func(a, b render.Event) int {
		return cmp.Or(CompareSequences(a.Sequence, b.Sequence, types), cmp.Compare(a.Batch, b.Batch))
	})
	return e.nameSources(ctx)
}

// readRepeats lists each batch that repeated an event, unless the event is stored as that batch's.
func (e *explainer) readRepeats(ctx context.Context, query ir.Query) error {
	whole := len(e.events)
	return e.session.Conn.Query(ctx, query, func(row []value.Value) error {
		sequence, rest := e.split(row)
		for batch := engine.Integer(rest[0]); batch <= engine.Integer(rest[1]); batch++ {
			listed := func(other render.Event) bool {
				overruled := other.Effect == program.LostTie && e.past.Layout.Flow.LastWins
				return other.Batch == batch && slices.Equal(other.Sequence, sequence) && !overruled
			}
			if e.past.BroughtEvents(batch) && !slices.ContainsFunc(e.events[:whole], listed) {
				e.events = append(e.events, render.Event{Sequence: sequence, Effect: program.Repeated, Batch: batch})
			}
		}
		return nil
	})
}

// creditSnapshots gives each event to the snapshot of its version, though a late one or an undo may have stored it.
// Of the events that are no longer stored, it keeps those that a snapshot brought which no longer holds its version.
func (e *explainer) creditSnapshots(ctx context.Context) error {
	holders, brought, err := e.past.Holders(ctx, e.scope...)
	var kept []render.Event
	for _, event := range e.events {
		switch version := store.SnapshotName(slices.Concat(event.Sequence, e.scope)...); {
		case event.Effect != program.Undone:
			event.Batch = holders[version].Last()
		case holders[version].Has(event.Batch) || !brought[version].Has(event.Batch):
			continue
		case e.past.Undos.Of(event.Batch) == 0:
			event.Effect = program.Replaced
		}
		kept = append(kept, event)
	}
	e.events = kept
	return err
}

func (e *explainer) nameSources(ctx context.Context) error {
	var batches []int64
	for _, event := range e.events {
		batches = append(batches, event.Batch)
	}
	sources := map[int64]string{}
	named := program.Batches{}.Add(batches...).Holds(schema.LedgerBatch)
	err := e.session.Store().EachEntry(ctx, named, func(entry store.Entry) error {
		sources[entry.Batch] = cmp.Or(entry.Source, string(entry.Kind))
		return nil
	})
	for i, event := range e.events {
		e.events[i].Source = sources[event.Batch]
		if e.past.Undos.Of(event.Batch) > 0 {
			e.events[i].Effect = program.Undone
		}
	}
	return err
}
