package inspect

import (
	"fmt"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Limits say how late a healthy flow may be.
type Limits struct {
	MaxAge  time.Duration // of the last batch; 0 for any
	MaxWait time.Duration // of input that is not applied
	MaxLog  int64         // the bytes that a captured source may hold; 0 for DefaultMaxLog
}

// UnfinishedForget describes Status.UnfinishedForget.
const UnfinishedForget = "a forget has not yet cleared all copies of its rows; " +
	"the next run does, once every sink has the removals"

// Problems lists what is wrong with a flow, or nothing if it is healthy.
func (s Status) Problems(limits Limits, now time.Time) (problems []string) {
	if s.Failure != nil {
		problems = append(problems, "the last run failed "+DescribeFailure(*s.Failure))
	}
	if s.specRefusal != nil {
		problems = append(problems, "a run would refuse the spec: "+headline(s.specRefusal))
	}
	if s.UnfinishedForget {
		problems = append(problems, UnfinishedForget)
	}
	last := s.LastTime()
	if w := s.Behind; w != nil && (limits.MaxWait == 0 || now.Sub(w.Since) > limits.MaxWait) {
		problems = append(problems, "it is behind "+DescribeWaiting(*w))
	}
	if w := s.Waiting; w != nil {
		since := w.Since
		if since.IsZero() {
			since = last
		}
		if limits.MaxWait == 0 || now.Sub(since) > limits.MaxWait {
			problems = append(problems, "input waits: "+DescribeWaiting(*w))
		}
	}
	if s.Capture != nil {
		problems = append(problems, captureProblems(*s.Capture, limits, now)...)
	}
	if s.SourceError != "" {
		problems = append(problems, "the source cannot be read: "+headline(s.sourceFailure))
	}
	for _, sink := range s.Sinks {
		if sink.Failing() {
			problems = append(problems, "the sink "+sink.Name+" fails: "+inOneLine(store.WithoutHint(sink.Failure)))
		}
	}
	if age := now.Sub(last); s.Batches == 0 {
		problems = append(problems, "no batch has been applied yet")
	} else if limits.MaxAge > 0 && age > limits.MaxAge {
		problems = append(problems,
			fmt.Sprintf("no batch within %s: the last was %s ago", limits.MaxAge, age.Round(time.Second)))
	}
	return problems
}

// Failing reports whether the sink is behind because of a failure.
func (s SinkStatus) Failing() bool { return s.Failure != "" && s.LagBatches > 0 }

// DescribeFailure says when a run failed and why, in one line.
func DescribeFailure(f store.Failure) string {
	at, _ := time.Parse(time.RFC3339Nano, f.Time) // the database wrote it
	text := "at " + at.Format(time.RFC3339)
	if f.Message != "" {
		return text + ": " + inOneLine(store.WithoutHint(f.Message))
	}
	if f.Source != "" {
		text += ", on " + f.Source
	}
	return text + "; only that run's log has the message, since the flow has forgotten keys or a new secret"
}

// DescribeWaiting names the input that waits.
func DescribeWaiting(w runner.Waiting) string {
	text := strings.Join(w.Sources, ", ")
	if more := w.Batches - int64(len(w.Sources)); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

func headline(err error) string { return inOneLine(render.WithoutPasswords(diag.From(err).Headline())) }

func inOneLine(message string) string { return strings.Join(strings.Fields(message), " ") }
