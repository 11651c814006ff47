package scenario

import (
	"slices"

	"github.com/scd2c/scd2c/integration/internal/script"
)

// shrink drops all that it can from a scenario that fails. To stop it early, let fails return false from then on.
func shrink(s scenario, fails func(scenario) bool) {
	for shrunk := true; shrunk; {
		shrunk = false
		// try keeps a change if the scenario still fails with it.
		try := func(change func(*scenario)) bool {
			smaller := s
			smaller.actions = slices.Clone(s.actions)
			if change(&smaller); !fails(smaller) {
				return false
			}
			s, shrunk = smaller, true
			return true
		}
		script.Reduce(s.actions, func(rest []action) bool { return try(func(s *scenario) { s.actions = rest }) })
		script.Reduce(s.keys(), func(rest []int) bool { return try(func(s *scenario) { s.keepKeys(rest) }) })
		script.Reduce(s.features, func(rest []string) bool { return try(func(s *scenario) { s.features = rest }) })
		if s.format.envelope != "" {
			try(func(s *scenario) { s.format = plain })
		}
		for i, a := range s.actions {
			script.Reduce(a.lines, func(rest []line) bool {
				return try(func(s *scenario) { s.actions[i].lines = rest })
			})
			script.Reduce(a.options, func(rest []string) bool {
				return try(func(s *scenario) { s.actions[i].options = rest })
			})
		}
	}
}

func (s *scenario) keys() (keys []int) {
	for _, a := range s.actions {
		for _, l := range a.lines {
			if l.kind != truncateLine && !slices.Contains(keys, l.key) {
				keys = append(keys, l.key)
			}
		}
	}
	return keys
}

func (s *scenario) keepKeys(keys []int) {
	for i, a := range s.actions {
		s.actions[i].lines = slices.DeleteFunc(slices.Clone(a.lines), func(l line) bool {
			return l.kind != truncateLine && !slices.Contains(keys, l.key)
		})
	}
}
