package schema_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Between them, these have every stored table.
var everyTable = []string{`
target: t
keys: [who, item]
columns: {who: text, item: int, v: text}
source: {snapshots: true, scope: [who], absent_keys: keep, version_type: bigint}
on_bad_row: quarantine
output: {surrogate_key: sk, view: v}
aggregates: {a: {group_by: v, measures: {n: count(distinct item)}}}
sinks: {rows: {dir: rows}, groups: {of: a, dir: groups}}`, `
target: t
keys: [who]
sequence_by: [seq]
columns: {who: text, seq: int, v: text}
truncate_when: v = 'T'
source: {table: feed, cursor: seq}`, `
target: j
from: testdata/input.yaml
select: {v: v}`}

// tablesIn adds, by the name of its field, each table that a struct has or could have.
func tablesIn(v reflect.Value, found map[string][]*ir.Table) {
	for field, member := range v.Fields() {
		if !field.IsExported() {
			continue
		}
		switch member := member.Interface().(type) {
		case *ir.Table:
			name := v.Type().Name() + "." + field.Name
			found[name] = append(found[name], schema.Existing(member)...)
		case schema.MetaTables:
			tablesIn(reflect.ValueOf(member), found)
		case []*schema.Aggregate:
			for _, a := range member {
				tablesIn(reflect.ValueOf(*a), found)
			}
		}
	}
}

func TestEveryStoredTableSaysWhatItHolds(t *testing.T) {
	fields := map[string][]*ir.Table{}
	for _, text := range everyTable {
		s, err := spec.Parse("flow.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		f, err := s.Resolve(spec.Known{})
		if err != nil {
			t.Fatal(err)
		}
		f.KeepsIDs, f.Forgets = true, true
		l, own := schema.New(f), map[string][]*ir.Table{}
		tablesIn(reflect.ValueOf(*l), own)
		tables := slices.Concat(l.Needed(), l.Owned())
		for name, some := range own {
			fields[name], tables = append(fields[name], some...), append(tables, some...)
		}
		for _, table := range tables {
			i := slices.IndexFunc(l.Contents(), func(c schema.Contents) bool { return c.Table.Name == table.Name })
			if i >= 0 {
				checkColumns(t, l, l.Contents()[i])
			} else if table.View == nil {
				t.Errorf("Layout.Contents does not say what %s can hold of a key", table)
			}
		}
	}
	for name, tables := range fields {
		if len(tables) == 0 {
			t.Errorf("no spec of this test has %s", name)
		}
	}
}

// checkColumns finds the columns that could keep a key's values after the declared rows are gone.
func checkColumns(t *testing.T, l *schema.Layout, c schema.Contents) {
	wholeRows := []schema.Holding{schema.EventRows, schema.KeyRows, schema.Unused}
	if slices.Contains(wholeRows, c.Rows) || c.Rows == schema.Following && c.Own == nil {
		return
	}
	declared := ir.Names(c.Quotes, c.Places, c.Own)
	if c.Rows == schema.ScopeRows {
		declared = append(declared, l.Scope.Names()...)
	}
	for _, column := range c.Table.Columns {
		_, isTheUsers := l.Flow.Column(column.Name)
		if isFree := column.Type == value.Text.Type(); (isFree || isTheUsers) &&
			!slices.Contains(declared, column.Name) {
			t.Errorf("Layout.Contents does not say what the column %s of %s can hold", column.Name, c.Table)
		}
	}
}
