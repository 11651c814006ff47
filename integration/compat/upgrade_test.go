package compat

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func (s *savedFlows) hasFormat(name, want string) {
	s.t.Helper()
	rig.EqualLines(s.t, "the format of "+name, s.Query(s.t, "SELECT format_version FROM "+name+"__scd2c_flow"),
		[]string{want})
}

func TestFormat1IsUpgradedOnlyByAWrite(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		s := newSavedFlows(t, engine)
		s.Restore(t, rig.ReadFile(t, everyTableDir+engine+".sql"))
		s.use("stock")
		for _, command := range []string{
			"show", "status", "verify", "migrate", "reset", "compact --before 2025-01-02",
			"run --dry-run " + s.Dir + "/stock-late-2025-01-02.csv",
		} {
			words := strings.Fields(command)
			s.Do(words[0], words[1:]...)
			s.hasFormat("stock", "1")
		}
		s.Do("compact", "--before", "2025-01-02", "--yes")
		s.hasFormat("stock", "3")

		s.apply("people", "people-late.csv")
		s.hasFormat("people", "3")

		rig.Contains(t, s.use("parts").Do("migrate", "--yes"), "from format 1 to 3")
		s.hasFormat("parts", "3")

		script := s.use("prices").Do("compile")
		rig.Exits(t, s.Pipe(t, script), 0)
		s.hasFormat("prices", "3")
		s.Do("verify")

		s.Exec(t, "UPDATE prices__scd2c_flow SET format_version = 4")
		rig.Exits(t, s.Try("run"), 1, "format 4", "upgrade scd2c")
		rig.Exits(t, s.Pipe(t, script), 1)
		s.hasFormat("prices", "4")
	}, rig.DuckDB, rig.MySQL, rig.MariaDB)
}
