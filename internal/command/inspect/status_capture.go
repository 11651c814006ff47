package inspect

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source/capture"
	"github.com/scd2c/scd2c/internal/state/session"
)

// DefaultMaxLog is how many bytes of log a source may hold for a healthy flow.
const DefaultMaxLog = 1 << 30

// measureCapture gives nil for a flow that has not begun.
func measureCapture(ctx context.Context, s *session.Session) (*capture.Lag, error) {
	own, _, err := s.Sharers().Read(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := s.Position(ctx, capture.Kind.PositionName)
	if err != nil || own.Name == "" && stored == "" {
		return nil, err
	}
	return capture.Measure(ctx, s.Spec.Settings.Source, own.Name, stored)
}

// refuseLeftSlot is for a flow that has gone from capture to another source.
func refuseLeftSlot(ctx context.Context, s *session.Session) error {
	own, _, _ := s.Sharers().Read(ctx) // the account of a flow that never captured need not be able to read the list
	if own.Name == "" {
		return nil
	}
	return diag.Spec.Errorf("the spec no longer captures %s, and the log is still kept for it under %s; "+
		"delete the flow's row from __scd2c_captures, and drop the slot if no row is left", own.Table, own.Name)
}

// DescribeCapture says how far a flow has read its source's log, and what the source holds for it.
func DescribeCapture(l capture.Lag) string {
	text := "the first copy is not in yet"
	if l.Position != "" {
		text = "read through " + l.Through.Format(time.RFC3339)
	}
	if l.Behind > 0 {
		text += ", " + size(l.Behind) + " behind"
	} else if l.Behind < 0 {
		text += ", and the log has more"
	}
	if l.Held > 0 {
		text += "; the slot " + l.Name + " holds " + size(l.Held)
	}
	return text
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// captureProblems come when half of the room or of the time is left to act.
func captureProblems(l capture.Lag, limits Limits, now time.Time) (problems []string) {
	const catchUp = "; run the flows that share it, or reset those that are no longer wanted"
	if l.Held > cmp.Or(limits.MaxLog, DefaultMaxLog) {
		problems = append(problems, "the source holds "+size(l.Held)+" of log for the slot "+l.Name+catchUp)
	} else if l.Left >= 0 && l.Left < l.Held {
		problems = append(problems, "the source drops the slot "+l.Name+" after "+size(l.Left)+" more of log"+catchUp)
	}
	age, kept := now.Sub(l.Through).Round(time.Second), time.Duration(l.Expires)*time.Second
	switch {
	case l.Behind == 0 || l.Position == "":
	case kept > 0 && age > kept/2:
		problems = append(problems,
			fmt.Sprintf("the flow is %s behind, and the source keeps its log for %s", age, kept))
	case limits.MaxWait > 0 && age > limits.MaxWait:
		problems = append(problems, fmt.Sprintf("input waits: the log of the last %s", age))
	}
	return problems
}
