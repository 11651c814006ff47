//go:build linux

package streaming

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/runner"
)

// BenchmarkLongFollow follows 2,000 batches of 20 events into a flow with a sink,
// and compares the first hundred with the last. Run it with -benchtime 1x.
func BenchmarkLongFollow(b *testing.B) {
	const batches, rows, sample = 2000, 20, 100
	var feed strings.Builder
	feed.WriteString(people.Header)
	for i := range batches * rows {
		fmt.Fprintf(&feed, "%d,%d,name %d,Oslo,%d,U\n", i*7919%5000, i, i%3, i%50)
	}
	for _, on := range []string{rig.MySQL, rig.DuckDB} {
		b.Run(on, func(b *testing.B) {
			if on == rig.MySQL && os.Getenv("SCD2C_TEST_MYSQL") == "" {
				b.Skip("there is no MySQL server; scripts/test starts one")
			}
			f := rig.NewFlow(b, on, people.Feed+"sinks: {audit: {dir: out}}\n")
			done, began, used := 0, time.Now(), processorTime(b)
			report := func(runner.Summary) {
				if done++; done%sample != 0 {
					return
				}
				if name := map[int]string{sample: "first", batches: "last"}[done]; name != "" {
					b.ReportMetric(time.Since(began).Seconds()*1000/sample, name+"-ms/batch")
					b.ReportMetric((processorTime(b)-used).Seconds()*1000/sample, name+"-cpu-ms/batch")
					reportMemory(b, name)
				}
				began, used = time.Now(), processorTime(b)
			}
			job := runner.Job{Files: []string{"-"}, Stdin: strings.NewReader(feed.String()), Follow: true, BatchRows: rows, BatchInterval: time.Hour, Report: report}
			rig.Must(b, runner.Run(b.Context(), f.Config(engine.Options{}), job))
		})
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	rig.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func reportMemory(b *testing.B, name string) {
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	statm, err := os.ReadFile("/proc/self/statm")
	rig.Must(b, err)
	var size, resident int
	_, err = fmt.Sscan(string(statm), &size, &resident)
	rig.Must(b, err)
	b.ReportMetric(float64(heap.HeapAlloc)/1e6, name+"-heap-MB")
	b.ReportMetric(float64(resident*os.Getpagesize())/1e6, name+"-rss-MB")
}
