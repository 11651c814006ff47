package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestAdoptComputesADerivedKey(t *testing.T) {
	const spec = "target: dim\nkeys: k\nderive: {k: lower(email)}\nsource: {table: people, snapshots: true}\n"
	probeEach(t, spec, func(p *probe) {
		moment := p.timeType()
		p.Exec(p.t, "CREATE TABLE people (email VARCHAR(9))", "INSERT INTO people VALUES ('aL')",
			"CREATE TABLE past (email VARCHAR(9), dbt_valid_from "+moment+", dbt_valid_to "+moment+")",
			"INSERT INTO past VALUES ('Al', '2025-01-01', '2025-02-01'), ('AL', '2025-02-01', NULL)")
		p.respec("lower(email)", "cast(email as signed)")
		rig.Exits(p.t, p.Try("adopt", "--table", "past", "--yes"), 2, `lacks the stored column "k"`)
		p.respec()
		p.Do("adopt", "--table", "past", "--yes")
		p.Do("run")
		p.Do("verify")
		rig.Lists(p.t, p.Query(p.t, `SELECT k, email FROM dim ORDER BY "__START_AT"`), "al|Al", "al|AL", "al|aL")
	})
}
