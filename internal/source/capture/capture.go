package capture

import (
	"context"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture/binlog"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
	"github.com/scd2c/scd2c/internal/source/capture/wal"
	"github.com/scd2c/scd2c/internal/spec"
)

// Kind gives a copy of the table if there is no position, and then its changes.
var Kind = source.Kind{Open: open, Check: check, PositionName: "capture"}

var servers = map[string]func(address string) (dblog.Server, error){
	"postgres": wal.Open, "postgresql": wal.Open, "mysql": binlog.Open, "mariadb": binlog.Open,
}

// Server is the database that a source names. It is not connected to yet.
func Server(s flow.Source) (dblog.Server, error) {
	address, err := s.Address()
	if err != nil {
		return nil, err
	}
	scheme, _, _ := strings.Cut(address, "://")
	if open := servers[strings.ToLower(scheme)]; open != nil {
		return open(address)
	}
	return nil, diag.Spec.Errorf("source.capture reads the log of PostgreSQL, MySQL or MariaDB, "+
		"and the database of %s is none of them", s.Table).
		WithHint("give a postgres:// or mysql:// URL; for another database, use source.snapshots or source.cursor")
}

func check(_ context.Context, r source.Request) error {
	if len(r.Files) > 0 || r.BatchID != "" || r.RequireInput {
		return diag.Spec.Errorf("%s follows a log, so it takes no files, --batch-id or --require-input", r.Spec.Target)
	}
	server, err := Server(r.Spec.Settings.Source)
	if err != nil {
		return err
	}
	return server.Close()
}

// Describe tells of a spec's table as its first run would find it, and refuses what that would.
func Describe(ctx context.Context, s *spec.Spec) (dblog.Table, error) {
	server, err := Server(s.Settings.Source)
	if err != nil {
		return dblog.Table{}, err
	}
	defer func() { _ = server.Close() }() // it was only read
	table, _, err := inspect(ctx, server, "", s, nil)
	return table, err
}

// inspect also returns the table's columns that the flow's keys are made of. A flow that has begun has stored keys.
func inspect(
	ctx context.Context, server dblog.Server, name string, s *spec.Spec, stored *flow.Meaning,
) (table dblog.Table, keys []string, err error) {
	from := s.Settings.Source
	table, err = server.Inspect(ctx, name, from.Table, nil)
	if err != nil {
		return table, nil, err
	}
	known := spec.Known{Columns: table.Columns, Keys: table.PrimaryKey}
	if stored == nil {
		f, err := s.Resolve(known)
		if err != nil {
			return table, nil, err
		}
		stored = &f.Meaning
	}
	for _, c := range table.Columns {
		feeds := func(own flow.Column) bool {
			return !own.Computed && stored.FeedsKey(own.Name) && from.Mappings.Of(own.Name).Reads(c.Name)
		}
		if slices.ContainsFunc(stored.Columns, feeds) {
			keys = append(keys, c.Name)
		}
	}
	table, err = server.Inspect(ctx, name, from.Table, keys)
	return table, keys, err
}
