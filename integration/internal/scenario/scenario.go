package scenario

import (
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// Scenario is a flow and what is done to it.
type Scenario struct {
	format   *format
	features []string
	actions  []action
}

// action is a command with its input. Its kind says what the fields mean.
type action struct {
	kind    *actionKind
	number  int
	options []string
	lines   []line
}

func (a action) has(option string) bool { return slices.Contains(a.options, option) }

type actionKind struct {
	weight int // how often it is drawn
	draw   func(*drawer) action
	play   func(*world, action)
}

var actions = []*actionKind{
	{16, (*drawer).run, (*world).run},
	{5, (*drawer).undo, (*world).undo},
	{4, (*drawer).knownAt, (*world).knownAt},
	{1, (*drawer).forget, (*world).explain},
	{3, (*drawer).migrate, (*world).migrate},
	{2, (*drawer).compact, (*world).compact},
	{1, (*drawer).forget, (*world).forget},
	{1, (*drawer).reset, (*world).reset},
	{1, func(*drawer) action { return action{} }, (*world).verify},
}

// adoption can only be a flow's first action.
var adoption = &actionKind{draw: (*drawer).adopt, play: (*world).adopt}

// Step is one command, and what must hold after it.
type Step struct {
	Spec    string
	SQL     []string // to run first
	Command string
	Args    []string
	Files   []File // to be given as the last arguments

	Batches []string // for undo: the files whose batches it is given; "" stands for the adoption

	// For show: it must print Known, when it is asked for the last batch after the step with this index.
	KnownAfter int
	Known      []model.Row

	Prints    map[string]int // how often the command prints each text
	Refusal   string         // if not empty, the command exits 1 and says this
	Summaries []Summary      // what run prints

	// Tables holds the rows of the target, under "", and of each aggregate. Sinks holds what
	// each dir sink must replay to. Compare them with rows that have passed through Normalize.
	Tables, Sinks map[string][]model.Row
	// The target may also have changed_at. KeepsTimes is set if a row that looks as before must keep that.
	KeepsTimes bool
}

// File is an input of a command.
type File struct{ Name, Text string }

// Summary is a line of run --json.
type Summary struct {
	Status string
	Counts model.Counts
}

// Steps returns the scenario's commands. The last is verify.
func (s Scenario) Steps() []Step {
	w := &world{flow: flow{format: s.format, features: s.features}}
	for _, a := range s.actions {
		a.kind.play(w, a)
	}
	w.verify(action{})
	return w.steps
}
