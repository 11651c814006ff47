package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/changelog"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/lower"
)

func (s *session) places(ctx context.Context) ([]changelog.Place, error) {
	catalog, err := s.conn.Catalog(ctx, s.books.Progress)
	if err != nil || !catalog.Has(s.books.Progress) {
		return nil, err
	}
	return changelog.Places(ctx, s.conn, s.books)
}

// destinationOf says where a sink writes, with a line for each way to get there. It is stored, so its words must never change.
func destinationOf(spec flow.Sink) string {
	switch {
	case spec.Program:
		return "program"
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
func hasMoved(spec flow.Sink, p changelog.Place) bool {
	was := strings.Split(p.Destination, "\n")
	return p.LastSent > 0 && !slices.ContainsFunc(strings.Split(destinationOf(spec), "\n"), func(way string) bool { return slices.Contains(was, way) })
}

// isPlaceOf finds the place from which a sink can carry on.
func isPlaceOf(spec flow.Sink) func(changelog.Place) bool {
	return func(p changelog.Place) bool {
		return p.Sink == spec.Name && strings.EqualFold(p.Aggregate, spec.Of) && !hasMoved(spec, p)
	}
}

// sinkChange says why a place is given up, or nothing if one of the sinks carries on from it.
func sinkChange(sinks []flow.Sink, p changelog.Place) string {
	i := slices.IndexFunc(sinks, func(spec flow.Sink) bool { return spec.Name == p.Sink })
	switch {
	case i < 0:
		return fmt.Sprintf("the sink %s is no longer in the spec; if it comes back, it begins again with the present rows", p.Sink)
	case isPlaceOf(sinks[i])(p):
		return ""
	case hasMoved(sinks[i], p):
		was, _, _ := strings.Cut(p.Destination, "\n")
		now, _, _ := strings.Cut(destinationOf(sinks[i]), "\n")
		return fmt.Sprintf("the sink %s has moved from %s to %s, so it begins again with the present rows", p.Sink, was, now)
	}
	return fmt.Sprintf("the sink %s follows another table, so it begins again with the present rows", p.Sink)
}

// enrolSinks makes the stored sinks those of the spec. A new one gets the present rows as a batch of its own.
func (s *session) enrolSinks(ctx context.Context, f *lower.Flow) error {
	places, err := s.places(ctx)
	if err != nil {
		return err
	}
	for _, place := range places {
		change := sinkChange(f.Sinks, place)
		if change == "" {
			continue
		}
		s.notef("%s", change)
		if err := s.conn.Exec(ctx, f.RemoveSink(place.Sink)); err != nil {
			return err
		}
		if err := errors.Join(s.clearFold(ctx, place.Sink), changelog.Trim(ctx, s.conn, f)); err != nil {
			return err
		}
	}
	for _, spec := range f.Sinks {
		if i := slices.IndexFunc(places, isPlaceOf(spec)); i >= 0 {
			err = s.redirect(ctx, spec, places[i])
		} else {
			err = s.enrol(ctx, f, spec)
		}
		if err != nil {
			return fmt.Errorf("adding the sink %s: %w", spec.Name, err)
		}
	}
	return nil
}

// redirect stores the destination of a sink that carries on: one that has sent nothing yet, or whose brokers partly changed.
func (s *session) redirect(ctx context.Context, spec flow.Sink, place changelog.Place) error {
	if destination := destinationOf(spec); destination != place.Destination {
		return s.conn.Exec(ctx, s.books.RedirectSink(spec.Name, destination))
	}
	return nil
}

// clearFold drops the states that a program kept under a sink's name, which no change will reach any more.
func (s *session) clearFold(ctx context.Context, name string) error {
	catalog, err := s.conn.Catalog(ctx, s.books.Folds)
	if err != nil || !catalog.Has(s.books.Folds) {
		return err
	}
	return s.conn.Exec(ctx, s.books.ClearFold(name))
}

func (s *session) enrol(ctx context.Context, f *lower.Flow, spec flow.Sink) error {
	if _, err := s.emit(ctx, f, spec.Of); err != nil { // or its first change would start from a value that it never saw
		return err
	}
	if spec.Program {
		if err := s.clearFold(ctx, spec.Name); err != nil {
			return err
		}
	}
	return s.conn.Transaction(ctx, func() error {
		last, err := s.conn.Number(ctx, f.LastBatch())
		if err == nil && last > 0 {
			err = s.conn.Run(ctx, f.Subject(spec.Of).Seed(spec.Name), nil)
		}
		if err != nil {
			return err
		}
		return s.conn.Exec(ctx, f.AddSink(spec, destinationOf(spec), last))
	})
}
