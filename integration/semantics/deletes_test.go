package semantics

import (
	"regexp"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestTheScriptLimitsDeletesAndMakesTheView(t *testing.T) {
	const spec = "target: t\nkeys: id\ncolumns: {day: int, id: int}\noutput: {view: clean, end: ended}\n" +
		"source: {table: copies, snapshots: true, version_from: day, max_deletes: 50%}\n"
	probeEach(t, spec, func(p *probe) {
		p.Exec(p.t, "CREATE TABLE copies (day INT, id INT)",
			"INSERT INTO copies VALUES (1, 1), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6), (2, 1), (2, 2), (2, 3)")
		script := p.compiled()
		rig.Exits(p.t, p.Pipe(p.t, script), 0)

		p.Exec(p.t, "INSERT INTO copies VALUES (3, 1)")
		refused := p.Pipe(p.t, script)
		rig.Exits(p.t, refused, 1)
		rig.Contains(p.t, refused.Stdout+refused.Stderr, "version 3 would delete 2 of 3 rows")
		const current = "SELECT count(*) FROM clean WHERE id IN (2, 3) AND ended IS NULL"
		rig.EqualLines(p.t, "the rows that it would delete", p.Query(p.t, current), []string{"2"})

		rig.Exits(p.t, p.Pipe(p.t, regexp.MustCompile(`(allow_deletes.*)FALSE`).ReplaceAllString(script, "${1}TRUE")),
			0)
		rig.EqualLines(p.t, "the rows that it has deleted", p.Query(p.t, current), []string{"0"})
	})
}
