package cli

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// The statuses of a line of JSON, beside the outcomes of a batch.
const (
	statusOK       = "ok"
	statusFailed   = "failed"
	statusIdle     = string(runner.Idle)
	statusApplied  = string(runner.Applied)
	statusProposed = "proposed"
)

// head starts a line of JSON.
type head struct {
	Status string `json:"status"`
	stamp
}

func (a *app) head(status string) head { return head{status, a.stamp(a.inFolder())} }

// stamp is what a line of JSON adds in a folder, and under --follow.
type stamp struct {
	Flow string `json:"flow,omitempty"`
	Time string `json:"time,omitempty"`
}

func (a *app) stamp(withFlow bool) (s stamp) {
	if withFlow {
		s.Flow = a.flow
	}
	if a.timed {
		s.Time = timestamp()
	}
	return s
}

func (a *app) sayJSON(v any) {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // only structs of numbers and text come here
	}
	a.print(a.stdout, string(text))
}

// list has an empty list printed as [], and not as null.
func list[T any](items []T) []T { return append([]T{}, items...) }

// asksForJSON is for a call whose flags were not all read, since one of them is wrong.
func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}

// writeSQL and writePlan are write for those two kinds of text.
func (a *app) writeSQL(text string, err error) error {
	if err != nil || !a.json {
		return a.write(text, err)
	}
	a.sayJSON(struct {
		head
		SQL string `json:"sql"`
	}{a.head(statusOK), text})
	return nil
}

func (a *app) writePlan(line planLine) error {
	if !a.json {
		return a.write(line.Plan, nil)
	}
	line.head = a.head(statusOK)
	a.sayJSON(line)
	return nil
}

// planLine also tells a program that makes a flow's input which types the flow has settled.
type planLine struct {
	head
	Plan        string            `json:"plan"`
	Input       map[string]string `json:"input,omitempty"`
	OnNewColumn flow.NewColumns   `json:"on_new_column,omitempty"`
}

// inputTypes goes by the names in the input, which differ from the flow's under from.
func inputTypes(f *flow.Flow) map[string]string {
	types := map[string]string{}
	for _, c := range f.InputColumns() {
		for _, name := range f.Source.Mappings.Of(c.Name).From {
			types[name] = c.Type.String()
		}
	}
	return types
}

// failure is the line of a command that failed.
type failure struct {
	head
	Source    string    `json:"source,omitempty"`
	Error     string    `json:"error"`
	Kind      diag.Kind `json:"kind"`
	Retryable bool      `json:"retryable"`
	HolderPID int       `json:"holder_pid,omitempty"`
	Mistakes  []fault   `json:"mistakes,omitempty"`
	fault
	ExitCode int `json:"exit_code"`
}

// fault is one thing that is wrong.
type fault struct {
	Place   diag.Place `json:"place,omitzero"`
	Code    string     `json:"code,omitempty"`
	Message string     `json:"message"`
	Hint    string     `json:"hint,omitempty"`
}

func (a *app) failure(err error) failure {
	facts := diag.From(err)
	batch, _ := errors.AsType[runner.BatchError](err)
	line := failure{
		head: head{statusFailed, a.stamp(true)}, Source: render.WithoutPasswords(batch.Source),
		Error: a.forCaller(err.Error()), Kind: facts.Kind, HolderPID: facts.HolderPID, fault: a.fault(facts),
		Retryable: facts.Retryable || facts.Kind == diag.Interrupted || retry.Transient(err),
		ExitCode:  diag.ExitCode(err),
	}
	mistakes, _ := errors.AsType[diag.List](err)
	for _, mistake := range mistakes {
		line.Mistakes = append(line.Mistakes, a.fault(mistake))
		line.fault = line.Mistakes[0]
	}
	return line
}

func (a *app) fault(e *diag.Error) fault {
	place := e.Place
	place.File = render.WithoutPasswords(place.File)
	return fault{Place: place, Code: e.Code, Message: a.forCaller(e.Headline()), Hint: a.forCaller(e.Hint)}
}
