//go:build cgo

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

func compileWide() {
	var times samples
	text := []byte(wide().spec(""))
	for range 20 * *rounds {
		times.add(timed(func() { must(compiler.Compile("wide.yaml", text)).SQL(mysql.Dialect()) }))
	}
	report("compile 200 columns to SQL, in process", times, "the limit", samples{10 * time.Millisecond}, 1)
}

// smallFiles measures one run over a folder of files with one event each.
func smallFiles() {
	many, few := scaled(5000), scaled(1000)
	peak := func(files int) float64 {
		s := newSubject(newDuckDB, newWorkload(narrow, files, files), "source: {files: feed}\n")
		defer s.finish()
		header, rows, _ := strings.Cut(string(must(os.ReadFile(asCSV(s.history())))), "\n")
		check(os.Mkdir(s.path("feed"), 0o777))
		for i, row := range strings.Split(strings.TrimSpace(rows), "\n") {
			check(os.WriteFile(s.path(fmt.Sprintf("feed/%06d.csv", i)), []byte(header+"\n"+row+"\n"), 0o666))
		}
		return peakMegabytes(s.program("run"))
	}
	ofFew, ofMany := peak(few), peak(many)
	printRow("DuckDB, peak memory for "+count(many)+" small files", fmt.Sprintf("%.0f MB", ofMany),
		fmt.Sprintf("for %s: %.0f MB", count(few), ofFew), ofMany/ofFew, 1.25)
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMegabytes runs a command and watches it in Linux's /proc, since the peak that wait reports includes the parent's.
func peakMegabytes(cmd *exec.Cmd) (peak float64) {
	check(cmd.Start())
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			check(err)
			return peak
		case <-time.After(20 * time.Millisecond):
			// which is gone once the process ends
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if match := highWaterMark.FindSubmatch(status); match != nil {
				peak = must(strconv.ParseFloat(string(match[1]), 64)) / 1000
			}
		}
	}
}
