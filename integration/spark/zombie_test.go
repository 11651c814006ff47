package spark

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
)

// The text of the merge ends with its list of values, after which the call has other fields.
var mergeOfTarget = regexp.MustCompile("(?s)MERGE INTO `people` .*VALUES\\s+\\([^)]*\\)")

// deadWritersMerge leaves a new batch claimed, and returns the merge into the target that its writer was to send.
func deadWritersMerge(p *people.Flow) string {
	return mergeOfTarget.FindString(untilKilled(p, true, mergeOfTarget.MatchString, "run", p.Batch()))
}

// A place puts a condition into a merge.
type place func(merge, condition string) string

// beforeTheTarget is where a merge has read the claim and its outcome, and no row of its table.
func beforeTheTarget(merge, condition string) string {
	const whole = " SELECT * FROM (SELECT /*+ REPARTITION(1) */ * FROM (" // so that all files are read by then
	merge = regexp.MustCompile(`USING\s+\(`).ReplaceAllString(merge, "$0"+whole)
	return regexp.MustCompile(`\)\s+AS s\s+ON`).ReplaceAllString(merge, ")) WHERE "+condition+"$0")
}

// beforeTheCommit is where it has read everything, and is writing its file.
func beforeTheCommit(merge, condition string) string {
	return regexp.MustCompile("(VALUES\\s+\\(\\s*)(s.`\\w+`)").ReplaceAllString(merge, "$1 IF("+condition+", $2, NULL)")
}

// stalling keeps one of the server's two cores free.
var stalling sync.Mutex

// stall sends a merge, has it wait in a place while something else happens, and returns how it then ends.
func stall(p *people.Flow, merge string, at place, meanwhile func()) error {
	stalling.Lock()
	defer stalling.Unlock()
	dir, conn, ended := rig.TempDir(p.T), connect(p.T, p.Address), make(chan error, 1)
	arrived, release := filepath.Join(dir, "arrived"), filepath.Join(dir, "release")
	// It makes the one folder, and waits until it can read the other file.
	const files = "'org.apache.spark.util.Utils'"
	waits := fmt.Sprintf("exists(sequence(1, 6000 + 0 * length(java_method(%[1]s, 'createDirectory', '%s', ''))), "+
		"i -> concat(java_method('java.lang.Thread', 'sleep', 100L), "+
		"try_reflect(%[1]s, 'getPropertiesFromFile', '%[3]s')) IS NOT NULL)", files, arrived, release)
	go func() { ended <- conn.ExecSQL(p.T.Context(), at(merge, waits)) }()
	rig.Until(p.T, "the merge stalls", func() bool {
		_, err := os.Stat(arrived)
		return err == nil || len(ended) > 0
	})
	if len(ended) > 0 {
		p.T.Fatalf("the merge did not stall, and ended with %v", <-ended)
	}
	meanwhile()
	rig.Must(p.T, os.WriteFile(release, nil, 0o666))
	return <-ended
}

func isRefused(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, engine.ErrConflict) {
		t.Errorf("the zombie ended with %v", err)
	}
}

func TestTwoWritersAndAZombie(t *testing.T) {
	needSpark(t)
	p := people.NewSerial(t, rig.Spark, people.Feed+"keep_undo: 0\nsinks: {audit: {dir: out/audit}}\n")
	zombie := deadWritersMerge(p)

	// Both finish the dead writer's commit, and then have a batch of their own.
	isRefused(t, stall(p, zombie, beforeTheTarget, func() {
		var writers sync.WaitGroup
		for _, file := range []string{p.Batch(), p.Batch()} {
			writers.Go(func() {
				if r := p.Try("run", file); r.Code != 0 {
					t.Errorf("a writer ended with %+v", r)
				}
			})
		}
		writers.Wait()
	}))

	err := connect(t, p.Address).ExecSQL(t.Context(), zombie)
	if err == nil || !strings.Contains(err.Error(), "TABLE_OR_VIEW_NOT_FOUND") {
		t.Errorf("sent afterwards, the zombie ended with %v", err)
	}
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	rig.EqualLines(t, "the sink", model.Lines(p.SinkRows("audit")), p.WantedRows())
	rig.Lists(t, p.Query(t, "SELECT count(*), sum(events) FROM people__scd2c_ledger"), "3|30")
	rig.Lists(t, workTables(p.Flow, t))
}

func TestAZombieBringsBackNothingThatWasUndoneOrForgotten(t *testing.T) {
	extra(t)
	p := people.NewSerial(t, rig.Spark, people.Feed)
	p.Do("run", p.Batch())
	kept := p.Events

	isRefused(t, stall(p, deadWritersMerge(p), beforeTheCommit, func() { p.Do("undo", "--batch=2", "--yes") }))
	p.Events = kept
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())

	// This one begins when its outcome is in the table already, and the claim is still open.
	zombie := deadWritersMerge(p)
	rig.Must(t, connect(t, p.Address).ExecSQL(t.Context(), zombie))
	key := p.History()[0].Key
	if err := stall(p, zombie, beforeTheTarget, func() { p.Do("forget", "--key", key, "--yes") }); err == nil {
		t.Error("the zombie has committed")
	}
	p.Events = slices.DeleteFunc(p.Events, func(e model.Event) bool { return e.Key == key })
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
}
