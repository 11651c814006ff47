//go:build cgo

package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// conversation is a running program that answers each request with one line.
type conversation struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func converse(cmd *exec.Cmd) conversation {
	c := conversation{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	cmd.Stderr = os.Stderr
	check(cmd.Start())
	return c
}

func (c conversation) tell(text string) { must(io.WriteString(c.in, text)) }

// ask times a request, from its sending to an answer that must hold the wanted text.
func (c conversation) ask(request, want string) float64 {
	return timed(func() {
		c.tell(request)
		answer, err := c.out.ReadString('\n')
		if err != nil || !strings.Contains(answer, want) {
			log.Panicf("%s answered %q, and not %q: %v", c.cmd.Args[0], answer, want, err)
		}
	})
}

func (c conversation) end() {
	check(c.in.Close())
	check(c.cmd.Wait())
}

// sessionKeeper is a database whose merge can take batch after batch in one open session.
type sessionKeeper interface {
	mergeSession(w *workload) (merge func(file string) float64, end func())
}

// follow sends small batches down a pipe to `run --follow`, and times each until it is reported, which is after its
// commit. A round is a burst of batches, each sent as soon as the last is in, and its time is their median.
// The second row is of each burst's first batch, for which a follower on DuckDB must open its file again.
func (c *contest) follow(rounds int, target float64) (busy, afterPause row) {
	const size, burst = 20, 15
	var followers []conversation
	for _, f := range c.flows {
		follower := converse(f.command("run", "--follow", "-", "--json", "--batch-rows", strconv.Itoa(size)))
		defer follower.end()
		follower.tell(each(c.stored(), "$name,", "") + "seq,op\n")
		followers = append(followers, follower)
	}
	merge, end := c.rival().(sessionKeeper).mergeSession(c.workload)
	defer end()

	for round := range 1 + roundsOr(rounds) {
		if round == 1 { // the one before it was to start the programs
			busy, afterPause = row{}, row{}
		}
		var files, lines []string
		for range burst {
			parquet := c.batch(size)
			_, rows, _ := strings.Cut(string(must(os.ReadFile(asCSV(parquet)))), "\n")
			files, lines = append(files, c.input(parquet)), append(lines, rows)
		}
		send := func(first *samples, apply func(n int) float64) float64 {
			var times samples
			for n := range burst {
				times = append(times, apply(n))
			}
			time.Sleep(100 * time.Millisecond) // what a follower does once it is idle must not slow the next side
			*first = append(*first, times[0])
			return times.median()
		}
		c.round(&busy, func(i int) float64 {
			return send([]*samples{&afterPause.Ours, &afterPause.Before}[i],
				func(n int) float64 { return followers[i].ask(lines[n], fmt.Sprintf(`"events":%d,`, size)) })
		}, func() float64 {
			return send(&afterPause.Theirs, func(n int) float64 { return merge(files[n]) })
		})
	}
	busy.Work, busy.Target = c.title+", a follower's "+batchOn(size, c.events), target
	afterPause.Work = "the same, the first after a pause"
	busy.Against, afterPause.Against = "merge in an open session", "merge in an open session"
	return busy, afterPause
}
