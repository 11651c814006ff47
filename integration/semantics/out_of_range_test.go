package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestOutOfRangeInTheEnginesOwnTypes(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsequence_by: id\ncolumns: {id: int, d: date, ts: timestamptz, t: time}\n" +
		"source: {table: src, out_of_range: clamp}\n"
	probeEach(t, spec, func(p *probe) {
		const first, last = "1,0001-01-01,0001-01-01T00:00:00Z,00:00:00",
			"2,9999-12-31,9999-12-31T23:59:59.999999Z,23:59:59.999999"
		switch p.Engine {
		case rig.DuckDB, rig.Postgres:
			p.Query(p.t, "CREATE TABLE src (id INT, d DATE, ts TIMESTAMPTZ, t TIME)")
			p.Query(p.t, "INSERT INTO src VALUES (1, DATE '0001-01-01' - 400, '-infinity', "+
				"'00:00:00'), (2, 'infinity', '12000-01-01 00:00:00+00', '24:00:00')")
			p.Do("run")
			p.shows("id,d,ts,t,__START_AT,__END_AT|" + first + ",1,|" + last + ",2,")
		default:
			p.Query(p.t, "CREATE TABLE src (id INT, d DATE, ts DATETIME, t TIME)")
			p.Query(p.t, "INSERT IGNORE INTO src VALUES (1, '0000-00-00', '0000-00-00 00:00:00', "+
				"'-01:00:00'), (2, NULL, NULL, '838:59:59')")
			p.Do("run")
			p.shows("id,d,ts,t,__START_AT,__END_AT|" + first + ",1,|2,,,23:59:59.999999,2,")
		}
	})
}
