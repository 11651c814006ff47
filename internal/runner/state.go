package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/value"
)

// state is what the database holds of the flow.
type state struct {
	meaning   *flow.Meaning // nil if there is none
	migration *migration    // one that was begun and not finished
	lastBatch int64
}

// born reports whether a batch was ever committed. Until then the flow's tables are only left-overs.
func (s *state) born() bool { return s.meaning != nil && s.lastBatch > 0 }

// migration is stored while one is under way, so that it can be finished or undone whatever the spec says by then.
type migration struct {
	From    json.RawMessage   `json:"from"`
	To      json.RawMessage   `json:"to"`
	Renames map[string]string `json:"renames,omitempty"`
	Restart []string          `json:"restart_sinks,omitempty"`
}

var errUnfinished = fault.Usagef("a migration of this flow was interrupted\nhint: scd2c migrate --yes finishes it")

func (s *session) load(ctx context.Context) error {
	s.state = state{}
	catalog, err := s.conn.Catalog(ctx, s.books.Record, s.books.Ledger)
	if err != nil || !catalog.Has(s.books.Record) {
		return err
	}
	format, err := s.conn.Number(ctx, s.books.FormatOfRecord())
	if err != nil || format == 0 {
		return err
	}
	if format > lower.FormatVersion {
		return fmt.Errorf("the flow %s is stored in format %d, and this scd2c knows only up to %d\nhint: upgrade scd2c", s.spec.Target, format, lower.FormatVersion)
	}
	record, err := s.conn.Row(ctx, s.books.ReadRecord())
	if err != nil {
		return err
	}
	if s.meaning, err = spec.Restore([]byte(record[0].Text)); err == nil && record[1].Valid {
		err = json.Unmarshal([]byte(record[1].Text), &s.migration)
	}
	if err != nil {
		return fmt.Errorf("cannot read the meaning stored in %s: %s\nhint: it was edited, or written by a later scd2c", s.books.Record, err.Error())
	}
	if catalog.Has(s.books.Ledger) {
		s.lastBatch, err = s.conn.Number(ctx, s.books.LastBatch())
	}
	return err
}

// findings are what an input adds to a spec and to the stored flow.
type findings struct {
	columns []value.Column
	version value.Type
	renames map[string]string
}

// resolve completes the spec, and compares it with the stored flow if there is one.
func (s *session) resolve(found findings) (*flow.Flow, []flow.Change, error) {
	known := spec.Known{Version: found.version}
	var optional []string
	if s.born() {
		for _, c := range s.meaning.InputColumns() {
			for from, to := range found.renames {
				if strings.EqualFold(from, c.Name) {
					c.Name = to
				}
			}
			if c.Found {
				optional = append(optional, c.Name)
			}
			if c.Found || !s.spec.HasColumns() {
				known.Columns = append(known.Columns, c.Column)
			}
		}
		if !s.meaning.Version.WidensTo(known.Version) || !known.Version.IsMoment() {
			known.Version = s.meaning.Version
		}
		for _, c := range found.columns {
			optional = append(optional, c.Name)
		}
	}
	known.Columns = append(known.Columns, found.columns...)
	next, err := s.spec.Resolve(known)
	if err != nil || !s.born() {
		return next, nil, err
	}
	for i, c := range next.Columns {
		next.Columns[i].Found = c.Found || !s.spec.HasColumns() && slices.Contains(optional, c.Name)
	}
	if next.Unavailable == "" { // stored events may still inherit because of it
		next.Unavailable = s.meaning.Unavailable
	}
	merged, changes := flow.Evolve(*s.meaning, next.Meaning, found.renames, s.lastBatch+1)
	return &flow.Flow{Meaning: merged, Settings: next.Settings}, changes, nil
}

// refuseChanges fails if any change needs more than the most that the command may do.
func (s *session) refuseChanges(changes []flow.Change, most flow.Need) error {
	var lines []string
	worst := most
	for _, c := range changes {
		if c.Needs > most {
			lines, worst = append(lines, "  "+describeChange(c)), max(worst, c.Needs)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	path := s.spec.Settings.SpecPath
	hint := fmt.Sprintf("scd2c migrate %s shows what this would do, and with --yes does it", path)
	if worst == flow.Impossible {
		hint = "change the spec back, or give it another target and replay the feed"
	}
	return fault.Usagef("%s changes the meaning of the flow %s:\n%s\nhint: %s", path, s.spec.Target, strings.Join(lines, "\n"), hint)
}

func describeChange(c flow.Change) string {
	text := fmt.Sprintf("%s: was %s, now %s", c.Key, c.Old, c.New)
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}

// ownTables lists those of a flow's tables that exist and are its own.
func (s *session) ownTables(ctx context.Context, tables []*ir.Table) ([]*ir.Table, error) {
	catalog, err := s.conn.Catalog(ctx, tables...)
	seen := map[string]bool{}
	return slices.DeleteFunc(tables, func(t *ir.Table) bool {
		marker, named := lower.Marker(t)
		repeated := seen[t.String()]
		seen[t.String()] = true
		return repeated || !catalog.Has(t) || named && !slices.Contains(catalog.Columns(t), marker)
	}), err
}

// clearLeftovers drops the tables of a flow whose first batch never committed.
func (s *session) clearLeftovers(ctx context.Context) error {
	if s.meaning == nil || s.born() {
		return nil
	}
	leftover := lower.New(s.storedFlow(), lower.Options{})
	tables, err := s.ownTables(ctx, leftover.Owned())
	if err != nil {
		return err
	}
	if slices.Contains(tables, leftover.History) {
		if rows, err := s.conn.Number(ctx, lower.CountRows(leftover.History)); err != nil {
			return err
		} else if rows > 0 {
			return fmt.Errorf("the flow %s has rows but no batch in its ledger %s\nhint: restore the ledger, or let scd2c reset start the flow again", s.spec.Target, s.books.Ledger)
		}
	}
	s.state = state{}
	return s.conn.Run(ctx, leftover.Reset(tables).Before, nil)
}

// abandon leaves the database as it was, after a first batch that failed.
func (s *session) abandon(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	if s.conn != nil && s.access == writing && !s.born() && s.load(ctx) == nil {
		_ = s.clearLeftovers(ctx) // the next run would do it too
	}
}

// prepare checks and creates a flow's tables. It passes over what exists, which an account may not be allowed to create.
func (s *session) prepare(ctx context.Context, steps []ir.Step) error {
	tables := []*ir.Table{s.books.Record}
	for _, step := range steps {
		if create, ok := step.Statement.(ir.Create); ok && !create.Table.Work {
			tables = append(tables, create.Table)
		}
	}
	if len(tables) == 1 {
		return s.conn.Run(ctx, steps, nil)
	}
	catalog, err := s.conn.Catalog(ctx, tables...)
	if err != nil {
		return err
	}
	return s.conn.Run(ctx, slices.DeleteFunc(slices.Clone(steps), func(step ir.Step) bool {
		switch statement := step.Statement.(type) {
		case ir.Create:
			return !statement.Table.Work && catalog.Has(statement.Table)
		case ir.CreateSchema:
			return catalog.Has(s.books.Record)
		}
		return false
	}), nil)
}

// transact runs steps as one transaction.
func (s *session) transact(ctx context.Context, steps []ir.Step) error {
	if len(steps) == 0 {
		return nil
	}
	return s.conn.Transaction(ctx, func() error { return s.conn.Run(ctx, steps, nil) })
}

// execute runs a whole program.
func (s *session) execute(ctx context.Context, p ir.Program) error {
	if err := ir.Verify(p.Before, p.Transaction, p.After); err != nil {
		return err
	}
	if err := s.prepare(ctx, p.Before); err != nil {
		return err
	}
	if err := s.transact(ctx, p.Transaction); err != nil {
		return err
	}
	return s.conn.Run(ctx, p.After, nil)
}

// rehearse runs a program's transaction, calls look, and rolls back.
func (s *session) rehearse(ctx context.Context, p ir.Program, found func(ir.Step, []value.Value), look func() error) error {
	defer s.conn.Rollback()
	if err := s.prepare(ctx, p.Before); err != nil {
		return err
	}
	if err := s.conn.Begin(ctx); err != nil {
		return err
	}
	if err := s.conn.Run(ctx, p.Transaction, found); err != nil {
		return err
	}
	return look()
}

// trial makes stand-ins for a flow's tables, private to the session, and copies into them those of the stored flow's that wanted picks.
func (s *session) trial(ctx context.Context, f flow.Flow, options lower.Options, wanted func(live *lower.Flow, t *ir.Table) bool) (*lower.Flow, error) {
	f.Logged, f.Sinks, f.Aggregates = false, nil, slices.Clone(f.Aggregates)
	for i := range f.Aggregates {
		f.Aggregates[i].Logged = false
	}
	options.Scratch = true
	trial := lower.New(&f, options)
	steps := trial.Prepare()
	if s.born() {
		live := lower.New(s.storedFlow(), lower.Options{})
		catalog, err := s.conn.Catalog(ctx, live.Owned()...)
		if err != nil {
			return nil, err
		}
		steps = append(steps, trial.CopyFrom(live, func(t *ir.Table) bool { return catalog.Has(t) && wanted(live, t) })...)
	}
	return trial, s.conn.Run(ctx, steps, nil)
}
