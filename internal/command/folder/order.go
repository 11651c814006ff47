package folder

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/spec"
)

// reason is why a flow runs after another, as the graph prints it.
type reason string

const (
	joins   reason = "joins"
	reads   reason = "reads"      // by source.table
	follows reason = "runs after" // by after
	mayRead reason = "may read"   // through a view
)

type link struct {
	why reason
	to  *Flow
}

// order puts each flow after those that it depends on, and otherwise keeps their order.
func order(flows []*Flow) (ordered []*Flow, err error) {
	valid := slices.DeleteFunc(slices.Clone(flows), func(f *Flow) bool { return f.Spec == nil })
	if err := refuseSharedTables(valid); err != nil {
		return nil, err
	}
	for _, cycle := range []error{
		connect(valid, joins, joinsTable(sameTable)), connect(valid, reads, readsTable(sameTable)),
		connect(valid, follows, namesInAfter),
	} {
		if cycle != nil {
			return nil, cycle
		}
	}
	// These are guesses, so one that would close a cycle is only dropped.
	_ = connect(valid, joins, joinsTable(perhapsSameTable))
	_ = connect(valid, reads, readsTable(perhapsSameTable))
	_ = connect(valid, mayRead, func(f, other *Flow) bool { return f.readsView() && other.readsOutside() })

	var place func(f *Flow)
	place = func(f *Flow) {
		if !slices.Contains(ordered, f) {
			for _, l := range f.links {
				place(l.to)
			}
			ordered = append(ordered, f)
		}
	}
	for _, f := range flows {
		place(f)
		for _, before := range f.Before() {
			before.dependents = append(before.dependents, f)
		}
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

// dependence reports whether f must run after other.
type dependence func(f, other *Flow) bool

func joinsTable(same func(a, b flow.TableName) bool) dependence {
	return func(f, other *Flow) bool {
		isOther := func(input *spec.Spec) bool { return same(input.Target, other.Spec.Target) }
		return f != other && slices.ContainsFunc(f.Spec.Upstream(), isOther)
	}
}

func readsTable(same func(a, b flow.TableName) bool) dependence {
	return func(f, other *Flow) bool {
		isRead := func(t flow.TableName) bool { return same(t, f.Spec.Settings.Source.Table) }
		view := flow.TableName{Schema: other.Spec.Target.Schema, Name: other.Spec.Partial().View}
		return f != other && f.readsInside() && slices.ContainsFunc(append(other.Spec.Tables(), view), isRead)
	}
}

func namesInAfter(f, other *Flow) bool {
	return slices.ContainsFunc(f.Spec.Settings.After, func(path string) bool { return spec.SameFile(path, other.Path) })
}

// readsInside reports whether the flow's source is a table of the folder's own database.
func (f *Flow) readsInside() bool {
	source := f.Spec.Settings.Source
	return source.Table.Name != "" && !source.Elsewhere()
}

func (f *Flow) readsOutside() bool { return !f.readsInside() && !f.Spec.IsJoined() }

// Writer is the flow of the folder that writes this one's source.table, or nil.
func (f *Flow) Writer() *Flow {
	if i := slices.IndexFunc(f.links, func(l link) bool { return l.why == reads }); i >= 0 {
		return f.links[i].to
	}
	return nil
}

// readsView holds for any table that no flow of the folder writes, since it may be a view of theirs.
func (f *Flow) readsView() bool { return f.readsInside() && f.Writer() == nil }

// connect links each flow to those that it depends on. It leaves out a link that would close a cycle, and returns the
// last such cycle.
func connect(flows []*Flow, why reason, depends dependence) (cycle error) {
	for _, f := range flows {
		for _, other := range flows {
			if slices.ContainsFunc(f.links, func(l link) bool { return l.to == other }) || !depends(f, other) {
				continue
			}
			if back, found := other.pathTo(f); found {
				cycle = refuseCycle(f, append([]link{{why, other}}, back...))
			} else {
				f.links = append(f.links, link{why, other})
			}
		}
	}
	return cycle
}

// pathTo lists the links by which f comes after another.
func (f *Flow) pathTo(other *Flow) (path []link, found bool) {
	for _, l := range f.links {
		if rest, found := l.to.pathTo(other); found {
			return append([]link{l}, rest...), true
		}
	}
	return nil, f == other
}

func refuseCycle(start *Flow, path []link) error {
	chain, what, hint := start.Path, "read each other's tables", "change the source.table of one"
	for _, l := range path {
		chain += " " + string(l.why) + " " + l.to.Path
		if l.why == follows {
			what, hint = "wait for each other", "take one of them out of after"
		}
	}
	return diag.Spec.Errorf("these flows %s in a cycle: %s", what, chain).WithHint("%s", hint)
}
