package scaffold

import (
	"context"
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/spec"
)

// FromLog returns a spec that captures a table. It refuses what a first run would, with what to change on the server.
func FromLog(ctx context.Context, table, address string) (written Spec, err error) {
	d := &draft{source: flow.Source{Table: flow.ParseTableName(table), DB: address}}
	server, err := capture.Server(d.source)
	if err != nil {
		return written, err
	}
	described, err := server.Inspect(ctx, "", d.source.Table, nil)
	if err == nil && len(described.PrimaryKey) > 0 {
		_, err = server.Inspect(ctx, "", d.source.Table, described.PrimaryKey)
	} else if err == nil {
		err = diag.Schema.Errorf("%s has no primary key", table).
			WithHint("give it one; or write the spec by hand, with the columns of a unique index as keys")
	}
	if err := errors.Join(err, server.Close()); err != nil {
		return written, err
	}
	var w writer
	w.comment("yaml-language-server: $schema=flow.schema.json")
	w.WriteString("\n")
	w.setting("target", scalar(targetFor(d.source.Table.Name)), "the table that keeps the history")
	w.setting("keys", list(described.PrimaryKey), "the source's primary key")
	w.setting("on_new_column", "add", "or error, to look at a new column before it is kept")
	w.WriteString("source:\n")
	w.setting("  table", scalar(table), "")
	if spec.HoldsPassword(address) {
		d.notef(setPassword, "SOURCE_DB")
		w.setting("  db_env", "SOURCE_DB", "the variable that holds the URL of its database")
	} else {
		w.setting("  db", scalar(address), "")
	}
	w.setting("  capture", "true", "take a copy, and then follow the database's log")
	return Spec{YAML: w.String(), Notes: d.notes}, nil
}
