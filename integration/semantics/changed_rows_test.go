package semantics

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// randomSnapshot gives most of eight keys, each with one of a few values, as a file and as the rows of an INSERT.
func randomSnapshot(random *rand.Rand) (csv, values string) {
	pick := func(among ...string) string { return among[min(random.IntN(3*len(among)), len(among)-1)] }
	csv, values = "id,name,note\n9,,1\n", "(9, NULL, 1)"
	for id := range 8 {
		name, note := pick("", "gone", "Al", "Ann"), pick("", "2", "1")
		for range []int{0, 2, 1, 1, 1, 1, 1, 1}[random.IntN(8)] {
			csv += fmt.Sprintf("%d,%s,%s\n", id, name, note)
			values += fmt.Sprintf(", (%d, NULLIF('%s', ''), NULLIF('%s', '')::INT)", id, name, note)
		}
	}
	return csv, values
}

var countsOfABatch = regexp.MustCompile(`\d+ events? read.*|skipped`)

// The model checks snapshots that come as files. Those of a table, of which only the changed rows are read, must
// give the same through late snapshots, replacements and undos.
func TestATablesChangedRowsGiveWhatItsWholeFileWould(t *testing.T) {
	const columns = "target: dim\nkeys: id\ncolumns: {id: int, name: text, note: int}\ntrack: name\n"
	const source = "source: {snapshots: true, version_type: bigint, max_deletes: 100%"
	for seed, more := range []string{
		"", "where: name <> 'gone'\n", "ignore_null_updates: true\n", "output: {deleted: is_gone, open_end: 99}\n",
	} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			probeEach(t, columns+more+source+", table: items}\n", func(p *probe) {
				rig.Contains(p.t, p.Do("plan"), "changed rows")
				files := rig.NewFlow(p.t, p.Engine, columns+more+source+"}\n")
				random := rand.New(rand.NewPCG(3, uint64(seed)))
				p.Exec(p.t, "CREATE TABLE items (id INT, name TEXT, note INT)")
				for round := range 14 {
					csv, values := randomSnapshot(random)
					p.Exec(p.t, "DELETE FROM items", "INSERT INTO items VALUES "+values)
					args := []string{"--replace", "--at", strconv.Itoa(1 + random.IntN(2+round/2))}
					got, want := p.Do("run", args...), files.Do("run", append(args, files.Write("items.csv", csv))...)
					rig.Equal(p.t, "the counts", countsOfABatch.FindString(got), countsOfABatch.FindString(want))
					if round%5 == 4 {
						p.Do("undo", "--yes", "--batch", strconv.Itoa(round))
						files.Do("undo", "--yes", "--batch", strconv.Itoa(round))
					}
					rig.EqualLines(p.t, "the history at "+strings.Join(args, " "), p.Show(), files.Show())
				}
				p.Do("verify")
			}, rig.Postgres)
		})
	}
}
