package flow

import "testing"

func TestAFlowThatEverHadAnotherSourceIsNotOnlyCaptured(t *testing.T) {
	for _, c := range []struct {
		stored, next, want bool
		changes            int // the meaning is stored only if there is one
	}{
		{stored: true, next: true, want: true},
		{stored: false, next: true},
		{stored: true, next: false, changes: 1},
	} {
		stored, next := Meaning{Envelope: true, OnlyCaptured: c.stored}, Meaning{Envelope: true, OnlyCaptured: c.next}
		merged, changes := Evolve(stored, next, nil, 2)
		if merged.OnlyCaptured != c.want || len(changes) != c.changes {
			t.Errorf("from %t to %t gives %t, with the changes %v", c.stored, c.next, merged.OnlyCaptured, changes)
		}
	}
}
