//go:build cgo

// Package phasetest runs single phases on a DuckDB in memory, for the tests beside them.
package phasetest

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2" // the driver

	"github.com/scd2c/scd2c/compiler/internal/planner"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Flow is a flow whose stored tables, input, events, losers and tagged rows exist, and are empty.
type Flow struct {
	*work.Space
	t       *testing.T
	db      *sql.DB
	dialect emit.Dialect
}

// New plans a spec for an engine with the given capabilities. Its steps run on DuckDB, whatever they are.
func New(t *testing.T, engine ir.Capabilities, text string) *Flow {
	t.Helper()
	f := &Flow{t: t, dialect: emit.Sealed(duckdb.Dialect()).Open()}
	s, err := spec.Parse("flow.yaml", []byte(text))
	f.Must(err)
	resolved, err := s.Resolve(spec.Known{})
	f.Must(err)
	l := schema.New(resolved)
	f.Space = work.NewSpace(l, planner.Choose(l, engine), program.Options{}, work.Applying)
	f.db, err = sql.Open("duckdb", "?threads=1")
	f.Must(err)
	f.db.SetMaxOpenConns(1) // work tables belong to a connection
	t.Cleanup(func() { f.Must(f.db.Close()) })
	steps := append(setup.Tables(f.Space), setup.Create(f.In.Table),
		setup.Create(f.Events), setup.Create(f.Losers), setup.Create(f.Tagged))
	f.Must(f.Run(steps))
	return f
}

// Run executes steps, after making the other work tables that they use.
func (f *Flow) Run(steps []ir.Step) error {
	var all []ir.Step
	for _, s := range f.CreateTables(steps) {
		if t := s.Statement.(ir.Create).Table; t != f.In.Table && t != f.Events && t != f.Losers && t != f.Tagged {
			all = append(all, s)
		}
	}
	all = append(all, steps...)
	f.Must(ir.Verify(all))
	_, err := f.db.Exec(emit.Script(f.dialect, ir.Program{Before: all}))
	return err
}

// Exec runs SQL.
func (f *Flow) Exec(sql string) {
	f.t.Helper()
	_, err := f.db.Exec(sql)
	f.Must(err)
}

// Want compares the rows of a query, sorted, with lines of values such as "7 Ann NULL".
func (f *Flow) Want(query string, lines ...string) {
	f.t.Helper()
	const asText = `SELECT COALESCE(string_agg(line, chr(10) ORDER BY line), '')
		FROM (SELECT concat_ws(' ', UNPACK(COALESCE(COLUMNS(*)::VARCHAR, 'NULL'))) AS line FROM (%s))`
	var got string
	f.Must(f.db.QueryRow(fmt.Sprintf(asText, query)).Scan(&got))
	if want := strings.Join(lines, "\n"); got != want {
		f.t.Errorf("%s gives\n%s\nwant\n%s", query, got, want)
	}
}

// Must ends the test at an error.
func (f *Flow) Must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
