package streaming

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each command must change what the follower does next, and no sink may miss or repeat a change.
func TestCommandsGetTheLockFromAFollower(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		p := people.New(t, on, "")
		p.SetSpec(people.Feed + people.Aggregate + p.EverySink())
		run, sent := p.Follow("-"), int64(0)
		send := func(lines ...string) {
			t.Helper()
			run.Send(strings.Join(lines, ""))
			sent += int64(len(lines))
			people.AwaitEvents(t, run, sent)
		}
		command := func(name string, args ...string) {
			t.Helper()
			rig.Exits(t, p.Spawn(name, append(args, "--yes", "--wait", "2m")...).Result(), 0)
		}
		run.Send(people.Header)
		send(p.Lines(10)...)
		send(p.Lines(10)...)
		summaries := people.SummariesIn(t, run.Stdout.String())

		command("undo", "--batch", fmt.Sprint(summaries[len(summaries)-1].Batch))
		p.Events = p.Events[:sent-summaries[len(summaries)-1].Events]
		send(p.Lines(10)...)

		command("forget", "--key", "3")
		send(append(p.Lines(9), "3,60000,Cy,Oslo,1,U\n")...)
		p.Events = slices.DeleteFunc(p.Events, func(e model.Event) bool { return e.Key == "3" })

		command("compact", "--before", "1")
		send(append(p.Lines(9), "4,0,Di,Oslo,1,U\n")...)
		p.Events = slices.DeleteFunc(p.Events, func(e model.Event) bool { return e.Key == "3" })

		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		rig.Contains(t, run.Stdout.String(), `"too_old":1,`)
		if stamped := regexp.MustCompile(`(?m)^20\d\d-\S+Z carrying on$`); on != rig.Trino &&
			len(stamped.FindAllString(run.Stderr.String(), -1)) != 3 {
			t.Fatalf("want three pauses in:\n%s", &run.Stderr)
		}
		p.Check()
		p.Do("verify")
	})
}
