package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/fault"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/kafka"
	"github.com/scd2c/scd2c/internal/source/pipe"
)

// batch is one unit of input.
type batch struct {
	name    string
	id      string // empty if the content, or a snapshot's version, names it
	content string
	version version

	paths   []string        // of files, opened when the batch's turn comes
	later   []string        // the files of the batches after it, which inference also looks at
	sources []format.Source // none for a table
	table   bool

	position string // the source's, once the batch is applied
	fleeting bool   // it cannot be read again, so it is finished even after a signal
	after    func(Summary)
	release  []func()
}

func (b *batch) close() {
	for _, release := range b.release {
		release()
	}
}

type batchSource struct {
	next   func(context.Context) (*batch, error) // io.EOF after the last
	close  func()
	timers timers
}

func (u *run) openSource(ctx context.Context) (batchSource, error) {
	spec := u.spec.Settings.Source
	limits := source.Limits{Rows: u.BatchRows, Interval: u.BatchInterval, Follow: u.Follow, Warn: u.options.Note}
	s := batchSource{close: func() {}, timers: timers{}}
	var err error
	switch {
	case u.Follow && slices.Contains(u.Files, "-"):
		if len(u.Files) > 1 || spec.Snapshots {
			return s, fault.Usagef("--follow reads standard input only by itself, and only as a change feed")
		}
		s.next, s.close = fromStream(pipe.Open(u.Stdin, u.stdinName(), spec.Reading, limits), "")
	case len(u.Files) > 0 || len(spec.Files) > 0:
		s.next, err = u.fromFiles(limits)
	case spec.Kafka != nil:
		from := u.position
		if u.FromStart {
			from = ""
		}
		topic, err := kafka.Open(ctx, *spec.Kafka, from, limits)
		if err != nil {
			return s, err
		}
		s.next, s.close = fromStream(topic, "topic "+spec.Kafka.Topic)
	default:
		s.next = u.fromTable()
	}
	return s, err
}

func (u *run) stdinName() string { return cmp.Or(u.StdinName, "standard input") }

func uniqueID(kind string) string { return kind + " " + strings.ToLower(rand.Text()) }

func fromStream(s source.Stream, name string) (next func(context.Context) (*batch, error), stop func()) {
	return func(ctx context.Context) (*batch, error) {
		cut, err := s.Next(ctx)
		if err != nil {
			return nil, err
		}
		b := &batch{name: cmp.Or(name, cut.Source.Name), sources: []format.Source{cut.Source}, position: cut.To, fleeting: cut.ID == ""}
		if b.content, err = digest(b.sources); err != nil {
			return nil, err
		}
		// A pipe may send the same lines twice and mean it; a topic may be made again with the same offsets.
		if b.id = cut.ID + " " + b.content[:12]; b.fleeting {
			b.id = uniqueID("pipe")
		}
		b.after = func(done Summary) {
			if done.Outcome != Tried {
				s.Applied(ctx, cut)
			}
		}
		return b, nil
	}, func() { _ = s.Close() } // nothing is pending in a source
}

func (u *run) fromTable() func(context.Context) (*batch, error) {
	spec := u.spec.Settings.Source
	first, full := true, false
	return func(ctx context.Context) (*batch, error) {
		if !first && !u.Follow {
			return nil, io.EOF
		}
		if !first && !full {
			if err := engine.Pause(ctx, u.BatchInterval); err != nil {
				return nil, err
			}
		}
		b := &batch{name: "table " + spec.Table.String(), id: u.BatchID, table: true}
		first, full = false, false
		b.after = func(s Summary) { full = spec.Cursor != "" && s.Events >= int64(u.BatchRows) }
		if !spec.Snapshots {
			return b, nil
		}
		var err error
		b.version, err = parseVersion(cmp.Or(u.At, time.Now().UTC().Format("2006-01-02T15:04:05.000000")))
		return b, err
	}
}

// digest is a hash of the sources' bytes, whatever their order.
func digest(sources []format.Source) (string, error) {
	sums := make([]string, len(sources))
	for i, src := range sources {
		hash := sha256.New()
		if _, err := io.CopyBuffer(hash, io.NewSectionReader(src.Data, 0, src.Size), make([]byte, min(src.Size+1, 1<<20))); err != nil {
			return "", fmt.Errorf("reading %s: %w", src.Name, err)
		}
		sums[i] = fmt.Sprintf("%x", hash.Sum(nil))
	}
	if slices.Sort(sums); len(sums) == 1 {
		return sums[0], nil
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sums, " ")))), nil
}
