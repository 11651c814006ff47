package streaming

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestAVacuumThatIsDueOutlastsLaterBatches(t *testing.T) {
	p := people.New(t, rig.DuckDB, people.Feed)
	settings := func(count int) (sent []string) {
		_, err := p.Run(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if strings.Contains(sql, "max_vacuum_tasks") {
				sent = append(sent, strings.Fields(sql)[0])
			}
			return nil
		}}, runner.Job{Files: batches(p, count)})
		rig.Must(t, err)
		return sent
	}
	rig.Equal(t, "the settings", fmt.Sprint(settings(6), settings(4), settings(1)), "[SET] [SET RESET] [SET]")
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}

// One run, so that a batch which skips steps follows one which ran them, and the other way round.
func TestABatchInOrderReadsNoOlderRows(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.DuckDB)
	f := rig.NewFlow(t, rig.DuckDB, `{target: t, keys: id, sequence_by: seq, except: seq, delete_when: "v = 'gone'",
  columns: {id: bigint, seq: bigint, v: text}}`)
	applied := 0
	run := func(batches ...string) (did []string) {
		var files []string
		for _, rows := range batches {
			applied++
			files = append(files, f.Write(fmt.Sprint(applied, ".csv"), "id,seq,v\n"+rows))
		}
		readAux := false
		watch := engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			readAux = readAux || strings.Contains(sql, `JOIN "t__scd2c_aux"`)
			return nil
		}}
		rig.Must(t, runner.Run(t.Context(), f.Config(watch), runner.Job{Files: files, Report: func(s runner.Summary) {
			did, readAux = append(did, fmt.Sprint(readAux, " ", s.Late, " late")), false
		}}))
		return did
	}
	rig.Lists(t, run("1,10,a\n2,10,a\n", "1,20,b\n2,30,gone\n", "2,25,b\n", "2,40,c\n3,41,a\n", "1,15,b\n", "1,50,b\n"),
		"false 0 late", "false 0 late", "true 1 late", "false 0 late", "true 1 late", "false 0 late")
	// The newest event is in aux, until an undo takes it back.
	rig.Lists(t, run("3,60,gone\n"), "false 0 late")
	rig.Lists(t, run("3,55,b\n"), "true 1 late")
	f.Do("undo", "--batch", "7", "--yes")
	rig.Lists(t, run("3,58,c\n", "3,57,c\n"), "false 0 late", "true 1 late")
	rig.EqualLines(t, "the target", f.CSVRows(), []string{
		"1,a,10,15", "1,b,15,", "2,a,10,25", "2,b,25,30", "2,c,40,", "3,a,41,55", "3,b,55,57", "3,c,57,",
	})
	f.Do("verify")
}
