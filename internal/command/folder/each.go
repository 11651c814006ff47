package folder

import (
	"slices"
	"sync"

	"github.com/scd2c/scd2c/internal/spec"
)

// Endless is the limit for calls that never end, as followers' do.
const Endless = -1

// Each calls do for every flow, at most limit at a time, and returns their errors in the flows' order.
//
// A flow starts when those that it depends on have ended, well or not. A call that never ends lets them start by
// calling ready instead. Since that may never happen, an Endless call is not held back by a guess.
func Each(flows []*Flow, limit int, do func(f *Flow, ready func()) error) []error {
	type event struct {
		flow  *Flow
		ended bool
	}
	errs, events := make([]error, len(flows)), make(chan event, 2*len(flows))
	started, isReady, running := map[*Flow]bool{}, map[*Flow]bool{}, 0
	isAwaited := func(l link) bool { return !isReady[l.to] && (l.why != mayRead || limit != Endless) }
	for ended := 0; ended < len(flows); {
		for i, f := range flows {
			if started[f] || running == limit || slices.ContainsFunc(f.links, isAwaited) {
				continue
			}
			started[f] = true
			running++
			go func() {
				errs[i] = do(f, sync.OnceFunc(func() { events <- event{f, false} }))
				events <- event{f, true}
			}()
		}
		e := <-events
		isReady[e.flow] = true
		if e.ended {
			running--
			ended++
		}
	}
	return errs
}

// Before lists the flows that f is known to depend on.
func (f *Flow) Before() (flows []*Flow) {
	for _, l := range f.links {
		if l.why != mayRead {
			flows = append(flows, l.to)
		}
	}
	return flows
}

// Awaited also has those that it may depend on.
func (f *Flow) Awaited() (flows []*Flow) {
	for _, l := range f.links {
		flows = append(flows, l.to)
	}
	return flows
}

// Elsewhere lists the flows that f joins, and that are not in the folder.
func (f *Flow) Elsewhere() []*spec.Spec {
	return slices.DeleteFunc(f.Spec.Upstream(), func(input *spec.Spec) bool {
		isInput := func(l link) bool { return perhapsSameTable(l.to.Spec.Target, input.Target) }
		return slices.ContainsFunc(f.links, isInput)
	})
}

// Woken has a value once one of Before has called Wake.
func (f *Flow) Woken() <-chan struct{} { return f.woken }

// Wake tells the flows that depend on f that it has had a batch. It never blocks.
func (f *Flow) Wake() {
	for _, dependent := range f.dependents {
		select {
		case dependent.woken <- struct{}{}:
		default:
		}
	}
}
