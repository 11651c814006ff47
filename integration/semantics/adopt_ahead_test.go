package semantics

import (
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// A tool that runs east of UTC leaves times that have not come yet.
func TestALiveTableIsNotReadBeforeTheAdoptedHistoryEnds(t *testing.T) {
	probeEach(t, "target: dim\nkeys: id\nsource: {table: people, snapshots: true}\n", func(p *probe) {
		in := func(d time.Duration) string { return "'" + time.Now().UTC().Add(d).Format(time.DateTime) + "'" }
		moment := p.timeType()
		p.Exec(p.t, "CREATE TABLE people (id INT, city VARCHAR(9))", "INSERT INTO people VALUES (1, 'Rome')",
			"CREATE TABLE past (id INT, city VARCHAR(9), dbt_valid_from "+moment+", dbt_valid_to "+moment+")",
			"INSERT INTO past VALUES (1, 'Oslo', "+in(2*time.Hour)+", NULL), (2, 'Wild', "+in(999*time.Hour)+", NULL)")
		p.Do("adopt", "--table", "past", "--yes")
		rig.Exits(p.t, p.Try("run"), 1, "earlier than the adopted history", "ahead of UTC")
		rig.Exits(p.t, p.Try("run", "--dry-run"), 1, "earlier than the adopted history")
		rig.Lists(p.t, p.Query(p.t, "SELECT city FROM dim WHERE id = 1"), "Oslo")

		// One key's wild time holds up no other.
		p.Do("reset", "--yes")
		p.Exec(p.t, "UPDATE past SET dbt_valid_from = "+in(-time.Minute)+" WHERE id = 1")
		p.Do("adopt", "--table", "past", "--yes")
		p.Do("run")
		rig.Lists(p.t, p.Query(p.t, "SELECT city FROM dim WHERE id = 1 ORDER BY city"), "Oslo", "Rome")
	})
}
