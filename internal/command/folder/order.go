package folder

import (
	"slices"
	"strings"
	"sync"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/spec"
)

// order puts each flow after those whose tables it reads, and otherwise keeps their order.
func order(flows []*Flow) (ordered []*Flow, err error) {
	valid := slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool { return f.Spec == nil })
	if err := refuseSharedTables(valid); err != nil {
		return nil, err
	}
	if cycle := link(valid, sameTable); cycle != nil {
		var paths []string
		for _, f := range cycle {
			paths = append(paths, f.Path)
		}
		chain := strings.Join(paths, " reads ")
		return nil, diag.Spec.Errorf("these flows read each other's tables in a cycle: %s", chain).
			WithHint("change the source.table of one")
	}
	link(valid, perhapsSameTable) // a guess that would close a cycle is dropped
	var place func(f *Flow)
	place = func(f *Flow) {
		if !slices.Contains(ordered, f) {
			for _, before := range f.after {
				place(before)
			}
			ordered = append(ordered, f)
		}
	}
	for _, f := range flows {
		place(f)
	}
	return ordered, nil
}

func refuseSharedTables(flows []*Flow) error {
	owners := map[string]*Flow{}
	for _, f := range flows {
		for _, table := range f.Spec.Tables() {
			name := strings.ToLower(table.String())
			if other := owners[name]; other != nil {
				return diag.Spec.Errorf("%s and %s both write the table %s", other.Path, f.Path, table).
					WithHint("give each flow a target and aggregates of its own")
			}
			owners[name] = f
		}
	}
	return nil
}

func sameTable(a, b flow.TableName) bool { return strings.EqualFold(a.String(), b.String()) }

// perhapsSameTable allows for the default schema and catalog, which only the database knows.
func perhapsSameTable(a, b flow.TableName) bool {
	mayShareSchema := a.Schema == "" || b.Schema == "" || strings.EqualFold(a.Schema, b.Schema)
	return mayShareSchema && strings.EqualFold(a.Name, b.Name)
}

// link notes whose tables each flow reads. It leaves out a link that would close a cycle, and returns the last such
// cycle.
func link(flows []*Flow, same func(a, b flow.TableName) bool) (cycle []*Flow) {
	for _, reader := range flows {
		isRead := func(t flow.TableName) bool {
			joins := slices.ContainsFunc(reader.Spec.Upstream(), func(s *spec.Spec) bool { return same(t, s.Target) })
			return joins || !reader.Spec.Settings.Source.Elsewhere() && same(t, reader.Spec.Settings.Source.Table)
		}
		for _, writer := range flows {
			isLinked := writer == reader || slices.Contains(reader.after, writer)
			if isLinked || !slices.ContainsFunc(writer.Spec.Tables(), isRead) {
				continue
			}
			if back := writer.pathTo(reader); back != nil {
				cycle = append([]*Flow{reader}, back...)
			} else {
				reader.after = append(reader.after, writer)
			}
		}
	}
	return cycle
}

// pathTo lists the flows by which f comes after another, with both, or is nil if it does not.
func (f *Flow) pathTo(other *Flow) []*Flow {
	if f == other {
		return []*Flow{f}
	}
	for _, before := range f.after {
		if rest := before.pathTo(other); rest != nil {
			return append([]*Flow{f}, rest...)
		}
	}
	return nil
}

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
