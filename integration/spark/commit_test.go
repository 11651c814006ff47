package spark

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// runUntilKilled kills a run as it sends the first fatal statement, and returns the call that has that.
// The statement goes on to the server, unless it is to be held.
func runUntilKilled(p *people.Flow, file string, isHeld bool, fatal func(call string) bool) (last string) {
	started, doomed := make(chan *rig.Background, 1), make(chan string, 1)
	run := sync.OnceValue(func() *rig.Background { return <-started })
	server, address := gateway(p.T, p.Database, func(_ *http.Request, call string) bool {
		if !fatal(call) {
			return true
		}
		doomed <- call
		run().Kill()
		return !isHeld
	})
	server.Start()
	started <- p.Spawn("run", file, "--db", address)
	if r := run().Result(); r.Code != -1 {
		rig.Exits(p.T, r, 0)
		return ""
	}
	return <-doomed
}

func workTables(f *rig.Flow, t *testing.T) []string {
	return slices.DeleteFunc(f.Tables(t), func(name string) bool { return !strings.Contains(name, "__scd2c_work_") })
}

// committing matches the writes from a commit's claim to its end.
var committing = regexp.MustCompile("UPDATE `people__scd2c_claims` AS t\\s+SET `\\w+`|" +
	"MERGE INTO `people(__scd2c_(aux|changes|ledger))?`")

// Each killed run's last write goes on, and races with the next run.
func TestKilledAtEachWrite(t *testing.T) {
	needSpark(t)
	p := people.NewSerial(t, rig.Spark, people.Feed+"keep_undo: 0\nsinks: {audit: {dir: out/audit}}\n")
	file, met := p.Batch(), map[string]bool{"": true}
	isNew := func(call string) bool {
		write := committing.FindString(call)
		defer func() { met[write] = true }()
		return !met[write]
	}
	kills := 0
	for runUntilKilled(p, file, false, isNew) != "" {
		kills++
	}
	if t.Logf("killed at %d writes", kills); kills < 6 {
		t.Fatal("too few writes were seen")
	}
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.EqualLines(t, "the sink", model.Lines(p.SinkRows("audit")), p.WantedRows())
	if status := p.Status(); status.Events != int64(len(p.Events)) {
		t.Errorf("the ledger counts %d events of %d", status.Events, len(p.Events))
	}
}

func TestTwoWritersAndAZombie(t *testing.T) {
	needSpark(t)
	p := people.NewSerial(t, rig.Spark, people.Feed+"keep_undo: 0\n")
	// The text ends with the list of values, after which the call has other fields.
	merge := regexp.MustCompile("(?s)MERGE INTO `people` .*VALUES\\s+\\([^)]*\\)")
	zombie := merge.FindString(runUntilKilled(p, p.Batch(), true, merge.MatchString))

	// Both finish the dead writer's commit, and then have a batch of their own.
	var writers sync.WaitGroup
	for _, file := range []string{p.Batch(), p.Batch()} {
		writers.Go(func() {
			if r := p.Try("run", file); r.Code != 0 {
				t.Errorf("a writer ended with %+v", r)
			}
		})
	}
	writers.Wait()

	err := connect(t, p.Address).ExecSQL(t.Context(), zombie)
	if err == nil || !strings.Contains(err.Error(), "TABLE_OR_VIEW_NOT_FOUND") {
		t.Errorf("the zombie ended with %v", err)
	}
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.Lists(t, p.Query(t, "SELECT count(*), sum(events) FROM people__scd2c_ledger"), "3|30")
	rig.Lists(t, workTables(p.Flow, t))
}
