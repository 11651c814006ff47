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

// untilKilled kills a command as it sends the first fatal statement, and returns the call that has that.
// The statement goes on to the server, unless it is to be held.
func untilKilled(p *people.Flow, isHeld bool, fatal func(call string) bool, command string, args ...string) string {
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
	started <- p.Spawn(command, append(args, "--db", address)...)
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
	for untilKilled(p, false, isNew, "run", file) != "" {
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

func TestAKilledMoveIsFinished(t *testing.T) {
	extra(t)
	const spec = people.Feed + "keep_undo: 0\n"
	p := people.NewSerial(t, rig.Spark, spec)
	state := p.Schema("state")
	file, apart := p.Batch(), spec+"state_schema: "+state+"\n"

	p.SetSpec(apart)
	rig.Contains(t, p.Do("run", file, "--dry-run"), "10 events read")
	rig.Lists(t, slices.Concat(p.Tables(t), p.Query(t, "SHOW SCHEMAS LIKE '"+state+"'")))

	p.SetSpec(spec)
	p.Do("run", file)
	killAt := func(statement string) {
		if untilKilled(p, true, regexp.MustCompile(statement).MatchString, "migrate", "--yes") == "" {
			t.Fatalf("migrate never sent %s", statement)
		}
	}
	p.SetSpec(apart)
	killAt(`INSERT OVERWRITE \S+_aux`)
	p.SetSpec(spec) // on the way back, it is the empty copy that must go
	killAt(`RENAME TO \S+_flow`)
	p.SetSpec(apart)
	killAt(`DROP TABLE IF EXISTS \S+_aux`)
	killAt(`INSERT OVERWRITE \S+_moving`)
	killAt(`DROP TABLE IF EXISTS \S+_moving`)
	p.Do("migrate", "--yes")
	rig.Lists(t, p.Tables(t), "people")
	p.Do("run", p.Batch())
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}

func TestTheFirstRunDropsWhatAKilledDryRunHasLeft(t *testing.T) {
	extra(t)
	p := people.NewSerial(t, rig.Spark, "")
	p.SetSpec(people.Feed + "keep_undo: 0\nstate_schema: " + p.Schema("state") + "\n")
	file := p.Batch()
	untilKilled(p, true, regexp.MustCompile(`INSERT INTO \S+_aside_`).MatchString, "run", file, "--dry-run")
	if len(p.Tables(t)) == 0 {
		t.Fatal("the dry run has left nothing")
	}
	p.Do("run", file)
	rig.Lists(t, p.Tables(t), "people")
}
