package people

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
)

func (p *Flow) Follow(args ...string) *rig.Background {
	return p.Spawn("run", append(args, "--follow", "--json", "--batch-interval", "20ms")...)
}

func SummariesIn(t *testing.T, printed string) (summaries []runner.Summary) {
	for line := range strings.Lines(printed[:strings.LastIndex(printed, "\n")+1]) {
		var s runner.Summary
		rig.Must(t, json.Unmarshal([]byte(line), &s))
		summaries = append(summaries, s)
	}
	return summaries
}

func AwaitSummaries(t *testing.T, run *rig.Background, count int) {
	t.Helper()
	run.Until(fmt.Sprint(count, " batches are reported"), func() bool {
		return len(SummariesIn(t, run.Stdout.String())) >= count
	})
}

func EventsIn(t *testing.T, printed string) (events int64) {
	for _, s := range SummariesIn(t, printed) {
		events += s.Events
	}
	return events
}

// AwaitEvents waits until the run has applied exactly so many.
func AwaitEvents(t *testing.T, run *rig.Background, events int64) {
	t.Helper()
	run.Until(fmt.Sprint(events, " events are applied"), func() bool {
		return EventsIn(t, run.Stdout.String()) >= events
	})
	if printed := run.Stdout.String(); EventsIn(t, printed) != events {
		t.Fatalf("wanted %d events:\n%s", events, printed)
	}
}
