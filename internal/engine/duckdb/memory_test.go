//go:build cgo

package duckdb

import (
	"path/filepath"
	"testing"

	"github.com/scd2c/scd2c/internal/engine"
)

func TestShedTakesOnlyTheCacheOfASoleUser(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.duckdb")
	ask(t, path, "CREATE TABLE t AS SELECT hash(range) AS n FROM range(1000000); SELECT 1")
	for name, c := range map[string]struct {
		options     engine.Options
		users       int
		least, most int64
		sheds       bool
	}{
		"alone":        {users: 1, most: 1 << 30, sheds: true},
		"with another": {users: 2, most: 1 << 30},
		"too small":    {users: 1, least: 1 << 29, most: 1 << 30},
		"too large":    {users: 1, most: 1 << 20},
		"with a limit": {options: engine.Options{MemoryLimit: "1GB"}, users: 1, most: 1 << 30},
	} {
		t.Run(name, func(t *testing.T) {
			driver, err := Open(path, c.options)
			check(t, err)
			var link *engine.Link
			for range c.users {
				link, err = driver.Connect(t.Context())
				check(t, err)
				giveBack := link.Close
				t.Cleanup(func() { check(t, giveBack(false)) })
			}
			measure := func() (cached, spilled int64, limit string) {
				check(t, link.Conn.QueryRowContext(t.Context(), `SELECT
					(sum(memory_usage_bytes) FILTER (tag = 'BASE_TABLE'))::BIGINT, sum(temporary_storage_bytes)::BIGINT,
					current_setting('memory_limit') FROM duckdb_memory()`).Scan(&cached, &spilled, &limit))
				return cached, spilled, limit
			}
			_, err = link.Conn.ExecContext(t.Context(),
				"CREATE TEMP TABLE older AS FROM range(1000000); BEGIN; CREATE TEMP TABLE work AS FROM t")
			check(t, err)
			before, _, limit := measure()
			check(t, driver.(*file).Shed(t.Context(), c.least, c.most))
			after, spilled, limitAfter := measure()
			if shed := after < before/2; shed != c.sheds || spilled > 0 || limitAfter != limit {
				t.Errorf("the cache went from %d to %d bytes, %d went to disk, and the limit went from %s to %s",
					before, after, spilled, limit, limitAfter)
			}
		})
	}
}
