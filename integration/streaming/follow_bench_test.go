//go:build linux

package streaming

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

// BenchmarkLongFollow follows 2,000 batches of 20 events into a flow with a sink,
// and compares the first hundred with the last. Run it with -benchtime 1x.
func BenchmarkLongFollow(b *testing.B) {
	const batches, rows, sample = 2000, 20, 100
	b.Setenv(rig.DuckDBThreads, "") // as users have it
	var feed strings.Builder
	feed.WriteString(people.Header)
	for i := range batches * rows {
		fmt.Fprintf(&feed, "%d,%d,name %d,Oslo,%d,U\n", i*7919%5000, i, i%3, i%50)
	}
	for _, on := range []string{rig.MySQL, rig.DuckDB} {
		b.Run(on, func(b *testing.B) {
			rig.Need(b, on)
			f := rig.NewFlow(b, on, people.Feed+"sinks: {audit: {dir: out}}\n")
			done, began, used := 0, time.Now(), processorTime(b)
			report := func(runner.Summary) {
				done++
				if done%sample != 0 {
					return
				}
				if name := map[int]string{sample: "first", batches: "last"}[done]; name != "" {
					b.ReportMetric(time.Since(began).Seconds()*1000/sample, name+"-ms/batch")
					b.ReportMetric((processorTime(b)-used).Seconds()*1000/sample, name+"-cpu-ms/batch")
					reportMemory(b, name)
				}
				began, used = time.Now(), processorTime(b)
			}
			job := runner.Job{
				Files: []string{"-"}, Stdin: strings.NewReader(feed.String()), Follow: true,
				BatchRows: rows, BatchInterval: time.Hour, Report: report,
			}
			rig.Must(b, runner.Run(b.Context(), f.Config(engine.Options{}), job))
		})
	}
}

// BenchmarkFollowAFolder follows twenty flows with a sink each in one process, for 100 batches of 20 events
// each, and takes the memory after every 400 batches. Run it with -benchtime 1x.
func BenchmarkFollowAFolder(b *testing.B) {
	const flows, batches, rows, sample = 20, 100, 20, 400
	for _, on := range []string{rig.Postgres, rig.DuckDB} {
		b.Run(on, func(b *testing.B) {
			rig.Need(b, on)
			f := rig.NewFlow(b, on, "")
			for flow := range flows {
				target := fmt.Sprint("people", flow)
				f.Write(target+"/flow.yaml", strings.Replace(people.Feed, "people", target, 1)+
					"source: {files: feed}\nsinks: {audit: {dir: out}}\n")
				for batch := range batches {
					text := people.Header
					for i := batch * rows; i < (batch+1)*rows; i++ {
						text += fmt.Sprintf("%d,%d,name %d,Oslo,%d,U\n", i*7919%500, i, i%3, i%50)
					}
					f.Write(fmt.Sprintf("%s/feed/%03d.csv", target, batch), text)
				}
			}
			f.SpecPath = f.Dir
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			done := 0
			eachBatch := writerFunc(func(line []byte) {
				done++
				if done%sample == 0 {
					reportMemory(b, fmt.Sprintf("%04d", done))
				}
				if done == flows*batches || !strings.Contains(string(line), `"applied"`) {
					stop()
				}
			})
			var stderr strings.Builder
			if code := cli.Main(ctx, f.Args("run", "--follow", "--json", "--metrics", "127.0.0.1:0"),
				nil, eachBatch, &stderr); code != 0 || done != flows*batches {
				b.Fatalf("exit code %d after %d batches:\n%s", code, done, &stderr)
			}
			f.Do("verify")
		})
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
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
