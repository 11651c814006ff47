// Package script is what the generators hand to package walk: commands, and what must hold after each.
//
// Like the model, the package must import nothing of the product.
package script

import (
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// In a step's specs and SQL, these stand for what the walk provides.
const (
	Dir       = "$DIR"        // the story's folder
	Source    = "$SOURCE_URL" // the address of a second database
	SourceEnv = "$SOURCE_ENV" // a variable that holds that address
	InTopic   = "$IN_TOPIC"   // the brokers and the topic that get a step's Messages, as keys of a spec
	OutTopic  = "$OUT_TOPIC"  // the same for a sink
)

// UserTable ends the name of a table that stands for a user's own, and so may hold what is Hidden.
const UserTable = "_input"

// Story is the life of the flows in one folder.
type Story struct {
	Folder string
	Steps  []Step
	Late   bool // it joins a walk half-way
	// Shrink, if not nil, offers ever shorter stories, and goes on from each that fails.
	Shrink func(fails Trial)
}

// Trial reports whether some steps fail. Making them takes time, so once it has had enough it does not ask for them.
type Trial func(steps func() []Step) bool

// Step is one command, what is done before it, and what must hold after it.
type Step struct {
	Files          []File // to write, such as specs
	Inbox          []File // to write, and to remove after the step
	SQL, SourceSQL []string
	Messages       []string

	Command string // one word, or two
	Subject string // the path of its spec, folder or sample, if it takes one
	Args    []string
	Inputs  []File // to be given as the last arguments
	Stdin   string
	Undoes  []string // the loads whose batches undo is given

	// For show --known-at: it is asked for the last batch after the step with this index, and must print Known.
	KnownAfter int
	Known      *Target

	Refusal   string         // if not empty, the command exits 1 and says this
	Already   string         // if not empty, it may fail and say this when it is repeated
	Output    string         // if not empty, all that it prints
	Prints    map[string]int // how often it prints each text
	Summaries []Summary      // what run prints, if not nil

	Targets []Target
	// Hidden is what no table and no message may hold, and no file or topic may gain.
	Hidden []string
	Erased *Erasure

	// Traced is set for a joined flow's run if its inputs have changed only by batches that leave a record.
	Traced bool
	// Reapplies is set if repeating the command can bring its events a second time.
	Reapplies bool
	// Once is set if repeating it leads through tables that the model does not give.
	Once bool
}

// Has reports whether the command is given a flag.
func (s Step) Has(flag string) bool { return slices.Contains(s.Args, flag) }

// Writes reports whether the command is one that changes a flow.
func (s Step) Writes() bool { return s.Command == "run" || s.Has("--yes") }

// Delivers reports whether the command is sure to give the sinks all that waits for them.
func (s Step) Delivers() bool {
	return s.Writes() && s.Refusal == "" && !s.Has("--dry-run") && s.Command != "compact"
}

// File is a spec or an input, by its path in the story's folder.
type File struct{ Name, Text string }

// Summary is a line of run --json.
type Summary struct {
	Status string
	Counts model.Counts
}

// Tables holds the rows of a target, under "", and of each aggregate.
type Tables map[string][]model.Row

// Target is what a flow must show.
type Target struct {
	Spec   string
	Tables Tables // nil if the model does not have them
	Absent bool   // it has no batch, and so may have no tables
	// Passing is what a command of several batches shows between them.
	Passing []Tables
	// Tidy, if not nil, spells the rows that show prints as Tables has them.
	Tidy  func([]model.Row) []model.Row
	Sinks []Sink
	Loads []Load // that the step applies
	// The target may also have changed_at. KeepsTimes is set if a row that looks as before must keep that.
	KeepsTimes bool
}

// Load is an input that is applied. Its name is that of its file, if it has one.
type Load struct {
	Name   string
	Events model.Range
}

// Sink must give the rows of the target, or of the aggregate Of.
type Sink struct {
	Kind     SinkKind
	Name, Of string
	Columns  []string // of a mirror: those that every engine spells alike
}

// SinkKind says where a sink's changes go.
type SinkKind int

// The kinds of sink.
const (
	ToFolder  SinkKind = iota // out/NAME
	ToMirror                  // the table NAME in Source
	ToTopic                   // OutTopic
	ToProgram                 // the walk fetches them
)

// Erasure is a key that forget must take out of the records of touched keys.
type Erasure struct {
	Key   []string // its cells
	Flows []string
}

// Reduce offers a list without ever smaller parts of it, from the end, and goes on from each offer that is accepted.
func Reduce[T any](list []T, accept func(rest []T) bool) {
	for size := (len(list) + 1) / 2; size > 0; size /= 2 {
		for end := len(list); end > 0; end -= size {
			if rest := slices.Concat(list[:max(0, end-size)], list[end:]); accept(rest) {
				list = rest
			}
		}
	}
}
