package sink

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/remote/s3"
)

// bucket is Directory for a folder in a bucket. A pid's records never change, so an upload
// that is repeated because its answer was lost leaves the same object.
func bucket(spec flow.Sink) Destination {
	store, folder := s3.New(), spec.Dir+"/"
	return Destination{
		Name: spec.Name, Partitions: spec.Partitions,
		NewWriter: func(int) (Writer, error) { return &bucketWriter{store: store, folder: folder}, nil },
		Prepare: checkFolder(spec.Dir, func(ctx context.Context, from string, each func(string)) error {
			return store.ListAfter(ctx, folder, from, func(o s3.Object) {
				if name := strings.TrimPrefix(o.Address, folder); !strings.Contains(name, "/") {
					each(name)
				}
			})
		}),
	}
}

type bucketWriter struct {
	store  *s3.Client
	folder string

	ctx    context.Context // of Open: unlike a commit, an upload may be interrupted
	pid    string
	temp   *scratch.File
	buffer *bufio.Writer
	size   int64
}

func (w *bucketWriter) address() string { return w.folder + w.pid + ".jsonl" }

func (w *bucketWriter) Open(ctx context.Context, pid string) (err error) {
	w.ctx, w.pid, w.size = ctx, pid, 0
	if exists, err := w.store.Exists(ctx, w.address()); err != nil {
		return err
	} else if exists {
		return ErrDelivered
	}
	w.temp, err = scratch.Create()
	if err != nil {
		return err
	}
	w.buffer = bufio.NewWriterSize(w.temp, 64<<10)
	return nil
}

func (w *bucketWriter) Process(_ context.Context, recID int64, change Change) error {
	n, err := w.buffer.Write(append(appendRecord(w.buffer.AvailableBuffer(), w.pid, recID, change), '\n'))
	w.size += int64(n)
	return scratch.Explain(err)
}

func (w *bucketWriter) Close(_ context.Context, failure error) error {
	defer w.temp.Discard()
	if failure != nil {
		return nil
	}
	if err := w.buffer.Flush(); err != nil {
		return scratch.Explain(err)
	}
	return w.store.Upload(w.ctx, w.address(), io.NewSectionReader(w.temp, 0, w.size), "application/x-ndjson")
}
