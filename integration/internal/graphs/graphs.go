// Package graphs makes up flows that join one another, and what is done to them. It works out with package model what
// must hold after each command.
//
// A seed gives the flows, and a seed for each action. An action draws its details from the state that it finds, so any
// can be dropped. That is how Shrink works.
//
// Like the model, the package must import nothing of the product.
package graphs

import (
	"math/rand/v2"
	"slices"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// Scenario is a graph of flows and its life.
type Scenario struct {
	seed    uint64
	actions []uint64
}

// Step is one command, and what must hold after it.
type Step struct {
	Specs   []File // to write first
	Flow    string // its spec is this name with .yaml
	Command string
	Args    []string
	Files   []File // to be given as the last arguments
	Undoes  string // the file whose batch undo is given

	Targets []Target
	// Traced is set for a joined flow's run if its inputs have changed only by batches that leave a record.
	Traced bool
	Erased *Erasure
}

// File is a spec, or an input of a command.
type File struct{ Name, Text string }

// Target is what a flow must show.
type Target struct {
	Flow      string
	Rows      []model.Row
	Aggregate string // its name, if there is one
	Groups    []model.Row
	Replays   bool // the dir sink at out/FLOW must give Rows
}

// Erasure is what forget must leave no trace of.
type Erasure struct {
	Value string   // no table has this text, and no sink gets it again
	Key   []string // its cells, if nothing else looks like them
	Flows []string // whose records of touched keys must lack it
}

// Draw returns the scenario of a seed.
func Draw(seed uint64) Scenario {
	s, d := Scenario{seed: seed}, newDice(seed, 1)
	for range 14 + d.IntN(8) {
		s.actions = append(s.actions, d.Uint64())
	}
	return s
}

// Steps returns the scenario's commands. The last ones run and verify each joined flow.
func (s Scenario) Steps() []Step {
	w := newWorld(newDice(s.seed, 0))
	for _, seed := range s.actions {
		w.dice = newDice(seed, 0)
		w.act()
	}
	for _, f := range w.joined {
		w.run(f)
		w.add(Step{Flow: f.name, Command: "verify"})
	}
	return w.steps
}

// Shrink drops each action that a scenario fails without. To stop it early, let fails return false from then on.
func Shrink(s Scenario, fails func(Scenario) bool) {
	for size := len(s.actions) / 2; size > 0; size /= 2 {
		for end := len(s.actions); end > 0; end -= size {
			smaller := Scenario{s.seed, slices.Concat(s.actions[:max(0, end-size)], s.actions[end:])}
			if fails(smaller) {
				s = smaller
			}
		}
	}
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
