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

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// flow is a build of scd2c with a spec and a database.
type flow struct {
	program, dir, name, address string
}

func newFlow(program, address, spec string) flow {
	f := flow{program: program, dir: must(os.MkdirTemp(*folder, "flow-")), name: "flow", address: address}
	f.writeSpec(spec)
	return f
}

func (f flow) specFile() string      { return filepath.Join(f.dir, f.name+".yaml") }
func (f flow) writeSpec(text string) { check(os.WriteFile(f.specFile(), []byte(text), 0o666)) }

func (f flow) command(name string, args ...string) *exec.Cmd {
	return exec.Command(f.program, append([]string{name, f.specFile(), "--db", f.address}, args...)...)
}

// apply times the files, or the spec's source: the whole command, unless its statements are to be printed.
func (f flow) apply(files ...string) float64 {
	if !*profile || f.program != *program {
		return execute(f.command("run", files...))
	}
	config := must(session.NewConfig(must(spec.Load(f.specFile())), drivers.Open, f.address,
		engine.Options{AfterStatement: trace}))
	return timed(func() { check(runner.Run(context.Background(), config, runner.Job{Files: files})) })
}

func trace(sql string, took time.Duration) error {
	if took > 2*time.Millisecond {
		log.Printf("%8.1f ms  %.130s", took.Seconds()*1000, strings.Join(strings.Fields(sql[:min(len(sql), 400)]), " "))
	}
	return nil
}

// shown saves what show prints, and returns the file as DuckDB reads it.
func (f flow) shown(table ...string) string {
	file := must(os.Create(filepath.Join(f.dir, "shown.csv")))
	show := f.command("show", append(table, "--format", "csv")...)
	show.Stdout, show.Stderr = file, os.Stderr
	check(show.Run())
	check(file.Close())
	return "'" + file.Name() + "'"
}

// digest is that of some columns of the history.
func (f flow) digest(columns string) string {
	if strings.Contains(f.address, "://") {
		return digest(columns, f.shown())
	}
	return digestInFile(f.address, columns, "history")
}

// digest is the number of rows, and the sum of their hashes.
func digest(columns, from string) (result string) {
	query := fmt.Sprintf("SELECT count(*) || ' rows, ' || coalesce(sum(hash(%s)), 0) FROM %s", columns, from)
	check(scratch().QueryRow(query).Scan(&result))
	return result
}

// digestInFile attaches the file under its own name, which SQLMesh's views hold.
func digestInFile(file, columns, table string) string {
	scratchSQL("ATTACH '" + file + "' AS bench (READ_ONLY)")
	defer scratchSQL("DETACH bench")
	return digest(columns, "bench."+table)
}

func mustAgree(what, got, want string) {
	if got != want {
		log.Panicf("%s is wrong: it has %s, and should have %s", what, got, want)
	}
}
