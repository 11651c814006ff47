//go:build cgo

// Command bench measures scd2c against the SQL that people write by hand, and
// prints the table of docs/performance.md. Run it with scripts/benchmark.
//
// Each case generates its workload, runs scd2c and its baseline in turn on the
// same engine, and checks scd2c's history against a rebuild from all events.
// A row is printed as soon as it is measured; a wrong history ends the benchmark.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

var (
	only    = flag.String("run", "", "a regular expression for the cases to run (default: all)")
	rounds  = flag.Int("rounds", 5, "how many batches each median is taken over")
	scale   = flag.Float64("scale", 1, "a factor on every size, for a quick look")
	program = flag.String("program", "scd2c", "the built program")
	folder  = flag.String("dir", "", "where to keep workloads and databases (default: a temporary folder)")
	profile = flag.Bool("profile", false, "apply batches in this process, and print the time of each statement")
	client  = flag.String("as-client", "",
		"only run standard input on this DuckDB file, as the benchmark does to time a merge")
)

var cases = []struct {
	name string
	run  func()
}{
	{"compile", compileWide},
	{"duckdb-deep", duckdbDeep},
	{"duckdb-batch", duckdbBatch},
	{"truncates", truncates},
	{"mysql-varchar", mysqlVarchar},
	{"mysql-text", mysqlText},
	{"mysql-hot-key", hotKey},
	{"postgres", postgresBatch},
	{"copies", copies},
	{"undo-duckdb", undoCost("DuckDB", newDuckDB, 3_000_000, 10_000)},
	{"undo-mysql", undoCost("MySQL", newMySQL, 300_000, 20_000)},
	{"undo-postgres", undoCost("PostgreSQL", newPostgres, 1_000_000, 20_000)},
	{"duckdb-debezium", duckdbDebezium},
	{"trino", trinoCluster},
	{"memory", smallFiles}, // last, since it needs no quiet machine
}

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if *client != "" {
		runInDuckDB(*client, strings.Split(string(must(io.ReadAll(os.Stdin))), ";\n")...)
		return
	}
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

func scaled(n int) int { return max(int(float64(n)**scale), 10) }

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

// samples are the times of one thing, one for each round.
type samples []time.Duration

func (s *samples) add(d time.Duration) { *s = append(*s, d) }

func (s samples) median() time.Duration { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) mean() samples {
	var total time.Duration
	for _, d := range s {
		total += d
	}
	return samples{total / time.Duration(len(s))}
}

func (s samples) String() string {
	if m := s.median(); m < time.Second {
		return fmt.Sprintf("%.3g ms", m.Seconds()*1000)
	}
	return fmt.Sprintf("%.3g s", s.median().Seconds())
}

func batchOn(size, events int) string { return count(size) + " events on " + count(events) }

// report prints a row of the table. A target of 0 is none.
func report(work string, ours samples, against string, theirs samples, target float64) {
	printRow(work, ours.String(), against+": "+theirs.String(), ours.median().Seconds()/theirs.median().Seconds(),
		target)
}

func printRow(work, ours, against string, ratio, target float64) {
	verdict := ""
	if target > 0 && ratio <= target {
		verdict = fmt.Sprintf("%g, met", target)
	} else if target > 0 {
		verdict = fmt.Sprintf("%g, **missed**", target)
	}
	fmt.Printf("| %s | %s | %s | %.2f | %s |\n", work, ours, against, ratio, verdict)
}

func count(n int) string {
	switch {
	case n%1_000_000 == 0:
		return fmt.Sprintf("%d million", n/1_000_000)
	case n >= 1000:
		return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
	}
	return fmt.Sprint(n)
}
