package quarantine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"sort"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Contexts is what a batch stores so that its quarantined records can be read again. Its JSON is stored.
type Contexts struct {
	Epoch    int64            `json:"epoch,omitempty"`
	Contexts []contextFromRow `json:"contexts"`
}

// contextFromRow holds for the rows from an arrival on, until the next.
type contextFromRow struct {
	Arrival int64 `json:"arrival"`
	format.Context
}

// Add takes the rows in the order of their arrival.
func (all *Contexts) Add(arrival int64, c format.Context) {
	if n := len(all.Contexts); n == 0 || !reflect.DeepEqual(all.Contexts[n-1].Context, c) {
		all.Contexts = append(all.Contexts, contextFromRow{arrival, c})
	}
}

// Save belongs in the transaction that has set the rows aside.
func (all *Contexts) Save(ctx context.Context, s *session.Session, batch int64) error {
	if len(all.Contexts) == 0 {
		return nil
	}
	if slices.ContainsFunc(all.Contexts, func(c contextFromRow) bool { return c.Place != nil }) {
		rows, err := s.Store().Quarantined(ctx, s.Meta.Quarantine, only(batch)) // which lack those of forgotten keys
		if err != nil {
			return err
		}
		all.keepFor(rows)
	}
	text, _ := json.Marshal(all) // texts and numbers cannot fail
	return s.Store().SetPosition(ctx, store.BadRowContexts(batch), string(text))
}

func only(batch int64) program.Span { return program.Span{First: batch, Last: batch} }

// keepFor drops the contexts that none of the rows needs, since a path can hold a key.
func (all *Contexts) keepFor(rows []store.BadRow) {
	needed := map[int64]bool{}
	for _, row := range rows {
		if i := all.index(row.Arrival); i >= 0 {
			needed[all.Contexts[i].Arrival] = true
		}
	}
	all.Contexts = slices.DeleteFunc(all.Contexts, func(c contextFromRow) bool { return !needed[c.Arrival] })
}

// index is that of a row's context, or -1.
func (all *Contexts) index(arrival int64) int {
	return sort.Search(len(all.Contexts), func(i int) bool { return all.Contexts[i].Arrival > arrival }) - 1
}

// ContextsLeft gives the contexts that have paths, as they must be once some rows of the tables are erased.
func ContextsLeft(
	ctx context.Context, s store.Store, tables []*ir.Table, erased []program.HeldRow,
) (map[string]string, error) {
	stored, err := s.ContextsWith(ctx, `"place"`)
	if err != nil {
		return nil, err
	}
	isErased := map[[2]int64]bool{}
	for _, row := range erased {
		isErased[[2]int64{row.Batch, row.Arrival}] = true
	}
	changed := map[string]string{}
	for batch, text := range stored {
		var all Contexts
		if err := json.Unmarshal([]byte(text), &all); err != nil {
			return nil, err
		}
		var left []store.BadRow
		for _, t := range tables {
			rows, err := s.Quarantined(ctx, t, only(batch))
			if err != nil {
				return nil, err
			}
			left = append(left, slices.DeleteFunc(rows, func(r store.BadRow) bool {
				return isErased[[2]int64{batch, r.Arrival}]
			})...)
		}
		all.keepFor(left)
		if now, _ := json.Marshal(all); string(now) != text { // it has just been read from JSON
			changed[store.BadRowContexts(batch)] = string(now)
		}
	}
	return changed, nil
}

// readContexts gives none for a batch that has stored none.
func readContexts(ctx context.Context, s *session.Session, batch int64) (all Contexts, err error) {
	text, err := s.Position(ctx, store.BadRowContexts(batch))
	err = cmp.Or(err, json.Unmarshal([]byte(cmp.Or(text, "{}")), &all))
	return all, err
}

// at is the context of a row, when it is read again under an epoch.
func (all *Contexts) at(arrival, epoch int64) (c format.Context) {
	if i := all.index(arrival); i >= 0 {
		c = all.Contexts[i].Context
	}
	c.Lossy = c.Lossy || all.Epoch != epoch
	return c
}

// asOfBatch reads the records of an earlier batch: they have the names of that day, and lack the
// columns that came since.
func asOfBatch(config format.Config, f *flow.Meaning, batch int64) format.Config {
	mappings := flow.Mappings{}
	maps.Copy(mappings, config.Mappings)
	config.Mappings, config.Columns = mappings, slices.Clone(config.Columns)
	for i, c := range config.Columns {
		mapping := mappings.Of(c.Name)
		if former := f.FormerNames(c.Name, batch); len(former) > 0 {
			mapping.From = append(former, mapping.From...)
			mappings[strings.ToLower(c.Name)] = mapping
		} else if now, _ := f.Column(c.Name); now.Since > batch {
			config.Columns[i].Optional = true
			// The record's field of this name is another column's.
			if f.WasRenamed(c.Name, batch) && !mappings.Has(c.Name) {
				mappings[strings.ToLower(c.Name)] = flow.Mapping{From: []string{flow.ReservedPrefix + c.Name}}
			}
		}
	}
	return config
}
