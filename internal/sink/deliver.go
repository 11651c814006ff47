package sink

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/scratch"
)

// shutdownGrace is how long after a cancellation the log may still take to record finished work.
const shutdownGrace = 5 * time.Second

// Deliver sends the destination all that the log holds for it. It stops at the
// first failure, which it also records in the log; a later call carries on from there.
func Deliver(ctx context.Context, log Log, destination Destination) error {
	s := sender{log: log, Destination: destination}
	defer s.release()
	_, err := s.catchUp(ctx)
	return s.withName(err)
}

// sender delivers one sink's batches. Only one goroutine at a time uses it.
type sender struct {
	Destination
	log     Log
	writers []Writer // by partition; nil until needed
}

func (s *sender) withName(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %q: %w", s.Name, err)
}

func (s *sender) release() {
	for _, writer := range s.writers {
		if releaser, ok := writer.(Releaser); ok {
			releaser.Release()
		}
	}
}

// catchUp delivers batches until none is left or one fails, and reports whether any went through.
func (s *sender) catchUp(ctx context.Context) (advanced bool, err error) {
	for ctx.Err() == nil {
		batch, err := s.log.Next(ctx, s.Name, max(s.Partitions, 1))
		if err != nil || batch == nil {
			return advanced, err
		}
		if err := s.deliver(ctx, batch); err != nil {
			if ctx.Err() == nil {
				_ = s.log.Failed(ctx, s.Name, err.Error()) // return the delivery's error even if it cannot be recorded
			}
			return advanced, err
		}
		advanced = true
	}
	return advanced, ctx.Err()
}

func (s *sender) deliver(ctx context.Context, batch *Batch) error {
	if batch.Partitions < 1 {
		return diag.Schema.Errorf("batch %d of the change log has %d partitions", batch.Number, batch.Partitions)
	}
	spools := make([]*spool, batch.Partitions)
	defer func() {
		for _, changes := range spools {
			if changes != nil {
				changes.file.Discard()
			}
		}
	}()
	if err := s.split(ctx, batch, spools); err != nil {
		return err
	}
	if s.Prepare != nil {
		if err := catchPanic(func() error { return s.Prepare(ctx, batch) }); err != nil {
			return err
		}
	}
	graceful, cancel := withGrace(ctx)
	defer cancel()
	if err := s.writeAll(ctx, graceful, batch, spools); err != nil {
		return err
	}
	return s.log.BatchDone(graceful, s.Name, batch)
}

// split copies the batch's changes into one spool for each partition that is not yet delivered.
func (s *sender) split(ctx context.Context, batch *Batch, spools []*spool) error {
	return s.log.Read(ctx, s.Name, batch, func(change Change) (err error) {
		batch.HasChanges = true
		partition := partitionOf(change, batch.Partitions)
		if spools[partition] == nil {
			if slices.Contains(batch.Done, partition) {
				return nil
			}
			spools[partition], err = newSpool(change.Shape)
			if err != nil {
				return err
			}
		}
		return spools[partition].add(change)
	})
}

// writeAll lets every partition finish, even if one fails, and returns the first failure.
func (s *sender) writeAll(ctx, graceful context.Context, batch *Batch, spools []*spool) error {
	for len(s.writers) < len(spools) {
		s.writers = append(s.writers, nil)
	}
	failures := make([]error, len(spools))
	var running sync.WaitGroup
	for partition, changes := range spools {
		if changes == nil {
			continue
		}
		running.Go(func() {
			failures[partition] = errGoexit
			pid := batch.pid(partition)
			if err := catchPanic(func() error { return s.write(ctx, partition, pid, changes) }); err != nil {
				failures[partition] = fmt.Errorf("pid %s: %w", pid, err)
				return
			}
			failures[partition] = nil
			if batch.Partitions > 1 { // or BatchDone records it next
				failures[partition] = s.log.PartitionDone(graceful, s.Name, batch, partition)
			}
		})
	}
	running.Wait()
	return cmp.Or(failures...)
}

// errGoexit is the result that is left if a writer calls runtime.Goexit, and so never returns.
var errGoexit = errors.New("the writer ended its goroutine")

func (s *sender) write(ctx context.Context, partition int, pid string, changes *spool) (err error) {
	if s.writers[partition] == nil {
		writer, err := s.NewWriter(partition)
		if err != nil {
			return err
		}
		s.writers[partition] = writer
	}
	writer := s.writers[partition]
	if err := writer.Open(ctx, pid); errors.Is(err, ErrDelivered) {
		return nil
	} else if err != nil {
		return err
	}
	err = errGoexit
	defer func() { err = cmp.Or(err, writer.Close(context.WithoutCancel(ctx), err)) }()
	return catchPanic(func() error {
		return changes.replay(func(recID int64, change Change) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return writer.Process(ctx, recID, change)
		})
	})
}

// catchPanic turns a panic in a sink's code into a failure of that sink alone.
func catchPanic(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the writer panicked: %v", cause)
		}
	}()
	return call()
}

// withGrace returns a context that ends a grace period after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, cancel) })
	return graceful, func() {
		stop()
		cancel()
	}
}

// spool holds one partition's changes in a temporary file.
type spool struct {
	file    *scratch.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
	shape   *Shape
	count   int64
}

func newSpool(shape *Shape) (*spool, error) {
	file, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	s := &spool{file: file, shape: shape, buffer: bufio.NewWriterSize(file, 32<<10)}
	s.encoder = gob.NewEncoder(s.buffer)
	return s, nil
}

func (s *spool) add(change Change) error {
	s.count++
	change.Shape = nil // a batch has only one
	return scratch.Explain(s.encoder.Encode(change))
}

// replay passes on each change in order. Each has its own rows, which the receiver may keep.
func (s *spool) replay(each func(recID int64, change Change) error) error {
	if err := s.buffer.Flush(); err != nil {
		return scratch.Explain(err)
	}
	decoder := gob.NewDecoder(bufio.NewReaderSize(s.file.FromStart(), 32<<10))
	for recID := range s.count {
		c := Change{Shape: s.shape}
		if err := decoder.Decode(&c); err != nil {
			return scratch.Explain(err)
		}
		if err := each(recID, c); err != nil {
			return err
		}
	}
	return nil
}
