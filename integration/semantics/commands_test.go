package semantics

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func (p *probe) timeType() string {
	return p.Pick("TIMESTAMP", "DATETIME", "TIMESTAMP")
}

func TestAdoptingADbtSnapshot(t *testing.T) {
	probeEach(t, "target: dim\nkeys: id\nsource: {snapshots: true}\n", func(p *probe) {
		p.Exec(p.t, strings.ReplaceAll("CREATE TABLE old (id INT, name TEXT, dbt_scd_id TEXT, "+
			"dbt_valid_from T, dbt_valid_to T, dbt_is_deleted TEXT)", " T,", " "+p.timeType()+","),
			`INSERT INTO old VALUES (1, 'Ann', 'a', DATE '2025-01-01', DATE '2025-01-05', 'False'),
			(1, 'Ann', 'b', DATE '2025-01-05', DATE '2025-01-07', 'True'),
			(1, 'Cy', 'c', DATE '2025-01-07', NULL, 'False'),
			(2, 'Bo', 'd', DATE '2025-01-01', DATE '9999-12-31', 'False')`)
		rig.Contains(p.t, p.Do("adopt", "--table", "old"), "read the 4 rows", "write 3 versions")
		rig.Lists(p.t, p.Tables(p.t), "old")
		p.Do("adopt", "--table", "old", "--yes")
		rig.Exits(p.t, p.Try("adopt", "--table", "old", "--yes"), 2, "only a new flow")
		p.feed("id,name|1,Cy", "--at", "2025-01-09")
		p.feed("id,name|1,Ann|2,Di", "--at", "2025-01-03")
		rig.Lists(p.t, []string{strings.NewReplacer("2025-01-0", "", "T00:00:00", "").Replace(p.rows())},
			"id,name,__START_AT,__END_AT|1,Ann,1,5|1,Cy,7,|2,Bo,1,3|2,Di,3,9")
		p.Do("verify")
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM old"), "4")
	})
}

func TestAdoptingIntoAChangeFeed(t *testing.T) {
	rig.Slow(t)
	probeEach(t, livingSpec, func(p *probe) {
		p.Exec(p.t, "CREATE TABLE bricks (id INT, name TEXT, town TEXT, __START_AT BIGINT, __END_AT BIGINT)",
			"INSERT INTO bricks VALUES (1, 'Ann', 'Oslo', 1, 4), (1, 'x', 'x', 6, 6), (1, 'Ann', "+
				"'Rome', 6, NULL), (2, 'Bo', NULL, 2, 3)",
			"CREATE TABLE own (id INT, name TEXT, town TEXT, a INT, b INT)",
			"INSERT INTO own VALUES (1, 'Ann', 'Oslo', 1, 5), (1, 'Ann', 'Rome', 4, 99), (2, 'Bo', "+
				"NULL, 1, 99), (3, 'Cy', NULL, 1, 99), (3, 'Di', NULL, 2, 99)")
		own := []string{"--table", "own", "--yes", "--start", "a", "--end", "b", "--open-end", "99"}
		rig.Exits(p.t, p.Try("adopt", own[:3]...), 2, "--start and --end")
		rig.Exits(p.t, p.Try("adopt", own...), 1, "overlap", "  id = 1\n  id = 3\n")
		p.Exec(p.t, "UPDATE own SET town = 'Bergen' WHERE id = 2", "DELETE FROM own WHERE id <> 2")
		rig.Exits(p.t, p.Try("adopt", own...), 1, `"Bergen" does not fit`)
		if p.Engine == rig.Trino { // where the tables stay, since another writer may be about to use them
			rig.Lists(p.t, p.Query(p.t,
				"SELECT 1 FROM dim UNION ALL SELECT 1 FROM dim__scd2c_aux UNION ALL SELECT 1 FROM dim__scd2c_ledger"))
		} else {
			rig.Lists(p.t, p.Tables(p.t), "bricks", "own")
		}

		rig.Contains(p.t, p.Do("adopt", "--table", "bricks", "--yes"), "leave out 1 of them")
		p.feed("id,seq,name,town,op|1,2,Cy,,|1,6,Ann,Rome,|2,1,Bo,Bern,")
		p.shows("id,name,town,since,until|1,Ann,Oslo,1,2|1,Cy,,2,4|1,Ann,Rome,6,|2,Bo,,1,3")
		p.shows("n,last|1,Rome", "total")
		p.Do("verify")
	})
}

func TestForgetLeavesNothingOfTheKey(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: id
columns: {id: text, name: text, age: int}
track: name
source: {snapshots: true}
on_bad_row: quarantine
aggregates: {by_name: {group_by: name, measures: {last: max(id)}, emit_every: 1h}, total: {measures: {last: max(id)}}}
sinks: {rows: {dir: rows}, names: {of: by_name, dir: names}}`
	probeEach(t, spec, func(p *probe) {
		holding := func() (tables []string) {
			for _, table := range p.Tables(p.t) {
				if strings.Contains(strings.Join(p.Query(p.t, `SELECT * FROM "`+table+`"`), ""), "secret") {
					tables = append(tables, table)
				}
			}
			return tables
		}
		p.feed("id,name,age|secret,secret name,1|other,Bo,1", "--at", "1")
		p.feed("id,name,age|secret,secret name,2|other,Bo,1", "--at", "2")
		p.feed("id,name,age|secret,secret name,old|other,Bo,1", "--at", "3")
		rig.Contains(p.t, p.Do("forget", "--key", "secret"), "nothing is changed yet")
		if tables := holding(); len(tables) != 7 {
			p.t.Errorf("the key is in %q", tables)
		}
		p.Do("forget", "--key", "secret", "--yes")
		rig.Lists(p.t, holding())
		rig.Contains(p.t, p.feed("id,name,age|secret,secret name,4|other,Bo,1", "--at", "4"), "1 of forgotten keys")
		p.feed("id,name,age|secret,secret name,old|other,Bo,1", "--at", "5")
		rig.Lists(p.t, holding())
		p.shows("last|other", "total")

		p.Exec(p.t, "CREATE TABLE dim_aux (id INT)", "DROP TABLE total", "CREATE TABLE total (mine INT)")
		p.Do("reset", "--all", "--yes")
		rig.Lists(p.t, p.Tables(p.t), "dim_aux", "total")
	})
}

func TestVerifyCatchesDamage(t *testing.T) {
	rig.Slow(t)
	spec := strings.NewReplacer("end: until", "end: until, current: now, surrogate_key: sk", "{total: {",
		"{total: {group_by: name, ").Replace(livingSpec)
	probeEach(t, spec, func(p *probe) {
		feed := p.csv(livingFeed + "|1,7,Cy,Kyiv,")
		p.Do("run", feed)
		p.Do("verify", feed)
		const recomputed = "differ from a recomputation from the stored events:\n  id = "
		for _, c := range [][]string{
			{
				"dim", "UPDATE dim SET until = 9 WHERE until = 7",
				"intervals overlap, or end before they start:\n  id = 1",
			},
			{"dim", "UPDATE dim SET until = NULL WHERE until = 7", "more than one current row:\n  id = 1"},
			{"dim", "UPDATE dim SET until = 3 WHERE id = 2", recomputed + "2"},
			{"dim", "UPDATE dim SET now = TRUE WHERE id = 2", "a surrogate key is wrong:\n  id = 2"},
			{"dim", "UPDATE dim SET sk = 'x' WHERE id = 2", "a surrogate key is wrong:\n  id = 2"},
			{"dim", "DELETE FROM dim WHERE until = 7", recomputed + "1"},
			{"dim", "UPDATE dim SET town = 'bern' WHERE id = 2", "recomputation from the files:\n  id = 2"},
			{"dim__scd2c_aux", "DELETE FROM dim__scd2c_aux WHERE id = 2", recomputed + "2"},
			{"dim__scd2c_aux", "UPDATE dim__scd2c_aux SET name = 'ann' WHERE __scd2c_seq = 2", recomputed + "1"},
			{"total", "UPDATE total SET n = 2", "differs from a fresh GROUP BY:\n  name = \"Cy\""},
			{"total", "UPDATE total SET __scd2c_group = 'x'", "a group that no current row is in"},
		} {
			p.Exec(p.t, "CREATE TABLE saved AS SELECT * FROM "+c[0], c[1])
			var files []string
			if strings.Contains(c[2], "files") {
				files = []string{feed}
			}
			rig.Finds(p.t, p.Try("verify", files...), c[2])
			p.Exec(p.t, "DELETE FROM "+c[0], "INSERT INTO "+c[0]+" SELECT * FROM saved", "DROP TABLE saved")
		}
		rig.Finds(p.t, p.Try("verify", p.csv(livingFeed)), "from the files:\n  id = 1")
		p.Do("compact", "--before", "7", "--yes")
		rig.Contains(p.t, p.Do("verify", feed), "only from 7")
	})
}

func TestMigratingAfterACompaction(t *testing.T) {
	probeEach(t, livingSpec, func(p *probe) {
		p.KeepOpen()
		p.feed("id,seq,name,town,op|1,1,Ann,a,|1,2,Ann,b,|1,3,Ann,c,|1,4,Ann,d,|1,6,Ann,e,|1,7,Bo,e,")
		rig.Contains(p.t, p.Do("compact", "--before", "5", "--yes"), "drop 2 aux rows")
		rig.Exits(p.t, p.Try("compact", "--before", "4", "--yes"), 2, "already compacted")
		p.respec("track: name", "track: town")
		rig.Contains(p.t, p.Do("migrate", "--yes"), "only from the last compaction")
		rig.Contains(p.t, p.feed("id,seq,name,town,op|1,4,Cy,x,|1,5,Di,d,"), "1 too old")
		p.shows("id,name,town,since,until|1,Di,d,1,6|1,Bo,e,6,")
		p.Do("verify")
	})
}
