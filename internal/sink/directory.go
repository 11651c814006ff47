package sink

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/scratch"
)

// Directory returns the sink that writes each pid to PID.jsonl in spec.Dir. A
// file appears whole or not at all, and one that exists is never written again.
func Directory(spec flow.Sink) Destination {
	if flow.InBucket(spec.Dir) {
		return bucket(spec)
	}
	return Destination{
		Name: spec.Name, Partitions: spec.Partitions,
		Prepare: checkFolder(spec.Dir, func(_ context.Context, _ string, each func(string)) error {
			entries, _ := os.ReadDir(spec.Dir) // the writer says what is wrong with the folder
			for _, entry := range entries {
				each(entry.Name())
			}
			return nil
		}),
		NewWriter: func(int) (Writer, error) { return &directoryWriter{dir: spec.Dir}, nil },
	}
}

// listing gives the names in a folder. It may leave out those that sort before from.
type listing func(ctx context.Context, from string, each func(name string)) error

// checkFolder refuses a folder with a batch that the flow does not know of, as after a reset or a restore. A reader
// would take its changes for the flow's. Only a run's first batch, and one that begins again, can meet such a file.
func checkFolder(dir string, list listing) func(context.Context, *Batch) error {
	passed := false
	return func(ctx context.Context, batch *Batch) error {
		if passed && !batch.Whole {
			return nil
		}
		first, hint := Batch{Flow: batch.Flow, Number: batch.Number}, "move the old files away"
		if batch.Previous != nil {
			first.Number, hint = batch.Previous.Number+1, hint+" and give the sink a new name"
		}
		var misplaced error
		err := list(ctx, first.Name(), func(name string) {
			number, ours := batch.numberIn(name)
			if ours && number >= first.Number && !strings.HasPrefix(name, batch.Name()) && misplaced == nil {
				misplaced = diag.Schema.Errorf("%q holds %s, from before a reset or a restore, or from another flow, "+
					"and new files would sort among the old", dir, name).
					WithHint("%s, or give the sink another dir", hint)
			}
		})
		err = cmp.Or(err, misplaced)
		passed = err == nil
		return err
	}
}

type directoryWriter struct {
	dir     string
	cleaned bool

	pid    string
	temp   *os.File
	buffer *bufio.Writer
}

func (w *directoryWriter) path() string { return filepath.Join(w.dir, w.pid+".jsonl") }

func (w *directoryWriter) Open(_ context.Context, pid string) (err error) {
	w.pid = pid
	if err := makeFolder(w.dir); err != nil {
		return w.explain(err)
	}
	w.removeStaleTemps()
	if _, err := os.Stat(w.path()); err == nil {
		// The process that renamed the file may have died before it synced the folder.
		if err := scratch.SyncFolder(w.dir); err != nil {
			return w.explain(err)
		}
		return ErrDelivered
	} else if !errors.Is(err, fs.ErrNotExist) {
		return w.explain(err)
	}
	// The random part keeps two processes from ever sharing a temporary file.
	temp := filepath.Join(w.dir, "."+pid+"."+rand.Text()+".tmp")
	w.temp, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return w.explain(err)
	}
	w.buffer = bufio.NewWriterSize(w.temp, 64<<10)
	return nil
}

// removeStaleTemps removes the temporary files of a killed run. They can only belong
// to the first pid that a writer opens, so the folder is listed just once.
func (w *directoryWriter) removeStaleTemps() {
	if w.cleaned {
		return
	}
	w.cleaned = true
	entries, _ := os.ReadDir(w.dir) // a temporary file left behind does no harm
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "."+w.pid+".") && strings.HasSuffix(entry.Name(), ".tmp") {
			_ = os.Remove(filepath.Join(w.dir, entry.Name()))
		}
	}
}

func (w *directoryWriter) Process(_ context.Context, recID int64, change Change) error {
	_, err := w.buffer.Write(append(appendRecord(w.buffer.AvailableBuffer(), w.pid, recID, change), '\n'))
	return w.explain(err)
}

func (w *directoryWriter) Close(_ context.Context, failure error) (err error) {
	if failure == nil {
		err = w.publish()
		if err == nil {
			return nil
		}
	}
	_ = w.temp.Close() // the file is unwanted, and may be closed or renamed already
	_ = os.Remove(w.temp.Name())
	return w.explain(err)
}

func (w *directoryWriter) publish() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if err := errors.Join(w.temp.Sync(), w.temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(w.temp.Name(), w.path()); err != nil {
		return err
	}
	return scratch.SyncFolder(w.dir)
}

func (w *directoryWriter) explain(err error) error {
	if err == nil {
		return nil
	}
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err // the temporary name would make each retry look like a new failure
	}
	return diag.Connection.Errorf("cannot write to %q: %w", w.dir, err).
		WithHint("the sink's dir must be a folder that you can write to, with room to spare")
}

// makeFolder is os.MkdirAll, but what it makes outlasts a power cut.
func makeFolder(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return scratch.SyncFolder(parent)
}
