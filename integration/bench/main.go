//go:build cgo

// Command bench measures scd2c against the SQL that people write by hand and the tools that they
// would pick instead, and makes the figures of docs/performance.md. Run it with scripts/benchmark.
//
// A case gives the same work to each side in turn, round after round. Its rows are printed at once,
// but reach the results file only after the histories are checked. A wrong history ends the benchmark.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"regexp"
	"time"
)

var (
	only    = flag.String("run", "", "a regular expression for the cases to run (default: all)")
	listing = flag.Bool("list", false, "only print the names of those cases")
	rounds  = flag.Int("rounds", 0, "how many rounds a case has (default: its own number)")
	scale   = flag.Float64("scale", 1, "a factor on every size, for a quick look")
	program = flag.String("program", "scd2c", "the built program")
	before  = flag.String("before", "", "another build, to time beside it against the merge")
	folder  = flag.String("dir", "", "where to keep workloads and databases (default: the temporary folder)")
	results = flag.String("results", "", "a file in which the rows of several calls add up")
	toDocs  = flag.Bool("publish", false, "only write the results file's rows to the tables and the chart in docs")
	profile = flag.Bool("profile", false, "apply batches in this process, and print the time of each statement")
	client  = flag.String("as-client", "",
		"only run standard input on this DuckDB file, as the benchmark does to time a merge")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if *client != "" {
		runInDuckDB(*client, string(must(io.ReadAll(os.Stdin))))
		return
	}
	if *toDocs {
		publish()
		return
	}
	*folder = must(os.MkdirTemp(*folder, "scd2c-bench-"))
	defer func() { check(os.RemoveAll(*folder)) }()
	wanted := must(regexp.Compile(*only))
	for _, g := range groups() {
		g.run(wanted)
	}
}

// group is cases that share a loaded history, or that each make their own if history is nil.
type group struct {
	history *history
	cases   []benchCase
}

type benchCase struct {
	name string
	run  func(*contest) []row
}

func (g group) run(wanted *regexp.Regexp) {
	var (
		shared *contest
		rows   []row
	)
	for _, c := range g.cases {
		if !wanted.MatchString(c.name) {
			continue
		} else if *listing {
			fmt.Println(c.name)
			continue
		}
		log.Println(c.name)
		if shared == nil && g.history != nil {
			shared = newContest(*g.history)
			defer shared.remove()
		}
		for _, r := range c.run(shared) {
			r.Case = c.name
			fmt.Println(r)
			rows = append(rows, r)
		}
	}
	if shared != nil {
		shared.checkHistories()
	}
	if *results != "" && rows != nil {
		save(rows)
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

func roundsOr(n int) int {
	if *rounds > 0 {
		return *rounds
	}
	return n
}

// timed returns the seconds that f takes.
func timed(f func()) float64 {
	began := time.Now()
	f()
	return time.Since(began).Seconds()
}

// execute times a whole process, and shows what it printed only if it fails.
func execute(cmd *exec.Cmd) float64 {
	return timed(func() {
		output, err := cmd.CombinedOutput()
		if err != nil {
			log.Panicf("%s: %v\n%s", cmd.Args[0], err, output)
		}
	})
}
