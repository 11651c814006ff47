package folder

import (
	"slices"
	"sync"
)

// Each calls do for every flow, at most limit at a time, and returns their errors in the flows' order.
//
// A flow starts when those that it reads have ended, well or not. A call that
// never ends, as a follower's, lets them start by calling ready instead.
func Each(flows []*Flow, limit int, do func(f *Flow, ready func()) error) []error {
	type event struct {
		flow  *Flow
		ended bool
	}
	errs, events := make([]error, len(flows)), make(chan event, 2*len(flows))
	started, isReady, running := map[*Flow]bool{}, map[*Flow]bool{}, 0
	isAwaited := func(f *Flow) bool { return !isReady[f] }
	for ended := 0; ended < len(flows); {
		for i, f := range flows {
			if started[f] || running >= limit || slices.ContainsFunc(f.after, isAwaited) {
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
