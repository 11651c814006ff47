package scenario

import (
	"slices"

	"github.com/scd2c/scd2c/integration/internal/script"
)

// scenario is a flow and what is done to it.
type scenario struct {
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
	erasure,
	{1, (*drawer).reset, (*world).reset},
	{1, func(*drawer) action { return action{} }, (*world).verify},
}

var erasure = &actionKind{1, (*drawer).forget, (*world).forget}

// adoption can only be a flow's first action.
var adoption = &actionKind{draw: (*drawer).adopt, play: (*world).adopt}

// Story returns the scenario of a seed.
// Unless it is varied, its input is files of JSON Lines, and its sinks are folders.
func Story(seed uint64, varied bool) script.Story {
	s := draw(seed)
	if varied {
		s.surround(seed)
	}
	return s.story()
}

// Erasing is a varied story in which a key is forgotten right after a run of one batch, whose changes the sinks
// may still lack.
func Erasing(seed uint64) script.Story {
	s := draw(seed)
	s.surround(seed)
	isReplaced := func(name string) bool { return name == tagged || name == sinks || name == published }
	s.features = append(slices.DeleteFunc(s.features, isReplaced), tagged, sinks)
	i := int(seed % uint64(len(s.actions)))
	for i > 0 && s.actions[i].kind != actions[0] {
		i--
	}
	isLater := func(l line) bool { return l.file > 0 }
	s.actions[i].options, s.actions[i].lines = nil, slices.DeleteFunc(slices.Clone(s.actions[i].lines), isLater)
	s.actions = slices.Insert(s.actions, i+1, action{kind: erasure, number: int(seed % 2)})
	return s.story()
}

func (s scenario) story() script.Story {
	return script.Story{Folder: "dim", Steps: s.steps(), Shrink: func(fails script.Trial) {
		shrink(s, func(smaller scenario) bool { return fails(smaller.steps) })
	}}
}

// steps ends with verify.
func (s scenario) steps() []script.Step {
	w := &world{flow: flow{format: s.format, features: s.features}}
	for _, a := range s.actions {
		a.kind.play(w, a)
	}
	w.verify(action{})
	return w.steps
}
