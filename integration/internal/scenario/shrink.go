package scenario

import "slices"

// Shrink drops all that it can from a scenario that fails, and returns what still does.
// To stop it early, let fails return false from then on.
func Shrink(s Scenario, fails func(Scenario) bool) Scenario {
	for shrunk := true; shrunk; {
		shrunk = false
		// try keeps a change if the scenario still fails with it.
		try := func(change func(*Scenario)) bool {
			smaller := s
			smaller.actions = slices.Clone(s.actions)
			if change(&smaller); !fails(smaller) {
				return false
			}
			s, shrunk = smaller, true
			return true
		}
		reduce(s.actions, func(rest []action) bool { return try(func(s *Scenario) { s.actions = rest }) })
		reduce(s.keys(), func(rest []int) bool { return try(func(s *Scenario) { s.keepKeys(rest) }) })
		reduce(s.features, func(rest []string) bool { return try(func(s *Scenario) { s.features = rest }) })
		if s.format.envelope != "" {
			try(func(s *Scenario) { s.format = plain })
		}
		for i, a := range s.actions {
			reduce(a.lines, func(rest []line) bool { return try(func(s *Scenario) { s.actions[i].lines = rest }) })
			reduce(a.options, func(rest []string) bool {
				return try(func(s *Scenario) { s.actions[i].options = rest })
			})
		}
	}
	return s
}

// reduce offers a list without ever smaller parts of it, from the end, and goes on from each offer that is accepted.
func reduce[T any](list []T, accept func(rest []T) bool) {
	for size := (len(list) + 1) / 2; size > 0; size /= 2 {
		for end := len(list); end > 0; end -= size {
			if rest := slices.Concat(list[:max(0, end-size)], list[end:]); accept(rest) {
				list = rest
			}
		}
	}
}

func (s *Scenario) keys() (keys []int) {
	for _, a := range s.actions {
		for _, l := range a.lines {
			if l.kind != truncateLine && !slices.Contains(keys, l.key) {
				keys = append(keys, l.key)
			}
		}
	}
	return keys
}

func (s *Scenario) keepKeys(keys []int) {
	for i, a := range s.actions {
		s.actions[i].lines = slices.DeleteFunc(slices.Clone(a.lines), func(l line) bool {
			return l.kind != truncateLine && !slices.Contains(keys, l.key)
		})
	}
}
