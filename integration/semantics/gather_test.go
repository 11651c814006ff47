package semantics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

const gatherSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, name: varchar(9), note: int, seq: bigint, op: varchar(1)}
except: [op]
track: [name]
delete_when: op = 'D'
`

// scatteredBatches gives each key a long first history, and then a few events anywhere in it, or after it.
// An upsert's values follow from its key and sequence, so a tie is a repeat or a delete against an upsert.
func scatteredBatches(ops string) (batches []string) {
	random := rand.New(rand.NewPCG(1, 2))
	for batch := range 5 {
		var rows strings.Builder
		for key := range 300 {
			events := random.IntN(3)
			if batch == 0 {
				events = random.IntN(24)
			}
			for range events {
				seq := random.IntN(36 + 2*batch)
				fmt.Fprintf(&rows, "%d,v%d,%d,%d,%c\n", key, (seq/(1+key%7)+seq*key%5/4)%2, seq, seq,
					ops[random.IntN(len(ops))])
			}
		}
		batches = append(batches, rows.String())
	}
	return batches
}

// A first batch reads no stored event, so it shows what every way of gathering them must give.
func TestGatheringPartOfAHistoryGivesWhatAllOfItWould(t *testing.T) {
	rig.Slow(t)
	const header = "id,name,note,seq,op\n"
	for name, more := range map[string]string{
		"around":            "",
		"with an open end":  "output: {open_end: 999}\non_delete_tie: upsert\n",
		"from the anchor":   "valid_time: note\n",
		"between truncates": "valid_time: note\ntruncate_when: op = 'T'\n",
	} {
		t.Run(name, func(t *testing.T) {
			probeEach(t, gatherSpec+more, func(p *probe) {
				p.KeepOpen()
				p.UseThreads()
				batches := scatteredBatches("UUUUUUUD")
				if strings.Contains(more, "truncate_when") {
					batches[0] += ",,30,3,T\n,,2,4,T\n"
					batches[2] += ",,20,20,T\n"
				}
				for i, rows := range batches {
					p.Do("run", p.Write(fmt.Sprintf("%d.csv", i), header+rows))
				}
				atOnce := rig.NewFlow(p.t, p.Engine, gatherSpec+more)
				atOnce.Do("run", atOnce.Write("all.csv", header+strings.Join(batches, "")))
				rig.EqualLines(p.t, "the history", p.Show(), atOnce.Show())
				p.Do("verify")
			})
		})
	}
}

func TestAnEarlierTruncateHoldsBackTheTimeOfATiesWinner(t *testing.T) {
	probeEach(t, gatherSpec+"valid_time: note\ntruncate_when: op = 'T'\non_delete_tie: upsert\n", func(p *probe) {
		p.feed("id,name,note,seq,op|1,,54,2,D|1,Ann,52,2,U|2,Bo,52,2,U|3,,54,2,D|,,53,1,T")
		p.feed("id,name,note,seq,op|2,,54,2,D|3,Cy,52,2,U")
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,52,2,53,|2,Bo,52,2,53,|3,Cy,52,2,53,")
	})
}

// Filling 256 MB would take too long, so the server's error is put in at the statement that would cause it.
func TestABatchThatOutgrowsMemoryStartsAgainOnDisk(t *testing.T) {
	probeEach(t, gatherSpec, func(p *probe) {
		p.feed("id,name,note,seq,op|1,Ann,0,1,U")
		var seen []string
		options := engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			switch {
			case strings.HasSuffix(sql, "= MEMORY"):
				seen = append(seen, "memory")
			case strings.HasPrefix(sql, "INSERT INTO `dim` "):
				seen = append(seen, "target")
				if len(seen) == 2 {
					return &mysql.MySQLError{Number: 1114, Message: "The table is full"}
				}
			}
			return nil
		}}
		rig.Must(p.t, runner.Run(p.t.Context(), p.Config(options),
			runner.Job{Files: []string{p.csv("id,name,note,seq,op|1,Bo,0,2,U")}}))
		rig.Lists(p.t, seen, "memory", "target", "target")
		p.shows("id,name,note,seq,__START_AT,__END_AT|1,Ann,0,1,1,2|1,Bo,0,2,2,")
	}, rig.MySQL, rig.MariaDB)
}
