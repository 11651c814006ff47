package session

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// loadOwn reads the flow's state from wherever it is. A flow is new only if no schema has a table of its.
func (s *Session) loadOwn(ctx context.Context) (err error) {
	home := s.Meta.Home
	if !s.State.HasBatches() {
		home, err = s.NewHome(ctx)
	}
	if err == nil {
		err = s.loadFrom(ctx, home, false)
	}
	if err != nil || s.State.HasBatches() {
		return err
	}
	homes, catalog, err := s.find(ctx)
	for _, found := range homes {
		if m := s.metaAt(found); found != home || hasMeaning(catalog, m) && s.State.Meaning == nil {
			return s.loadFrom(ctx, found, catalog.Has(m.Moving()))
		}
	}
	return err
}

func hasMeaning(c engine.Catalog, m schema.MetaTables) bool {
	return c.Has(m.Flow) || c.Has(m.Moving())
}

// find gives the home that has the flow's meaning, or if there is none, those that have what a flow can have without.
func (s *Session) find(ctx context.Context) ([]flow.Home, engine.Catalog, error) {
	homes, catalog, err := s.Homes(ctx, func(home flow.Home) []*ir.Table { return s.metaAt(home).Anchors() })
	lacksMeaning := func(home flow.Home) bool { return !hasMeaning(catalog, s.metaAt(home)) }
	isSettled := func(home flow.Home) bool { return catalog.Has(s.metaAt(home).Flow) }
	switch whole := slices.DeleteFunc(slices.Clone(homes), lacksMeaning); {
	case err != nil:
		return nil, nil, err
	case len(whole) == 0:
		return homes, catalog, nil
	case len(whole) == 1:
		return whole, catalog, nil
	case s.Conn.Capabilities().MovesInSteps && !slices.ContainsFunc(whole, isSettled):
		home, err := s.WholeCopy(ctx, whole, func(home flow.Home) *ir.Table { return s.metaAt(home).Moving() })
		return []flow.Home{home}, catalog, err
	default:
		return nil, nil, diag.Schema.Errorf("the flow %s has tables both %s and %s", s.Spec.Target, whole[0], whole[1]).
			WithHint("drop those of the two whose ledger lacks the flow's batches")
	}
}

// WholeCopy says which of the homes that a stopped move has left a table in has all its rows.
func (s *Session) WholeCopy(
	ctx context.Context, homes []flow.Home, tableAt func(flow.Home) *ir.Table,
) (whole flow.Home, err error) {
	most := int64(-1)
	for _, home := range homes {
		if rows, err := s.Conn.Count(ctx, tableAt(home).Rows()); err != nil {
			return whole, err
		} else if rows > most {
			whole, most = home, rows
		}
	}
	return whole, nil
}

// RefuseSecondHome follows the making of a flow. Without a lock, a spec with another state_schema may have made it too.
func (s *Session) RefuseSecondHome(ctx context.Context) (err error) {
	if !s.Conn.Capabilities().Locks {
		_, _, err = s.find(ctx)
	}
	return err
}

func (s *Session) metaAt(home flow.Home) schema.MetaTables {
	return schema.NewMetaTables(s.Spec.Target, home)
}

// TargetSchema is the target's schema, also if the spec leaves it out. It is empty if the database has no default.
func (s *Session) TargetSchema(ctx context.Context) (_ string, err error) {
	if s.Spec.Target.Schema != "" {
		return s.Spec.Target.Schema, nil
	} else if s.defaultSchema == "" {
		_, err = s.Conn.Find(ctx, nil, engine.Text(ir.DefaultSchema, &s.defaultSchema))
	}
	return s.defaultSchema, err
}

// NewHome is where the spec puts tables that are made or moved now.
func (s *Session) NewHome(ctx context.Context) (flow.Home, error) {
	home := s.wanted
	if !home.IsDefault() {
		return home, nil
	}
	_, isOthers, err := s.shortNames(ctx, home)
	if err != nil || !isOthers {
		return home, err
	}
	home.Of, err = s.TargetSchema(ctx)
	if err == nil && home.Of == "" {
		err = diag.Spec.Errorf("%s has no default schema for %s", s.DB.Name(), s.Spec.Target).
			WithHint("write the target as schema.table")
	}
	return home, err
}

// shortNames reports whose the names of a home that IsDefault are, unless they are free.
func (s *Session) shortNames(ctx context.Context, home flow.Home) (isOwn, isOthers bool, err error) {
	if has, err := s.Store().Has(ctx, s.metaAt(home).Default()); !has {
		return false, false, err
	}
	return s.readDefault(ctx, home)
}

func (s *Session) readDefault(ctx context.Context, home flow.Home) (isOwn, isOthers bool, err error) {
	m := s.metaAt(home)
	var rows, others int64
	err = s.Conn.Totals(ctx, m.Default().Rows(), engine.Int(ir.Count(), &rows),
		engine.Int(ir.CountIf(m.IsOthers()), &others))
	return rows > 0 && others == 0, others > 0, err
}

// MakeHome comes before a new flow stores anything, a failure included, under names that another could yet take.
func (s *Session) MakeHome(ctx context.Context) error {
	if s.State.Meaning != nil || !s.Meta.Home.IsDefault() {
		return nil
	}
	Making.Lock()
	defer Making.Unlock()
	if err := s.Prepare(ctx, s.Meta.MakeHome()); err != nil {
		return err
	}
	return s.Load(ctx)
}

// homesIn lists the homes that the flow can have in a state schema.
func (s *Session) homesIn(ctx context.Context, name string) ([]flow.Home, error) {
	of, err := s.TargetSchema(ctx)
	if err != nil || of == "" {
		return nil, err
	}
	homes := []flow.Home{{Schema: name, Of: of}, {Schema: name}}
	if isOwn, _, err := s.shortNames(ctx, homes[1]); !isOwn {
		return homes[:1], err
	}
	return homes, nil
}

// schemasWith lists those that have one of the flow's tables, under its long name or its short one. A short name may
// be that of a flow in another default schema, whose tables can be closed to the account, or be dropped meanwhile.
func (s *Session) schemasWith(ctx context.Context, long, short []*ir.Table) ([]string, error) {
	schemas, err := s.Conn.SchemasWith(ctx, slices.Concat(long, short))
	if err != nil || len(schemas) == 0 {
		return nil, err
	}
	sure, err := s.Conn.SchemasWith(ctx, long)
	return slices.DeleteFunc(schemas, func(name string) bool {
		if slices.Contains(sure, name) {
			return false
		}
		isOwn, _, err := s.readDefault(ctx, flow.Home{Schema: name})
		return !isOwn && !retry.Transient(err) // homesIn asks again
	}), err
}

// Homes lists those in the whole database that have any of some tables of the flow's.
func (s *Session) Homes(
	ctx context.Context, tablesAt func(flow.Home) []*ir.Table,
) ([]flow.Home, engine.Catalog, error) {
	of, err := s.TargetSchema(ctx)
	if err != nil {
		return nil, nil, err
	}
	tablesIn := func(name string) []*ir.Table {
		return slices.Concat(tablesAt(flow.Home{Schema: name, Of: of}), tablesAt(flow.Home{Schema: name}))
	}
	schemas, err := s.schemasWith(ctx, tablesAt(flow.Home{Schema: "any", Of: of}), tablesAt(flow.Home{Schema: "any"}))
	if err != nil {
		return nil, nil, err
	}
	homes, tables := []flow.Home{{}}, tablesAt(flow.Home{})
	for _, name := range schemas {
		if name != s.wanted.Schema && strings.EqualFold(name, s.wanted.Schema) { // to some engines they are one
			if catalog, err := s.Conn.Catalog(ctx, tablesIn(s.wanted.Schema)...); err != nil {
				return nil, nil, err
			} else if len(catalog) > 0 {
				name = s.wanted.Schema
			}
		}
		some, err := s.homesIn(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		for _, home := range some {
			homes, tables = append(homes, home), append(tables, tablesAt(home)...)
		}
	}
	catalog, err := s.Conn.Catalog(ctx, tables...)
	isEmpty := func(home flow.Home) bool { return !slices.ContainsFunc(tablesAt(home), catalog.Has) }
	return slices.DeleteFunc(homes, isEmpty), catalog, err
}

// RefuseHidden keeps a flow from passing for gone while its target is there.
func (s *Session) RefuseHidden(ctx context.Context) error {
	if s.State.Meaning != nil {
		return nil
	}
	if own, err := s.OwnTables(ctx, []*ir.Table{s.Meta.WriterLock()}); len(own) == 0 {
		return err
	}
	return diag.Schema.Errorf("%s is a flow's target, and this account sees none of that flow's other tables",
		s.Spec.Target).
		WithHint("give it rights in the flow's state_schema; if those tables are gone for good, drop the target too")
}

// Misplaced reports whether the flow's tables are not all where its spec says.
func (s *Session) Misplaced() bool { return s.State.Moving || s.Meta.Home.Schema != s.wanted.Schema }

func (s *Session) refuseMisplaced() error {
	path := s.Spec.Settings.SpecPath
	switch {
	case s.FollowsState || !s.Misplaced():
		return nil
	case s.State.Moving:
		return diag.Spec.Errorf("the tables of the flow %s are being moved to another schema", s.Spec.Target).
			WithHint("if that was interrupted, scd2c migrate %s --yes takes them to where the spec says", path)
	}
	return diag.Spec.Errorf("the flow %s has its own tables %s, and %s puts them %s",
		s.Spec.Target, s.Meta.Home, path, s.wanted).
		WithHint("scd2c migrate %s shows what would move, and with --yes moves it; or change state_schema back", path)
}

// checkWanted comes before the schema is made, which would also break the user's own names that start with the file's.
func (s *Session) checkWanted() error {
	file, _, _ := strings.Cut(filepath.Base(s.DB.FullName()), ".")
	if !s.DB.Embedded() || file == "" || !strings.EqualFold(file, s.wanted.Schema) {
		return nil
	}
	return diag.Spec.Errorf("state_schema has the name of the file %s, and the database cannot tell the two apart",
		s.DB.Name()).WithHint("choose another, such as %s_state", s.wanted.Schema)
}
