// Package pipe cuts CSV or JSON Lines from a pipe into micro-batches.
//
// An io.Reader goes in. Out come batches of whole records. Each CSV batch starts with a copy of the header, and
// messages give line numbers from the start of the pipe. splitter.go finds where records end.
package pipe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
)

// Kind follows standard input.
var Kind = source.Kind{Open: func(_ context.Context, r source.Request) (source.Source, error) {
	if len(r.Files) > 1 || r.Spec.Settings.Source.Snapshots {
		return nil, diag.Spec.Errorf("--follow reads standard input only by itself, and only as a change feed")
	}
	return Open(r.Stdin, r.StdinName, r.Spec.Settings.Source.Reading, r.Limits), nil
}}

// Open returns the batches of r, until r ends.
//
// A pipe cannot be read again, so nothing is read before Next is called. After ctx
// ends, Next first returns the whole records that were already read, and only then
// ctx's error. A caller that applies those batches loses nothing.
func Open(r io.Reader, name string, reading flow.Reading, limits source.Limits) source.Source {
	return &stream{reader: r, limits: limits.WithDefaults(), records: newSplitter(name, reading)}
}

type stream struct {
	reader  io.Reader
	limits  source.Limits
	records *splitter

	chunk   [64 << 10]byte
	reading chan readResult // of the read in progress, if there is one
	unread  []byte          // the part of chunk that the splitter has not consumed
	end     error           // io.EOF or a failure, once the pipe has ended
	started bool            // a batch has been returned
}

type readResult struct {
	n   int
	err error
}

// lineBatch is a batch being filled.
type lineBatch struct {
	data        []byte
	rows        int
	headerLines int64
	firstLine   int64 // the pipe's number for the line after the header
	due         <-chan time.Time
}

func (l *stream) Next(ctx context.Context) (*source.Batch, error) {
	var batch lineBatch
	for l.fillBatch(&batch) && l.end == nil && l.read(ctx, batch.due) {
	}
	switch {
	case batch.rows > 0:
	case l.end == nil:
		return nil, ctx.Err()
	case errors.Is(l.end, io.EOF) && !l.started && len(l.records.header) > 0:
		batch = lineBatch{data: l.records.header, firstLine: 1} // a header alone: let the decoder check it
	default:
		return nil, l.end
	}
	l.started = true
	name, ending := l.records.name, ""
	if l.records.format == flow.JSONLines {
		ending = source.JSONSuffix
	}
	part := format.Source{
		Name: name + ending, Data: bytes.NewReader(batch.data), Size: int64(len(batch.data)),
		Location: func(line int64) string {
			if line > batch.headerLines {
				line += batch.firstLine - batch.headerLines - 1
			}
			return fmt.Sprintf("%s:%d", name, line)
		},
	}
	// A pipe may send the same lines twice and mean it.
	b := &source.Batch{Name: part.Name, Parts: []format.Source{part}, ID: source.UniqueID("pipe"), Unreplayable: true}
	return b, b.Hash()
}

// fillBatch moves the whole records already read into the batch, and reports whether it has room for more.
func (l *stream) fillBatch(batch *lineBatch) bool {
	for batch.rows < l.limits.Rows && len(batch.data) < source.MaxBatchBytes {
		record, err := l.records.next(&l.unread, errors.Is(l.end, io.EOF))
		if err != nil {
			l.end = err
		}
		switch {
		case record == nil:
			return true
		case isBlank(record):
			if batch.rows > 0 { // kept, so that the lines after it are numbered right
				batch.data = append(batch.data, record...)
			}
			continue
		case batch.rows == 0:
			*batch = lineBatch{
				data: bytes.Clone(l.records.header), headerLines: countLines(l.records.header),
				firstLine: l.records.start, due: time.After(l.limits.Interval),
			}
		}
		batch.data = append(batch.data, record...)
		batch.rows++
	}
	return false
}

// read waits for more bytes, and reports whether they came before the deadline. A read
// cannot be interrupted, so one that is still blocked is picked up by the next call.
func (l *stream) read(ctx context.Context, due <-chan time.Time) bool {
	if l.reading == nil {
		if ctx.Err() != nil {
			return false
		}
		result := make(chan readResult, 1)
		l.reading = result
		go func() {
			n, err := l.reader.Read(l.chunk[:])
			result <- readResult{n, err}
		}()
	}
	if len(l.reading) > 0 { // a finished read is taken even if time is up, or its bytes would be lost
		ctx, due = context.WithoutCancel(ctx), nil
	}
	var result readResult
	select {
	case result = <-l.reading:
	case <-due:
		return false
	case <-ctx.Done():
		return false
	}
	l.reading, l.unread, l.end = nil, l.chunk[:result.n], result.err
	if result.err != nil && !errors.Is(result.err, io.EOF) {
		l.end = diag.Connection.Errorf("cannot read %s: %w", l.records.name, result.err)
	}
	return true
}

func (*stream) Committed(context.Context, string) {}

// Close leaves the reader open: it is the caller's.
func (l *stream) Close() error { return nil }
