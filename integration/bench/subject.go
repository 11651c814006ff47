//go:build cgo

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// site is an engine, with one database for scd2c and one for the in-order merge.
type site interface {
	address() string
	// input is the file that users of this engine would give: Parquet, or CSV.
	input(parquet string) string
	// startMerge times a rebuild of the history for the in-order merge, and merge one batch of that.
	startMerge(w *workload) time.Duration
	merge(w *workload, file string) time.Duration
	close()
}

// subject is scd2c's flow on a site.
type subject struct {
	site
	*workload
}

func newSubject(open func(dir string) site, w *workload, moreSpec string) *subject {
	s := &subject{site: open(w.dir), workload: w}
	s.writeSpec(moreSpec)
	return s
}

// loaded is a flow that holds a history, and the time that loading it took.
func loaded(open func(string) site, w *workload) (*subject, time.Duration) {
	s := newSubject(open, w, "")
	file := s.input(w.history())
	took := s.command(file)
	if file != w.files[0] {
		check(os.Remove(file))
	}
	return s, took
}

func (s *subject) writeSpec(more string) {
	check(os.WriteFile(s.path("flow.yaml"), []byte(s.spec(more)), 0o666))
}

func (s *subject) input(parquet string) string {
	if s.debezium {
		return s.asDebezium(parquet)
	}
	return s.site.input(parquet)
}

// finish checks the history, and removes everything.
func (s *subject) finish() {
	s.checkHistory()
	s.close()
	check(os.RemoveAll(s.dir))
}

func (s *subject) program(command string, args ...string) *exec.Cmd {
	return s.programOn(s.address(), command, args...)
}

func (s *subject) programOn(address, command string, args ...string) *exec.Cmd {
	cmd := exec.Command(*program, append([]string{command, s.path("flow.yaml"), "--db", address}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// command times the whole program on the files, or on the spec's source.
func (s *subject) command(files ...string) time.Duration {
	return timed(func() { check(s.program("run", files...).Run()) })
}

func trace(sql string, took time.Duration) {
	if *profile && took > 2*time.Millisecond {
		log.Printf("%8.1f ms  %.130s", took.Seconds()*1000, strings.Join(strings.Fields(sql[:min(len(sql), 400)]), " "))
	}
}

// apply times one batch: the whole command, unless its statements are to be printed.
func (s *subject) apply(files ...string) time.Duration {
	if !*profile {
		return s.command(files...)
	}
	config := must(session.NewConfig(must(spec.Load(s.path("flow.yaml"))), drivers.Open, s.address(),
		engine.Options{AfterStatement: func(sql string, took time.Duration) error {
			trace(sql, took)
			return nil
		}}))
	return timed(func() { check(runner.Run(context.Background(), config, runner.Job{Files: files})) })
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

func (s *subject) batches(n, size int) (times samples) {
	for range n {
		times.add(s.apply(s.input(s.batch(size))))
	}
	return times
}

// shown saves what show prints, and returns the file as DuckDB reads it.
func (s *subject) shown(table ...string) string {
	file := must(os.Create(s.path("shown.csv")))
	show := s.program("show", append(table, "--format", "csv")...)
	show.Stdout = file
	check(show.Run())
	check(file.Close())
	return "'" + file.Name() + "'"
}

// checkHistory compares the number of rows and a sum of their hashes with those of a rebuild.
func (s *subject) checkHistory() {
	setUp, history := "ATTACH '"+s.address()+"' AS flow (READ_ONLY)", "flow.history"
	if _, embedded := s.site.(duckDB); !embedded {
		setUp, history = "SELECT 1", s.shown()
	}
	ours, theirs := "seq::BIGINT, __START_AT::BIGINT, __END_AT::BIGINT", "seq, valid_from, valid_to"
	if s.debezium {
		ours, theirs = "epoch_ms(__START_AT) - "+firstMillisecond+", epoch_ms(__END_AT) - "+firstMillisecond,
			"valid_from, valid_to"
	}
	digest := func(from, times string) string {
		return scratchSQL(s.dir, setUp, fmt.Sprintf("SELECT count(*) || ' rows, ' || sum(hash(%s, %s)) FROM %s",
			each(s.stored(), "CAST($name AS $kind)", ", "), times, from))
	}
	if got, want := digest(history, ours), digest("("+s.rebuildAll()+")", theirs); got != want {
		log.Panicf("the history is wrong: it has %s, and a rebuild %s", got, want)
	}
}
