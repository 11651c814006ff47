package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// DBTSources is dbt's file of sources for some flows. Each schema is a source.
type DBTSources struct {
	WarnAfter, ErrorAfter time.Duration

	tables map[string]string // the YAML of each schema's
}

// YAML is the file.
func (s *DBTSources) YAML() string {
	text := "# Written by scd2c export dbt.\nsources:\n"
	for _, name := range slices.Sorted(maps.Keys(s.tables)) {
		text += "  - name: " + scalar(asWord(name)) + "\n    schema: " + scalar(name) +
			"\n    quoting: {schema: true, identifier: true}\n    tables:\n" + s.tables[name]
	}
	return text
}

// Add lists a flow's target and its aggregates.
func (s *DBTSources) Add(ctx context.Context, config session.Config) error {
	f, dialect, err := inspect.Intended(ctx, config, true)
	if err != nil {
		return err
	}
	home, err := schemaOf(ctx, config)
	if err != nil {
		return err
	}
	w := sourceWriter{Layout: schema.New(f), dialect: dialect, home: home,
		freshness: "{warn_after: " + period(s.WarnAfter) + ", error_after: " + period(s.ErrorAfter) + "}"}
	w.target()
	for _, a := range w.Aggregates {
		w.table(a.Table, a.Table)
		w.columns(ir.Optional(a.Shown()...), nil)
	}
	if w.err != nil {
		return w.err
	} else if s.tables == nil {
		s.tables = map[string]string{}
	}
	s.tables[home] += w.String()
	return nil
}

// schemaOf finds the target's. Left out, dbt would take the source's name for it.
func schemaOf(ctx context.Context, config session.Config) (name string, err error) {
	if name := config.Spec.Target.Schema; name != "" {
		return name, nil
	}
	err = config.With(ctx, session.Read, func(s *session.Session) error {
		name, err = s.TargetSchema(ctx)
		return err
	})
	if errors.Is(err, engine.ErrNoFile) { // that of a new file
		return "main", nil
	}
	return name, err
}

func period(d time.Duration) string {
	if d%time.Hour == 0 {
		return fmt.Sprintf("{count: %d, period: hour}", d/time.Hour)
	}
	return fmt.Sprintf("{count: %d, period: minute}", (d+time.Minute-1)/time.Minute)
}

// sourceWriter writes the tables of one flow.
type sourceWriter struct {
	writer
	*schema.Layout
	dialect         emit.Dialect
	home, freshness string
	err             error
}

// checked refuses a name that dbt would run as Jinja, or would not quote. It has no way to escape one everywhere.
func (w *sourceWriter) checked(name string) string {
	if strings.ContainsAny(name, "{}\"`\\") {
		w.err = diag.Spec.Errorf("dbt would not take the name %q as it stands", name).
			WithHint("rename it, without braces, quotes or backslashes")
	}
	return name
}

func (w *sourceWriter) quote(name string) string { return w.dialect.Quote(w.checked(name)) }

func (w *sourceWriter) relation(t *ir.Table) string {
	return w.quote(cmp.Or(t.Schema, w.home)) + "." + w.quote(t.Name)
}

// table starts an entry, which has the name of one table and reads another.
func (w *sourceWriter) table(named, read *ir.Table) {
	lastBatch := "SELECT max(" + w.quote(schema.LedgerTime.Name) + ") FROM " + w.relation(w.Meta.Ledger)
	w.setting("      - name", scalar(asWord(named.Name)), "")
	w.setting("        identifier", scalar(w.checked(read.Name)), "")
	w.setting("        description", scalar("Kept by scd2c: "+named.Purpose+"."), "")
	w.WriteString("        config:\n")
	w.setting("          loaded_at_query", scalar(lastBatch), "")
	w.setting("          freshness", w.freshness, "")
}

func (w *sourceWriter) columns(columns []ir.Column, tests map[string][]string) {
	w.WriteString("        columns:\n")
	for _, c := range columns {
		w.setting("          - name", scalar(w.checked(c.Name)), "")
		w.setting("            quote", "true", "")
		w.setting("            data_type", scalar(c.Type.String()), "")
		w.setting("            data_tests", list(tests[c.Name]), "")
	}
}

func (w *sourceWriter) target() {
	read, stored := cmp.Or(w.View, w.Target), w.Stored
	w.table(w.Target, read)
	tests := map[string][]string{stored.ID.Name: {"not_null", "unique"}}
	for _, name := range ir.Names(w.Keys, ir.Present(stored.Start)) {
		tests[name] = []string{"not_null"}
	}
	w.columns(w.VisibleColumns(), tests)

	var keys []string
	for _, key := range w.Keys {
		keys = append(keys, w.quote(key.Name))
	}
	first, all := keys[0], strings.Join(keys, ", ")
	wrong := fmt.Sprintf("SELECT %s FROM %s GROUP BY %s HAVING count(*) > 1", first, w.relation(read), all)
	w.WriteString("        data_tests:\n")
	if w.History() {
		start, end := w.quote(stored.Start.Name), w.quote(stored.End.Name)
		wrong = fmt.Sprintf("SELECT k FROM (\n"+
			"  SELECT %[1]s AS k, %[4]s AS ends,\n"+
			"    lead(%[3]s) OVER (PARTITION BY %[2]s ORDER BY %[3]s, %[4]s IS NULL, %[4]s) AS next_start\n"+
			"  FROM %[5]s\n"+
			") AS versions WHERE next_start < ends OR (ends IS NULL AND next_start IS NOT NULL)",
			first, all, start, end, w.relation(read))
		w.test("accepted_values", "ends after it starts", scalar(end+" < "+start)+", values: [false], quote: false", "")
	}
	// dbt's own tests take one column. A key with two rows at a time has that column's value twice.
	w.test("unique", "has one row at a time", scalar(first), first+" IN ("+wrong+")")
}

func (w *sourceWriter) test(kind, name, arguments, where string) {
	w.WriteString("          - " + kind + ":\n")
	w.setting("              name", scalar(asWord(w.home+" "+w.Target.Name+" "+name)), "")
	w.setting("              arguments", "{column_name: "+arguments+"}", "")
	if where != "" {
		w.WriteString("              config:\n")
		w.setting("                where", block(where, "                  "), "")
	}
}
