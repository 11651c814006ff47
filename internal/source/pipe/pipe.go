package pipe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
)

// Open returns the batches of r, until r ends.
//
// A pipe cannot be read again, so nothing is read before Next is called. After ctx
// ends, Next first returns the whole records that were already read, and only then
// ctx's error. A caller that applies those batches loses nothing.
func Open(r io.Reader, name string, reading flow.Reading, limits source.Limits) source.Stream {
	return &stream{reader: r, limits: limits.WithDefaults(), records: newSplitter(name, reading), chunk: make([]byte, 64<<10)}
}

type stream struct {
	reader  io.Reader
	limits  source.Limits
	records *splitter

	chunk   []byte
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

func (l *stream) Next(ctx context.Context) (*source.Chunk, error) {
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
	return &source.Chunk{Source: format.Source{
		Name: name + ending, Data: bytes.NewReader(batch.data), Size: int64(len(batch.data)),
		Location: func(line int64) string {
			if line > batch.headerLines {
				line += batch.firstLine - batch.headerLines - 1
			}
			return fmt.Sprintf("%s:%d", name, line)
		},
	}}, nil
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
			n, err := l.reader.Read(l.chunk)
			result <- readResult{n, err}
		}()
	}
	if len(l.reading) == 0 { // a finished read is taken even if time is up, or its bytes would be lost
		select {
		case result := <-l.reading:
			l.accept(result)
			return true
		case <-due:
		case <-ctx.Done():
		}
		return false
	}
	l.accept(<-l.reading)
	return true
}

func (l *stream) accept(result readResult) {
	l.reading, l.unread, l.end = nil, l.chunk[:result.n], result.err
	if result.err != nil && !errors.Is(result.err, io.EOF) {
		l.end = fmt.Errorf("cannot read %s: %w", l.records.name, result.err)
	}
}

func (l *stream) Applied(context.Context, *source.Chunk) {}

// Close leaves the reader open: it is the caller's.
func (l *stream) Close() error { return nil }
