//go:build cgo

package duckdb

import (
	"context"
	"fmt"
)

// Vacuum implements engine.File. A task joins blocks into at most three, which stay unpacked in memory to the end.
func (*file) Vacuum(on, inSteps bool) string {
	switch {
	case !on:
		return "SET max_vacuum_tasks = 0"
	case inSteps:
		return "SET max_vacuum_tasks = 3"
	}
	return "RESET max_vacuum_tasks"
}

// Shed implements engine.File. DuckDB keeps every block that it has read until it meets its memory limit, and those are
// the first to go then. So the limit is lowered for a moment in which no statement can run.
func (f *file) Shed(ctx context.Context, least, most int64) error {
	const query = `SELECT sum(memory_usage_bytes)::BIGINT, (sum(memory_usage_bytes) FILTER (tag = 'BASE_TABLE'))::BIGINT
		FROM duckdb_memory()`
	shared := f.shared
	shared.Lock()
	defer shared.Unlock()
	if shared.users != 1 || shared.openedBy.MemoryLimit != "" {
		return nil
	}
	var used, cached int64
	if err := shared.pool.QueryRowContext(ctx, query).Scan(&used, &cached); err != nil {
		return err
	}
	if cached < least || cached > most {
		return nil
	}
	// The marks of deleted rows count as cache and cannot go, so a quarter is left. A refused limit does no harm.
	_, _ = shared.pool.ExecContext(ctx, fmt.Sprintf("SET memory_limit = '%dB'", used-cached*3/4))
	_, err := shared.pool.ExecContext(context.WithoutCancel(ctx), "RESET memory_limit")
	return err
}
