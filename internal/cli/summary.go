package cli

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/render"
)

// countEvents words the ledger's count of events, which for a joined flow is of the rows that it worked out.
func (a *app) countEvents(n int64) string {
	if a.config.Spec.IsJoined() {
		return render.Counted(n, "row") + " joined"
	}
	return render.Counted(n, "event")
}

func (a *app) report(s runner.Summary) {
	name := s.Source
	if s.Version != "" {
		name += " (version " + s.Version + ")"
	}
	switch {
	case a.json:
		a.sayJSON(struct {
			runner.Summary
			stamp
		}{s, a.stamp(a.inFolder())})
	case s.WholeRun:
		a.say("run %s: skipped, already finished: %s", s.RunID, counts(s))
	case s.Undone:
		a.say("%s: skipped, since batch %d was undone; --again applies it", name, s.Batch)
	case s.Outcome == runner.Skipped && s.Batch == 0:
		a.say("%s: skipped, already applied", name)
	case s.Outcome == runner.Skipped:
		a.say("%s: skipped, already applied as batch %d", name, s.Batch)
	case s.Batch == 0 && s.Joined:
		a.say("%s: nothing new", name)
	case s.Batch == 0:
		a.say("%s: 0 events read, nothing to apply", name)
	case s.Outcome == runner.Tried:
		a.say("%s: dry run, nothing written: %s", name, counts(s))
	default:
		a.say("%s: batch %d: %s", name, s.Batch, counts(s))
	}
	if s.TooOld > 0 && !s.WholeRun {
		a.config.Notef("warning: %s: %s from before the last compaction, and left out",
			name, render.Counted(s.TooOld, "event"))
	}
	if s.Quarantined > 0 && s.Outcome == runner.Applied {
		a.config.Notef("warning: %s: %s set aside; scd2c show --quarantine prints them",
			name, render.Counted(s.Quarantined, "bad row"))
	}
}

func counts(s runner.Summary) string {
	events := fmt.Sprintf("%s read, %d late, %d repeated", render.Counted(s.Events, "event"), s.Late, s.Repeated)
	if s.Joined {
		events = render.Counted(s.Events, "row") + " joined"
	}
	for _, rare := range []struct {
		n    int64
		what string
	}{
		{s.Overruled, "overruled in a tie"}, {s.Skipped, "left out by skip_when"}, {s.Quarantined, "quarantined"},
		{s.TooOld, "too old"}, {s.Forgotten, "of forgotten keys"},
		{s.Redated, "dated by the snapshot and not by valid_time"},
	} {
		if rare.n > 0 {
			events += fmt.Sprintf(", %d %s", rare.n, rare.what)
		}
	}
	opened := render.Counted(s.Opened, "version")
	return fmt.Sprintf("%s; %s opened, %d closed, %d corrected", events, opened, s.Closed, s.Corrected)
}
