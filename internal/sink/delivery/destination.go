package delivery

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/state/store"
)

// destinationOf says where a sink writes, with a line for each way to get there.
// It is stored, so its words must never change.
func destinationOf(spec flow.Sink) string {
	switch {
	case spec.Program:
		return "program"
	case flow.InBucket(spec.Dir):
		return "dir " + spec.Dir
	case spec.Dir != "":
		// The second way stays when the whole project moves.
		return "dir " + realPath(spec.Dir) + "\nspelled " + filepath.ToSlash(filepath.Clean(spec.RawDir))
	case spec.Kafka != nil:
		var ways []string
		for _, broker := range spec.Kafka.Brokers {
			ways = append(ways, fmt.Sprintf("topic %s at %s", spec.Kafka.Topic, broker))
		}
		return strings.Join(ways, "\n")
	}
	return "table " + spec.Table.String() // a mirror's own receipts tell whether its database is the same
}

// realPath is the same from every working folder, and before and after the path is made.
func realPath(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		path = whole
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// hasMoved reports whether a sink's destination lacks what the sink has sent.
func hasMoved(spec flow.Sink, p store.SinkOffset) bool {
	was := strings.Split(p.Destination, "\n")
	isOld := func(way string) bool { return slices.Contains(was, way) }
	return p.LastSent > 0 && !slices.ContainsFunc(strings.Split(destinationOf(spec), "\n"), isOld)
}

// IsOffsetOf finds the offset from which a sink can carry on.
func IsOffsetOf(spec flow.Sink) func(store.SinkOffset) bool {
	return func(p store.SinkOffset) bool {
		return p.Sink == spec.Name && strings.EqualFold(p.Aggregate, spec.Of) && !hasMoved(spec, p)
	}
}

// Change says why an offset is given up, or nothing if one of the sinks carries on from it.
func Change(sinks []flow.Sink, p store.SinkOffset) string {
	i := slices.IndexFunc(sinks, func(spec flow.Sink) bool { return spec.Name == p.Sink })
	const again = "it begins again with the present rows"
	switch {
	case i < 0:
		return fmt.Sprintf("the sink %s is no longer in the spec; if it comes back, %s", p.Sink, again)
	case IsOffsetOf(sinks[i])(p):
		return ""
	case hasMoved(sinks[i], p):
		was, _, _ := strings.Cut(p.Destination, "\n")
		now, _, _ := strings.Cut(destinationOf(sinks[i]), "\n")
		return fmt.Sprintf("the sink %s has moved from %s to %s, so %s", p.Sink, was, now, again)
	}
	return fmt.Sprintf("the sink %s follows another table, so %s", p.Sink, again)
}
