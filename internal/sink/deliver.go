package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// grace is how long after a cancellation the log may still take to record finished work.
const grace = 5 * time.Second

// Deliver sends the destination all that the log holds for it. It stops at the
// first failure, which it also records in the log; a later call carries on from there.
func Deliver(ctx context.Context, log Log, destination Destination) error {
	r := route{log: log, Destination: destination}
	defer r.release()
	_, err := r.catchUp(ctx)
	return r.blame(err)
}

// route carries one sink's batches. One goroutine at a time uses it.
type route struct {
	Destination
	log     Log
	writers []Writer // by partition; nil until needed
}

func (r *route) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %q: %w", r.Name, err)
}

func (r *route) release() {
	for _, writer := range r.writers {
		if releaser, ok := writer.(Releaser); ok {
			releaser.Release()
		}
	}
}

// catchUp delivers batches until none is left or one fails, and reports whether any went through.
func (r *route) catchUp(ctx context.Context) (advanced bool, err error) {
	for ctx.Err() == nil {
		batch, err := r.log.Next(ctx, r.Name, max(r.Partitions, 1))
		if err != nil || batch == nil {
			return advanced, err
		}
		if err := r.deliver(ctx, batch); err != nil {
			if ctx.Err() == nil {
				_ = r.log.Failed(ctx, r.Name, err.Error()) // the failure itself matters more than its record
			}
			return advanced, err
		}
		advanced = true
	}
	return advanced, ctx.Err()
}

func (r *route) deliver(ctx context.Context, batch *Batch) error {
	if batch.Partitions < 1 {
		return fmt.Errorf("batch %d of the change log has %d partitions", batch.Number, batch.Partitions)
	}
	spools := make([]*spool, batch.Partitions)
	defer func() {
		for _, s := range spools {
			if s != nil {
				s.discard()
			}
		}
	}()
	if err := r.split(ctx, batch, spools); err != nil {
		return err
	}
	if r.Prepare != nil {
		if err := guard(func() error { return r.Prepare(ctx, batch) }); err != nil {
			return err
		}
	}
	lingering, cancel := linger(ctx)
	defer cancel()
	err := r.writeAll(ctx, batch, spools, func(partition int) error {
		if batch.Partitions == 1 {
			return nil // BatchDone is about to say the same
		}
		return r.log.PartitionDone(lingering, r.Name, batch, partition)
	})
	if err != nil {
		return err
	}
	return r.log.BatchDone(lingering, r.Name, batch)
}

// split reads the batch into a spool for each partition that has changes still to go.
func (r *route) split(ctx context.Context, batch *Batch, spools []*spool) error {
	return r.log.Read(ctx, r.Name, batch, func(change Change) (err error) {
		batch.HasChanges = true
		partition := partitionOf(change, batch.Partitions)
		if spools[partition] == nil {
			if slices.Contains(batch.Done, partition) {
				return nil
			}
			if spools[partition], err = newSpool(); err != nil {
				return err
			}
		}
		return spools[partition].add(change)
	})
}

// writeAll lets every partition finish, even if one fails, and returns the first failure.
func (r *route) writeAll(ctx context.Context, batch *Batch, spools []*spool, done func(partition int) error) error {
	for len(r.writers) < len(spools) {
		r.writers = append(r.writers, nil)
	}
	failures := make([]error, len(spools))
	var running sync.WaitGroup
	for partition, changes := range spools {
		if changes == nil {
			continue
		}
		running.Go(func() {
			failures[partition] = errAbandoned
			pid := batch.pid(partition)
			if err := guard(func() error { return r.write(ctx, partition, pid, changes) }); err != nil {
				failures[partition] = fmt.Errorf("pid %s: %w", pid, err)
				return
			}
			failures[partition] = done(partition)
		})
	}
	running.Wait()
	return cmp.Or(failures...)
}

// errAbandoned stands until a writer returns, which after runtime.Goexit it never does.
var errAbandoned = errors.New("the writer ended its goroutine")

func (r *route) write(ctx context.Context, partition int, pid string, changes *spool) (err error) {
	if r.writers[partition] == nil {
		writer, err := r.NewWriter(partition)
		if err != nil {
			return err
		}
		r.writers[partition] = writer
	}
	writer := r.writers[partition]
	if err := writer.Open(ctx, pid); errors.Is(err, ErrDelivered) {
		return nil
	} else if err != nil {
		return err
	}
	err = errAbandoned
	defer func() { err = cmp.Or(err, writer.Close(context.WithoutCancel(ctx), err)) }()
	return guard(func() error {
		return changes.replay(func(recID int64, change Change) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return writer.Process(ctx, recID, change)
		})
	})
}

// guard turns a panic in a sink's code into a failure of that sink alone.
func guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the writer panicked: %v", cause)
		}
	}()
	return call()
}

// linger returns a context that ends a grace period after ctx does.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return lingering, func() {
		stop()
		cancel()
	}
}
