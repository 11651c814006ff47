// Package graphs makes up flows that join one another, and what is done to them. It works out with package model what
// must hold after each command.
//
// A seed gives the flows, and a seed for each action. An action draws its details from the state that it finds, so any
// can be dropped. That is how a scenario is shrunk.
//
// Like the model, the package must import nothing of the product.
package graphs

import (
	"math/rand/v2"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/script"
)

// scenario is a graph of flows and its life.
type scenario struct {
	seed    uint64
	varied  bool
	actions []uint64
}

// Story returns the scenario of a seed. If it is varied, its files have any format, and its folder is run as a whole.
func Story(seed uint64, varied bool) script.Story {
	s, d := scenario{seed: seed, varied: varied}, newDice(seed, 1)
	for range 14 + d.IntN(8) {
		s.actions = append(s.actions, d.Uint64())
	}
	return script.Story{Folder: "star", Steps: s.steps(), Shrink: s.shrink}
}

// steps ends by running and verifying each joined flow.
func (s scenario) steps() []script.Step {
	w := newWorld(newDice(s.seed, 0), s.varied)
	for _, seed := range s.actions {
		w.dice = newDice(seed, 0)
		w.act()
	}
	for _, f := range w.joined {
		w.run(f)
		w.add(script.Step{Subject: f.file(), Command: "verify"})
	}
	if s.varied {
		look := pick(w.dice, "status --check", "verify", "plan", "compile", "golden --update --dialect=postgres")
		words := strings.Fields(look)
		w.add(script.Step{Subject: ".", Command: words[0], Args: words[1:]})
	}
	return w.steps
}

// shrink drops each action that a scenario fails without.
func (s scenario) shrink(fails script.Trial) {
	script.Reduce(s.actions, func(rest []uint64) bool { return fails(scenario{s.seed, s.varied, rest}.steps) })
}

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

func choose[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}
