//go:build cgo

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/runner"
	"github.com/scd2c/scd2c/internal/session"
	"github.com/scd2c/scd2c/internal/spec"
)

// site is an engine, with one database for scd2c and one for the in-order merge.
type site interface {
	engine() string
	address() string
	// input is the file that users of this engine would give: Parquet, or CSV.
	input(parquet string) string
	// startMerge gives the in-order merge the history, and merge times one batch of it.
	startMerge(w *workload)
	merge(w *workload, file string) time.Duration
	close()
}

// subject is scd2c's flow on a site.
type subject struct {
	site
	*workload
	specPath string
}

func newSubject(open func(dir string) site, w *workload) *subject {
	s := &subject{site: open(w.dir), workload: w, specPath: filepath.Join(w.dir, "flow.yaml")}
	s.extendSpec("")
	return s
}

func (s *subject) extendSpec(more string) {
	check(os.WriteFile(s.specPath, []byte(s.spec(more)), 0o666))
}

// finish checks the history, and removes everything.
func (s *subject) finish() {
	s.checkHistory()
	s.close()
	s.remove()
}

func (s *subject) program(command string, args ...string) *exec.Cmd {
	cmd := exec.Command(*program, append([]string{command, s.specPath, "--db", s.address()}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// command times the whole program on a file.
func (s *subject) command(args ...string) time.Duration {
	return timed(func() { check(s.program("run", args...).Run()) })
}

// inProcess runs a job without starting a process, and returns the time of all its statements.
func (s *subject) inProcess(job runner.Job) (sqlTime time.Duration) {
	config := must(session.NewConfig(must(spec.Load(s.specPath)), s.address(), engine.Options{AfterStatement: func(sql string, took time.Duration) error {
		sqlTime += took
		trace(sql, took)
		return nil
	}}))
	check(runner.Run(context.Background(), config, job))
	return sqlTime
}

func trace(sql string, took time.Duration) {
	if *profile && took > 2*time.Millisecond {
		log.Printf("%8.1f ms  %.130s", took.Seconds()*1000, strings.Join(strings.Fields(sql[:min(len(sql), 400)]), " "))
	}
}

// apply times a batch as this engine's target is set: the SQL on DuckDB, and on MySQL the whole run, loading included.
func (s *subject) apply(file string) time.Duration {
	var sqlTime time.Duration
	whole := timed(func() { sqlTime = s.inProcess(runner.Job{Files: []string{file}}) })
	if s.engine() == "DuckDB" {
		return sqlTime
	}
	return whole
}

// race applies the same batches with scd2c and with the in-order merge, in turn.
func (s *subject) race(size int) (ours, theirs samples) {
	for range *rounds {
		file := s.input(s.batch(size))
		ours.add(s.apply(file))
		theirs.add(s.merge(s.workload, file))
	}
	return ours, theirs
}

func (s *subject) batches(size int) (times samples) {
	for range *rounds {
		times.add(s.apply(s.input(s.batch(size))))
	}
	return times
}

// checkHistory compares the number of rows and a sum of their hashes with those of a rebuild.
func (s *subject) checkHistory() {
	setUp, history := "ATTACH '"+s.address()+"' AS flow (READ_ONLY)", "flow.history"
	if s.engine() != "DuckDB" {
		shown := must(os.Create(filepath.Join(s.dir, "shown.csv")))
		show := s.program("show", "--format", "csv")
		show.Stdout = shown
		check(show.Run())
		check(shown.Close())
		setUp, history = "SELECT 1", "'"+shown.Name()+"'"
	}
	digest := func(from, start, end string) string {
		return scratchSQL(s.dir, setUp, fmt.Sprintf("SELECT count(*) || ' rows, ' || sum(hash(%s, seq::BIGINT, %s::BIGINT, %s::BIGINT)) FROM %s",
			each(s.stored(), "CAST($name AS $kind)", ", "), start, end, from))
	}
	if got, want := digest(history, "__START_AT", "__END_AT"), digest("("+s.rebuild(s.allEvents())+")", "valid_from", "valid_to"); got != want {
		log.Panicf("the history is wrong: it has %s, and a rebuild %s", got, want)
	}
}
