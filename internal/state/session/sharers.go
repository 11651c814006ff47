package session

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Sharers is the list of the flows that follow a log, in the schema of the flow's own tables. A flow that moves
// takes its log along, so the lists that it has been in name each other, and count as one.
type Sharers struct{ s *Session }

// Sharers gives that list.
func (s *Session) Sharers() Sharers { return Sharers{s} }

var errNotConnected = errors.New("the connection to the flow's database is lost")

// Read gives the flow's own entry, which is zero if it has none, and those of the others.
func (l Sharers) Read(ctx context.Context) (own store.Sharer, others []store.Sharer, err error) {
	s := l.s
	if s.Conn == nil {
		return own, nil, errNotConnected
	}
	schemas := []string{s.Meta.Schema()}
	for i := 0; i < len(schemas); i++ {
		all, err := s.Store().Captures(ctx, schemas[i])
		if err != nil {
			return own, nil, err
		}
		isOwnList := schemas[i] == schemas[0]
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if entry := all[name]; isOwnList && name == s.Meta.Stem() {
				own = entry
			} else if entry.List == "" {
				others = append(others, entry)
			} else if i == 0 {
				schemas = append(schemas, entry.List)
			}
		}
		if i == 0 && len(schemas) > 1 { // twice, since a flow can move from a list yet to be read to one that was
			schemas = slices.Repeat(schemas, 2)
		}
	}
	return own, others, nil
}

// Write sets its own. The zero entry takes it off the list.
func (l Sharers) Write(ctx context.Context, own store.Sharer) error {
	s := l.s
	if s.Conn == nil {
		return errNotConnected
	} else if own.Name == "" {
		return s.Store().SetCapture(ctx, own)
	}
	if err := l.ensureList(ctx); err != nil {
		return err
	}
	if s.State.Meaning == nil { // the entry is found only by way of some table of the flow's
		if err := s.Ensure(ctx, s.Meta.Failure); err != nil {
			return err
		}
	}
	return s.Store().SetCapture(ctx, own)
}

// ensureList may come before the flow's own tables, and so before their schema.
func (l Sharers) ensureList(ctx context.Context) error {
	s := l.s
	t := s.Meta.Captures
	if has, err := s.Store().Has(ctx, t); has || err != nil {
		return err
	}
	Making.Lock()
	defer Making.Unlock()
	if t.Schema != "" {
		if err := s.Prepare(ctx, []ir.Step{ir.Prepare.Step(ir.CreateSchema{Name: t.Schema}, "")}); err != nil {
			return err
		}
	}
	return s.Ensure(ctx, t)
}

// Move gives the steps that take the flow's entry to the list of another home, and those that drop a list which
// is left without flows. The first can be cut short at any point, since the entry is in the new list before it leaves
// the old, and the lists name each other before that.
func (l Sharers) Move(ctx context.Context, to schema.MetaTables) (before, after []ir.Step, err error) {
	lists, own, err := l.gather(ctx, to)
	if !l.s.Spec.Settings.Source.Captures() { // its account need not be able to read any list
		err = nil
	}
	if len(own) == 0 {
		return nil, nil, err
	}
	write := func(in, name string, entry store.Sharer) ir.Step {
		_, isListed := lists[in][name]
		return ir.Prepare.Step(entry.Write(schema.Captures(in), name, isListed), "")
	}
	before = []ir.Step{ir.Prepare.Step(ir.Create{Table: to.Captures}, "take the flow's place in its log along")}
	schemas := slices.Sorted(maps.Keys(lists))
	for _, in := range schemas {
		for _, other := range schemas {
			if other != in {
				before = append(before, write(in, flow.ReservedPrefix+other, store.Sharer{List: other}))
			}
		}
	}
	before = append(before, write(to.Schema(), to.Stem(), lists[own[0].in][own[0].name]))
	for _, at := range own {
		if at != (listing{to.Schema(), to.Stem()}) {
			before = append(before, write(at.in, at.name, store.Sharer{}))
			delete(lists[at.in], at.name)
		}
	}
	isFlow := func(entry store.Sharer) bool { return entry.List == "" }
	for _, in := range schemas {
		if strings.EqualFold(in, to.Schema()) || slices.ContainsFunc(slices.Collect(maps.Values(lists[in])), isFlow) {
			continue
		}
		delete(lists, in)
		for _, other := range slices.Sorted(maps.Keys(lists)) {
			after = append(after, write(other, flow.ReservedPrefix+in, store.Sharer{}))
		}
		after = append(after, ir.Prepare.Step(ir.Drop{Table: schema.Captures(in)}, "drop a list that has no flow left"))
	}
	return before, after, err
}

// listing is a row of a schema's list.
type listing struct{ in, name string }

// gather reads the lists of two homes and all that they name, by schema, and finds the flow in them.
func (l Sharers) gather(
	ctx context.Context, to schema.MetaTables,
) (lists map[string]map[string]store.Sharer, own []listing, err error) {
	s := l.s
	beside, err := s.TargetSchema(ctx)
	if err != nil {
		return nil, nil, err
	}
	lists = map[string]map[string]store.Sharer{}
	for schemas := []string{cmp.Or(s.Meta.Schema(), beside), to.Schema()}; len(schemas) > 0; schemas = schemas[1:] {
		in := schemas[0]
		if _, isRead := lists[in]; isRead {
			continue
		}
		all, err := s.Store().Captures(ctx, in)
		if err != nil {
			return nil, nil, err
		} else if all == nil && in != to.Schema() {
			continue
		}
		homes, err := s.homesIn(ctx, in)
		if err != nil {
			return nil, nil, err
		} else if in == beside {
			homes = append(homes, flow.Home{})
		}
		lists[in] = all
		for name, entry := range all {
			if entry.List != "" {
				schemas = append(schemas, entry.List)
			} else if slices.ContainsFunc(homes, func(home flow.Home) bool { return s.metaAt(home).Stem() == name }) {
				own = append(own, listing{in, name})
			}
		}
	}
	return lists, own, nil
}
