package capture

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestANewCopyClearsNoColumnUnasked(t *testing.T) {
	c := pgCaptured(t, pgStart(t), "on_new_column: add\non_bad_row: quarantine", pgPlain)
	copyIsRefused := func(column string) {
		t.Helper()
		r := c.Try("run", "--from-start")
		if r.Code != 1 {
			t.Fatalf("the copy ended with %d:\n%s%s", r.Code, r.Stdout, r.Stderr)
		}
		rig.Contains(t, r.Stderr, "no record has the column "+column, "--rename", "as_null")
	}

	c.source.Exec(t, "ALTER TABLE t RENAME v TO w", "UPDATE t SET w = 'c' WHERE id = 1")
	c.refuses("renamed", "--from-start")
	copyIsRefused(`"v"`)
	c.has("id, v", "1|a|open", "11|b|open")
	c.Do("migrate", "--rename", "v=w", "--yes")
	c.Do("run", "--from-start")
	c.has("id, w", "1|a|closed", "1|c|open", "11|b|open")
	c.agrees()

	c.source.Exec(t, "DELETE FROM t WHERE id = 1", "ALTER TABLE t DROP w")
	copyIsRefused(`"w"`)
	c.SetSpec("target: h\noutput: {start: valid_from, end: valid_to}\n" +
		"source: {table: t, db: '" + c.source.Address + "', capture: true, absent_fields: as_null}")
	c.Do("run", "--from-start")
	c.has("id, w", "1|a|closed", "1|c|closed", "11|b|closed", "11|NULL|open")
}
