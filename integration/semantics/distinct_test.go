package semantics

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const distinctSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, city: text, name: text, n: int}
aggregates:
  by_city: {group_by: city, measures: {names: count(distinct name), sizes: count(distinct n)}}
  overall: {measures: {cities: count(distinct city)}}
`

const distinctHeader = "id,seq,city,name,n|"

func TestDistinctValuesAreCountedByTheirHolders(t *testing.T) {
	probeEach(t, distinctSpec, func(p *probe) {
		p.KeepOpen()
		p.feed(distinctHeader + "1,1,Oslo,Ann,1|2,1,Oslo,Ann,2|3,1,Oslo,ann,|4,1,Rome,1,1")
		p.shows("city,names,sizes|Oslo,2,2|Rome,1,1", "by_city")
		p.feed(distinctHeader + "1,2,Rome,Ann,1|3,2,Oslo,,2")
		p.shows("city,names,sizes|Oslo,1,1|Rome,2,1", "by_city")
		p.feed(distinctHeader + "2,3,Rome,Bo,3|3,3,Rome,Bo,3")
		p.shows("city,names,sizes|Rome,3,2", "by_city")
		p.shows("cities|1", "overall")
		p.Do("verify")
	})
}

func TestVerifyFindsWrongHolders(t *testing.T) {
	probeEach(t, distinctSpec, func(p *probe) {
		p.feed(distinctHeader + "1,1,Oslo,Ann,1|2,1,Oslo,Ann,2")
		p.Exec(p.t, "UPDATE by_city__scd2c_distinct SET __scd2c_holders = 1")
		rig.Finds(p.t, p.Try("verify"), "by_city__scd2c_distinct differs")
	})
}

// Format 1 stored the same tables, but for the holders. A crash during the upgrade can leave theirs empty.
func TestEveryWriteCountsTheHoldersThatFormat1Lacks(t *testing.T) {
	rig.Slow(t)
	probeEach(t, distinctSpec, func(p *probe) {
		asFormat1 := func() {
			p.Exec(p.t, "DROP TABLE by_city__scd2c_distinct", "DELETE FROM overall__scd2c_distinct",
				"UPDATE dim__scd2c_flow SET format_version = 1")
		}
		counts := func(want string) {
			p.t.Helper()
			p.shows("city,names,sizes|"+want, "by_city")
			p.Do("verify")
		}
		p.feed(distinctHeader + "1,1,Oslo,Ann,1|2,1,Oslo,Ann,2|3,1,Oslo,Bo,2|4,1,Rome,Cy,1")
		asFormat1()
		move := p.csv(distinctHeader + "1,2,Rome,Ann,1")
		p.Do("run", move, "--dry-run")
		counts("Oslo,2,2|Rome,1,1")
		if strings.Contains(strings.Join(p.Tables(p.t), " "), "by_city__scd2c_distinct") {
			p.t.Error("a dry run or verify made the table")
		}
		p.Do("run", move)
		counts("Oslo,2,1|Rome,2,1")

		asFormat1()
		p.Do("forget", "--key", "3", "--yes")
		counts("Oslo,1,1|Rome,2,1")
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM by_city__scd2c_distinct"), "5")

		asFormat1()
		p.respec("aggregates:", "track: city\naggregates:")
		p.Do("migrate", "--yes")
		p.feed(distinctHeader + "4,3,Oslo,Ann,2")
		counts("Oslo,1,1|Rome,1,1")

		p.respec("aggregates:", "track: city\naggregates:", "cities: count(distinct city)", "cities: count(city)")
		p.Do("migrate", "--yes")
		p.Do("reset", "--yes")
		if left := strings.Join(p.Tables(p.t), " "); strings.Contains(left, "distinct") {
			p.t.Errorf("migrate and reset left %s", left)
		}
	})
}
