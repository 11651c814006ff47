package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// State is what the database holds of a flow.
type State struct {
	Meaning   *flow.Meaning // nil if there is none
	Migration *Migration    // one that was begun and not finished
	LastBatch int64
	Format    int64      // as it was when the state was loaded
	Home      *flow.Home // nil if no database was asked
	Moving    bool       // its tables are on their way to another home, which counts as a Migration

	Readers  []store.Reader // the joined flows that read it
	Upstream flow.Upstream  // the flows that it reads

	hasPositions bool // that table is known to exist
}

// HasBatches reports whether a batch was ever committed. Until then the flow's tables are only left-overs.
func (s State) HasBatches() bool { return s.Meaning != nil && s.LastBatch > 0 }

// KeepsForgotten reports whether a reset has left the flow with nothing but its forgotten keys.
func (s State) KeepsForgotten() bool {
	return s.Meaning != nil && s.LastBatch == 0 && s.Meaning.Forgets
}

// Migration is stored while one is under way, so that it can be finished or called off whatever the spec says by then.
type Migration struct {
	From    json.RawMessage   `json:"from"`
	To      json.RawMessage   `json:"to"`
	Renames map[string]string `json:"renames,omitempty"`
	Restart []string          `json:"restart_sinks,omitempty"`
}

// The states in which most commands cannot work.
var (
	ErrUnfinished = diag.Spec.Errorf("a migration of this flow was interrupted").
			WithHint("scd2c migrate --yes finishes it")
	ErrNoFlow = errors.New("has no batch")
)

// Load reads the state again.
func (s *Session) Load(ctx context.Context) error {
	if err := s.loadOwn(ctx); err != nil {
		return err
	}
	if err := s.refuseMisplaced(); err != nil {
		return err
	}
	err := s.loadUpstream(ctx)
	if m := s.State.Meaning; m != nil {
		m.Join = s.WithSettings(*m).Join
	}
	return err
}

// useHome also takes along what stands in for the lock, on an engine without any.
func (s *Session) useHome(ctx context.Context, home flow.Home) error {
	was := s.Meta.Home
	s.Meta, s.State = s.metaAt(home), State{Home: &home}
	switch {
	case home == was || s.isGuest:
	case s.locks():
		return s.Conn.CatchUp(ctx, s.Meta.WriterLock())
	default:
		s.Conn.WorkBeside(s.Meta.WriterLock())
	}
	return nil
}

func (s *Session) loadFrom(ctx context.Context, home flow.Home, isMoving bool) error {
	if err := s.useHome(ctx, home); err != nil {
		return err
	}
	meta := s.Meta
	if isMoving {
		meta.Flow, s.State.Moving, s.State.Migration = meta.Moving(), true, &Migration{}
	}
	books := store.New(s.Conn, meta)
	look, tables := s.Conn.Catalog, []*ir.Table{meta.Flow, meta.Ledger, meta.Readers}
	if s.Access == Write && !isMoving {
		look, tables = s.Conn.Survey, s.Meta.Usual()
	}
	catalog, err := look(ctx, tables...)
	if catalog.Has(s.Meta.Readers) {
		s.State.Readers, err = s.Store().Readers(ctx)
	}
	if err != nil || !catalog.Has(meta.Flow) {
		return err
	}
	format, err := books.Format(ctx)
	if err != nil || format == 0 {
		return err
	}
	if format > schema.FormatVersion {
		return diag.Schema.Errorf("the flow %s is stored in format %d, and this scd2c knows only up to %d",
			s.Spec.Target, format, schema.FormatVersion).
			WithHint("upgrade scd2c")
	}
	s.State.Format = format
	meaning, migration, err := books.Meaning(ctx)
	if err != nil {
		return err
	}
	s.State.Meaning, err = spec.Restore([]byte(meaning))
	if err == nil && migration != "" {
		err = json.Unmarshal([]byte(migration), &s.State.Migration)
	}
	if err != nil {
		return diag.Schema.Errorf("cannot read the meaning stored in %s: %s", s.Meta.Flow, err.Error()).
			WithHint("it was edited, or written by a later scd2c")
	}
	s.State.Meaning.Home = home
	if catalog.Has(s.Meta.Ledger) {
		s.State.LastBatch, err = s.Store().LastBatch(ctx)
	}
	return err
}

// StoredFlow is the stored meaning with the spec's settings.
func (s *Session) StoredFlow() *flow.Flow { return s.WithSettings(*s.State.Meaning) }

// WithSettings completes a meaning with the spec's settings. A joined one is bound to its inputs, if it fits them.
func (s *Session) WithSettings(m flow.Meaning) *flow.Flow {
	if m.IsJoined() && !m.Join.IsBound() {
		bound, _ := bind(&m, s.State.Upstream) // LiveJoin tells why not
		m.Join = cmp.Or(bound, m.Join)
	}
	m.Home = s.Meta.Home
	f := &flow.Flow{Meaning: m, Settings: s.Spec.Settings}
	f.HasReaders = len(s.State.Readers) > 0
	if m.IsJoined() {
		f.KeepUndo = 0
	}
	return f
}

// NoEvents refuses a command that a joined flow cannot have.
func (c Config) NoEvents(command string) error {
	var paths []string
	for _, input := range c.Spec.Upstream() {
		paths = append(paths, input.Settings.SpecPath)
	}
	return diag.Spec.Errorf("%s is a joined flow, and so has no events for %s", c.Spec.Target, command).
		WithHint("use it on a flow upstream, and this one follows: %s",
			cmp.Or(strings.Join(paths, ", "), "see its spec"))
}

// Live returns the tables of the stored flow, for a command that does not apply the spec.
func (s *Session) Live() (*schema.Layout, error) {
	switch {
	case s.State.Migration != nil:
		return nil, ErrUnfinished
	case !s.State.HasBatches():
		return nil, diag.Schema.Errorf("the flow %s %w in %s yet", s.Spec.Target, ErrNoFlow, s.DB.Name()).
			WithHint("scd2c run applies the first; --db or SCD2C_DB names another database")
	}
	return schema.New(s.StoredFlow()), nil
}
