package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
)

var (
	errInjected = errors.New("injected failure")
	people      = &Shape{Key: []int{0}, Columns: []value.Column{
		{Name: "id", Type: value.BigInt.Type()}, {Name: "name", Type: value.Text.Type()},
	}}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func person(id int, name string) []value.Value {
	return []value.Value{value.Of(strconv.Itoa(id)), value.Of(name)}
}

// memoryLog is a Log whose calls pass through a tripwire.
type memoryLog struct {
	tripwire *tripwire

	mu      sync.Mutex
	batches [][]Change
	places  map[string]*place
}

type place struct {
	passed, partitions int
	done               []int
	failure            string
}

// newLog returns a log of batches that each rename the same keys. No two changes have the same new name.
func newLog(batches, keys int) *memoryLog {
	log := &memoryLog{places: map[string]*place{}}
	for range batches {
		log.renameAll(keys)
	}
	return log
}

func (l *memoryLog) renameAll(keys int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var changes []Change
	for id := range keys {
		changes = append(changes, Change{Shape: people, New: person(id, fmt.Sprintf("%d@%d", id, len(l.batches)+1))})
	}
	l.batches = append(l.batches, changes)
}

func (l *memoryLog) at(sink string, use func(*place)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.places[sink] == nil {
		l.places[sink] = &place{}
	}
	if err := l.tripwire.step(); err != nil {
		return err
	}
	use(l.places[sink])
	return nil
}

func (l *memoryLog) place(sink string) place {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.places[sink]; p != nil {
		return *p
	}
	return place{}
}

func (l *memoryLog) Next(_ context.Context, sink string, partitions int) (batch *Batch, err error) {
	err = l.at(sink, func(p *place) {
		if p.passed == len(l.batches) {
			return
		}
		if p.partitions == 0 {
			p.partitions = partitions
		}
		batch = &Batch{
			Flow:       "people",
			Number:     int64(p.passed + 1),
			Token:      "c0ffee",
			Partitions: p.partitions,
			Done:       slices.Clone(p.done),
		}
	})
	return batch, err
}

func (l *memoryLog) Read(_ context.Context, sink string, batch *Batch, each func(Change) error) error {
	var changes []Change
	if err := l.at(sink, func(*place) { changes = l.batches[batch.Number-1] }); err != nil {
		return err
	}
	for _, change := range changes {
		if err := each(change); err != nil {
			return err
		}
	}
	return nil
}

func (l *memoryLog) PartitionDone(_ context.Context, sink string, _ *Batch, partition int) error {
	return l.at(sink, func(p *place) { p.done = append(p.done, partition) })
}

func (l *memoryLog) BatchDone(_ context.Context, sink string, batch *Batch) error {
	return l.at(sink, func(p *place) { *p = place{passed: int(batch.Number)} })
}

func (l *memoryLog) Failed(_ context.Context, sink, reason string) error {
	return l.at(sink, func(p *place) { p.failure = reason })
}

// tripwire fails the step with the given number, counting from 1. The nil tripwire fails none.
type tripwire struct {
	mu        sync.Mutex
	at, steps int
}

func (w *tripwire) step() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps++
	if w.steps == w.at {
		return errInjected
	}
	return nil
}

// hooks is a Writer made of functions, any of which may be nil.
type hooks struct {
	open    func(pid string) error
	process func(recID int64, change Change) error
	close   func(ctx context.Context, err error) error
	release func()
}

func (h hooks) Open(_ context.Context, pid string) error {
	if h.open == nil {
		return nil
	}
	return h.open(pid)
}

func (h hooks) Process(_ context.Context, recID int64, change Change) error {
	if h.process == nil {
		return nil
	}
	return h.process(recID, change)
}

func (h hooks) Close(ctx context.Context, err error) error {
	if h.close == nil {
		return nil
	}
	return h.close(ctx, err)
}

func (h hooks) Release() {
	if h.release != nil {
		h.release()
	}
}

func (h hooks) destination(name string, partitions int) Destination {
	return Destination{Name: name, Partitions: partitions, NewWriter: func(int) (Writer, error) { return h, nil }}
}

// tripped puts a step of the tripwire at each call of the destination's writers,
// and one more after Close, where the work is done but the news of it is lost.
func tripped(ctx context.Context, destination Destination, wire *tripwire) Destination {
	newWriter := destination.NewWriter
	destination.NewWriter = func(partition int) (Writer, error) {
		inner, err := newWriter(partition)
		writer := hooks{
			open: func(pid string) error {
				if err := wire.step(); err != nil {
					return err
				}
				return inner.Open(ctx, pid)
			},
			process: func(recID int64, change Change) error {
				return errors.Join(inner.Process(ctx, recID, change), wire.step())
			},
			close: func(ctx context.Context, err error) error {
				err = errors.Join(err, wire.step())
				return errors.Join(err, inner.Close(ctx, err), wire.step())
			},
		}
		if releaser, ok := inner.(Releaser); ok {
			writer.release = releaser.Release
		}
		return writer, err
	}
	return destination
}
