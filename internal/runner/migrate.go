package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/changelog"
	"github.com/scd2c/scd2c/internal/emit"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/spec"
)

// Proposal is what a command that changes a live flow does, or would do.
type Proposal struct {
	Lines []string
	SQL   string // empty if there is nothing to do
}

func (p *Proposal) addf(format string, args ...any) {
	p.Lines = append(p.Lines, fmt.Sprintf(format, args...))
}

func (s *session) script(p ir.Program) string { return emit.Script(s.conn.Dialect(), p) }

// changing runs a command that acts only if told to.
func (r *Runner) changing(ctx context.Context, act bool, f func(*session, *Proposal) error) (p Proposal, err error) {
	a := trying
	if act {
		a = writing
	}
	existing := *r
	existing.options.InMemoryIfMissing = true // a mistyped --db must not make a file
	err = existing.within(ctx, a, func(s *session) error { return f(s, &p) })
	return p, err
}

// Migrate brings the stored flow in line with the spec. Renames maps stored names of columns to the spec's.
func (r *Runner) Migrate(ctx context.Context, renames map[string]string, act bool) (Proposal, error) {
	return r.changing(ctx, act, func(s *session, p *Proposal) error {
		if s.migration != nil {
			program, undoes, err := s.settlement(ctx)
			if undoes {
				p.addf("call off the migration that was interrupted, since the spec no longer asks for it")
			} else {
				p.addf("finish the migration that was interrupted")
			}
			if p.SQL = s.script(program); err != nil || !act {
				return err
			}
			if err := s.finishMigration(ctx); err != nil {
				return err
			}
		}
		if _, err := s.live(); err != nil {
			return err
		}
		next, changes, err := s.resolve(findings{renames: s.undone(renames)})
		if err != nil {
			return err
		}
		if err := s.refuseChanges(changes, flow.Migration); err != nil {
			return err
		}
		if err := s.proposeSinks(ctx, p, next.Sinks); err != nil {
			return err
		}
		if next.JSON() != s.meaning.JSON() {
			if err := s.propose(ctx, p, next, changes, s.undone(renames), act); err != nil {
				return err
			}
		}
		if !act {
			return nil
		}
		return s.handOn(ctx, lower.New(next, lower.Options{}))
	})
}

// proposeSinks tells what handOn does to the sinks that are new, gone or moved.
func (s *session) proposeSinks(ctx context.Context, p *Proposal, sinks []flow.Sink) error {
	places, err := s.places(ctx)
	for _, place := range places {
		if change := sinkChange(sinks, place); change != "" {
			p.addf("%s", change)
		}
	}
	for _, sink := range sinks {
		if !slices.ContainsFunc(places, func(place changelog.Place) bool { return place.Sink == sink.Name }) {
			p.addf("send the present rows to the sink %s", sink.Name)
		}
	}
	return err
}

// undone leaves out the renames that an earlier go at the same command has made.
func (s *session) undone(renames map[string]string) map[string]string {
	left := map[string]string{}
	for from, to := range renames {
		_, hasOld := s.meaning.Column(from)
		if _, hasNew := s.meaning.Column(to); hasOld || !hasNew {
			left[from] = to
		}
	}
	return left
}

func (s *session) propose(ctx context.Context, p *Proposal, next *flow.Flow, changes []flow.Change, renames map[string]string, act bool) error {
	for _, c := range changes {
		p.addf("%s", describeChange(c))
	}
	if len(next.Horizon) > 0 {
		p.addf("history is recomputed only from the last compaction on, at %v", next.Horizon)
	}
	planned, err := s.planMigration(ctx, next, renames)
	if err != nil {
		return err
	}
	for _, sink := range planned.Restart {
		p.addf("the sink %s begins again with the present rows, since their form changes", sink)
	}
	program, err := s.remainingMigration(ctx, planned)
	if p.SQL = s.script(program); err != nil || !act {
		return err
	}
	return s.migrate(ctx, planned)
}

func (s *session) planMigration(ctx context.Context, next *flow.Flow, renames map[string]string) (*migration, error) {
	m := lower.NewMigration(s.storedFlow(), next, renames)
	if name, clashes := m.Clash(); clashes {
		return nil, fault.Usagef("the name %q would pass from one column to another\nhint: migrate twice, by way of a name that is free", name)
	}
	if err := s.conn.Run(ctx, m.Preflight(), nil); err != nil {
		return nil, err
	}
	if added := m.NewAggregates(); len(added) > 0 {
		catalog, err := s.conn.Catalog(ctx, added...)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(added, catalog.Has); i >= 0 {
			return nil, fmt.Errorf("the table %s exists and is not this flow's\nhint: give the aggregate another name", added[i])
		}
	}
	planned := &migration{From: json.RawMessage(s.meaning.JSON()), To: json.RawMessage(next.JSON()), Renames: renames}
	places, err := s.places(ctx)
	for _, place := range places {
		if m.Reshapes(place.Aggregate) {
			planned.Restart = append(planned.Restart, place.Sink)
		}
	}
	return planned, err
}

// migrate notes the migration before its first step, so that a later command can finish it.
func (s *session) migrate(ctx context.Context, planned *migration) error {
	if err := s.drain(ctx, planned.Restart, "the form of its rows is about to change"); err != nil {
		return err
	}
	if err := s.drainBeforeReadingAgain(ctx, planned); err != nil {
		return err
	}
	text, err := json.Marshal(planned)
	if err != nil {
		return err
	}
	if err := s.conn.Exec(ctx, s.books.StoreMigration(string(text))); err != nil {
		return err
	}
	s.migration = planned
	program, err := s.remainingMigration(ctx, planned)
	if err != nil {
		return err
	}
	return s.carryOut(ctx, program)
}

// drainBeforeReadingAgain empties the target's log before a column comes back to the spec.
// It then counts as new, and the batches that wait would lose their values of it.
func (s *session) drainBeforeReadingAgain(ctx context.Context, planned *migration) error {
	next, err := spec.Restore(planned.To)
	if err != nil {
		return err
	}
	for i, was := range s.meaning.Columns {
		if !was.Stored || was.Since == next.Columns[i].Since {
			continue
		}
		var names []string
		for _, sink := range s.spec.Settings.Sinks {
			if sink.Of == "" {
				names = append(names, sink.Name)
			}
		}
		return s.drain(ctx, names, "the column "+was.Name+" is about to be read again")
	}
	return nil
}
