//go:build cgo

// Command bench measures scd2c against the SQL that people write by hand, and
// prints the table of docs/performance.md. Run it with scripts/benchmark.
//
// Each case generates its workload, runs scd2c and its baseline in turn on the
// same engine, and checks scd2c's history against a rebuild from all events.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"
)

var (
	only    = flag.String("run", "", "a regular expression for the cases to run (default: all)")
	rounds  = flag.Int("rounds", 5, "how many batches each median is taken over")
	scale   = flag.Float64("scale", 1, "a factor on every size, for a quick look")
	program = flag.String("program", "scd2c", "the built program")
	folder  = flag.String("dir", "", "where to keep workloads and databases (default: a temporary folder)")
	profile = flag.Bool("profile", false, "print the time of each statement")
)

var cases = []struct {
	name string
	run  func()
}{
	{"compile", compileWide},
	{"duckdb-batch", duckdbBatch},
	{"duckdb-load", duckdbLoad},
	{"duckdb-shapes", func() { shapes(newDuckDB, 10_000_000, 100_000) }},
	{"duckdb-hot-key", func() { hotKey(newDuckDB) }},
	{"duckdb-aggregates", func() { aggregates(newDuckDB, 100_000) }},
	{"duckdb-large", duckdbLarge},
	{"mysql-batch", mysqlBatch},
	{"mysql-shapes", func() { shapes(newMySQL, 1_000_000, 20_000) }},
	{"mysql-hot-key", func() { hotKey(newMySQL) }},
	{"mysql-aggregates", func() { aggregates(newMySQL, 20_000) }},
	{"mysql-split", mysqlSplit},
	{"mysql-large", mysqlLarge},
}

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if *folder == "" {
		*folder = must(os.MkdirTemp("", "scd2c-bench-"))
		defer func() { check(os.RemoveAll(*folder)) }()
	}
	wanted := must(regexp.Compile(*only))
	fmt.Printf("%d cores; medians of %d rounds; scale %g\n\n", runtime.NumCPU(), *rounds, *scale)
	fmt.Println("| work | scd2c | against | ratio | target |\n|---|---|---|---|---|")
	for _, c := range cases {
		if wanted.MatchString(c.name) {
			log.Println(c.name)
			c.run()
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func scaled(n int) int { return max(int(float64(n)**scale), 100) }

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// samples are the times of one thing, one for each round.
type samples []time.Duration

func (s *samples) add(d time.Duration) { *s = append(*s, d) }

func (s samples) median() time.Duration { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) String() string {
	if m := s.median(); m < time.Second {
		return fmt.Sprintf("%.3g ms", m.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", s.median().Seconds())
}

// report prints a row of the table. A target of 0 is none.
func report(work string, ours samples, against string, theirs samples, target float64) {
	ratio, verdict := ours.median().Seconds()/theirs.median().Seconds(), ""
	if target > 0 && ratio <= target {
		verdict = fmt.Sprintf("%g, met", target)
	} else if target > 0 {
		verdict = fmt.Sprintf("%g, **missed**", target)
	}
	fmt.Printf("| %s | %s | %s: %s | %.2f | %s |\n", work, ours, against, theirs, ratio, verdict)
}

func count(n int) string {
	switch {
	case n%1_000_000 == 0:
		return fmt.Sprintf("%d million", n/1_000_000)
	case n >= 1000:
		return fmt.Sprintf("%d,%03d", n/1000, n%1000)
	}
	return fmt.Sprint(n)
}
