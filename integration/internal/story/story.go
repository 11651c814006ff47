package story

import (
	"fmt"
	"slices"
	"strconv"

	"pgregory.net/rapid"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// Step is one command, and what holds after it.
type Step struct {
	Spec    string
	Command string
	Args    []string
	Input   string // JSON Lines, to be given as the last argument
	Refusal string // if not empty, the command exits 1 and says this

	TooOld, Forgotten int // the events of a change feed that the summary counts so
	// Tables holds the rows of the target, under "", and of each aggregate, as Line spells them, sorted.
	Tables map[string][]string
}

// New returns the story of a seed.
func New(seed int) []Step {
	return rapid.Custom(func(t *rapid.T) []Step {
		w := &world{t: t}
		w.drawFlow()
		w.batch()
		for range 5 + w.below(5) {
			w.next()
		}
		return w.steps
	}).Example(seed)
}

// world is a flow and all that it has been told.
type world struct {
	t *rapid.T
	flow
	steps []Step

	events    []model.Event // that the flow took
	sent      []model.Event
	snapshots []model.Snapshot
	forgotten []string
	horizon   int64
}

// below draws evenly; rapid's integers favour the ends of their range.
func (w *world) below(n int) int {
	drawn := 0
	for range 12 {
		if drawn *= 2; rapid.Bool().Draw(w.t, "bit") {
			drawn++
		}
	}
	return drawn % n
}

func (w *world) oneIn(n int) bool { return w.below(n) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.below(len(from))] }

func (w *world) some(from ...string) []string {
	return slices.DeleteFunc(slices.Clone(from), func(string) bool { return w.oneIn(2) })
}

func (w *world) record(step Step) {
	step.Spec, step.Tables = w.spec(), w.tables()
	w.steps = append(w.steps, step)
}

func (w *world) next() {
	switch w.below(14) {
	case 0, 1:
		w.migrate()
	case 2:
		w.horizon = max(w.horizon, int64(2+w.below(lastSequence-2)))
		w.record(Step{Command: "compact", Args: []string{"--yes", "--before", w.sequenceText(w.horizon) + choose(w.twoParts, ",9", "")}})
	case 3:
		key := pick(w, w.keys...)
		w.forgotten = append(w.forgotten, key)
		w.record(Step{Command: "forget", Args: []string{"--yes", "--key", key}})
	case 4, 5:
		w.extra = min(w.extra+1, retired)
		w.batch()
	case 6:
		w.conflict()
	default:
		w.batch()
	}
}

// migrate changes what the past is recomputed from. What a compaction dropped cannot be, so then only the output changes.
func (w *world) migrate() {
	if w.scd1 {
		w.aggregates = !w.aggregates
	} else if w.horizon > 0 || w.oneIn(4) {
		w.drawOutput()
	} else if w.track = w.some(valueColumns...); w.oneIn(2) {
		// An upsert that failed the filter was stored as a delete, and a gap does not tell whether a NULL or the placeholder left it.
		fixed := func(column string) bool {
			takesPlaceholder := w.unavailable && (column == "name" || column == "city")
			return w.filter != nil && column == "city" || takesPlaceholder && slices.Contains(w.ignoreNull, column)
		}
		kept := slices.DeleteFunc(slices.Clone(w.ignoreNull), func(column string) bool { return !fixed(column) })
		w.ignoreNull = append(slices.DeleteFunc(w.some(valueColumns...), fixed), kept...)
	}
	w.record(Step{Command: "migrate", Args: []string{"--yes"}})
}

func (w *world) batch() {
	step := w.run()
	if w.bySnapshots {
		w.snapshot(&step)
	} else {
		for range 1 + w.below(10) {
			w.send(&step)
		}
	}
	w.record(step)
}

func (w *world) run() Step {
	step := Step{Command: "run", Args: []string{"--json"}}
	if !w.bySnapshots {
		step.Args = append(step.Args, "--batch-id", fmt.Sprint("step-", len(w.steps)))
	}
	if w.oneIn(5) {
		step.Args = append(step.Args, "--transaction-rows", strconv.Itoa(2+w.below(3)))
	}
	return step
}
