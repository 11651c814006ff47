package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/changelog"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/mirror"
	"github.com/scd2c/scd2c/internal/sink"
)

// emit sends out the waiting changes of the named aggregates, and reports whether there were any.
func (s *session) emit(ctx context.Context, f *lower.Flow, aggregates ...string) (bool, error) {
	var waiting []string
	for _, name := range aggregates {
		if name == "" || !f.Follows(name) {
			continue
		}
		if groups, err := s.conn.Number(ctx, lower.CountRows(f.Subject(name).Pending)); err != nil {
			return false, err
		} else if groups > 0 {
			waiting = append(waiting, name)
		}
	}
	if len(waiting) == 0 {
		return false, nil
	}
	return true, s.transact(ctx, f.Emit(waiting))
}

func (s *session) emitAll(ctx context.Context, f *lower.Flow) error {
	names := make([]string, len(f.Aggregates))
	for i, a := range f.Aggregates {
		names[i] = a.Name
	}
	_, err := s.emit(ctx, f, names...)
	return err
}

// destinations are the sinks that scd2c itself delivers.
func destinations(target flow.TableName, specs []flow.Sink) (all []sink.Destination) {
	for _, spec := range specs {
		switch {
		case spec.Program:
		case spec.Dir != "":
			all = append(all, sink.Directory(spec))
		case spec.Kafka != nil:
			all = append(all, sink.Kafka(target.String(), spec))
		default:
			all = append(all, mirror.Destination(spec))
		}
	}
	return all
}

func (s *session) startCourier(ctx context.Context, f *lower.Flow, specs []flow.Sink) *sink.Dispatcher {
	return sink.Start(context.WithoutCancel(ctx), changelog.New(s.db, f), destinations(f.Target, specs), func(name string, err error) {
		s.notef("the sink %s failed, and will be tried again: %v", name, err)
	})
}

func undelivered(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("every batch is committed, but not all its changes are delivered; the next run tries again: %w", err)
}

// handOn delivers all that a command has logged.
func (s *session) handOn(ctx context.Context, f *lower.Flow) error {
	if len(f.Sinks) > 0 {
		if err := s.prepare(ctx, []ir.Step{{Phase: ir.Prepare, Statement: ir.Create{Table: f.Progress}}}); err != nil {
			return err
		}
	}
	if err := s.enrolSinks(ctx, f); err != nil {
		return err
	}
	if err := s.emitAll(ctx, f); err != nil {
		return err
	}
	return undelivered(s.startCourier(ctx, f, f.Sinks).Drain(ctx))
}

// drain delivers all that is logged for the named sinks, or fails.
func (s *session) drain(ctx context.Context, names []string, why string) error {
	if len(names) == 0 {
		return nil
	}
	f := lower.New(s.storedFlow(), lower.Options{})
	if err := s.emitAll(ctx, f); err != nil {
		return err
	}
	places, err := s.places(ctx)
	if err != nil {
		return err
	}
	// A sink that has moved begins again, and its new destination must not get the end of the old one's changes.
	wanted := slices.DeleteFunc(slices.Clone(f.Sinks), func(spec flow.Sink) bool {
		return !slices.Contains(names, spec.Name) || !slices.ContainsFunc(places, isPlaceOf(spec))
	})
	for _, spec := range wanted {
		if err := s.redirect(ctx, spec, places[slices.IndexFunc(places, isPlaceOf(spec))]); err != nil {
			return err
		}
	}
	if err := s.startCourier(ctx, f, wanted).Drain(ctx); err != nil {
		return fmt.Errorf("nothing is changed, because a sink must first have all its changes (%s): %w", why, err)
	}
	places, err = s.places(ctx)
	for _, place := range places {
		if !slices.ContainsFunc(wanted, func(spec flow.Sink) bool { return isPlaceOf(spec)(place) }) {
			continue
		}
		if batches, _, err := s.lag(ctx, f, place); err != nil {
			return err
		} else if batches > 0 {
			return fmt.Errorf("nothing is changed, because the sink %s must first have all its changes (%s)\nhint: let its program deliver them, or take it out of the spec", place.Sink, why)
		}
	}
	return err
}

func (s *session) lag(ctx context.Context, f *lower.Flow, place changelog.Place) (batches, rows int64, err error) {
	if !f.Follows(place.Aggregate) {
		return 0, 0, nil
	}
	counts, err := s.conn.Row(ctx, f.Subject(place.Aggregate).Lag(place.Sink, place.Passed))
	if err != nil {
		return 0, 0, err
	}
	return engine.Integer(counts[0]), engine.Integer(counts[1]), nil
}
