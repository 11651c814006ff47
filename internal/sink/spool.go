package sink

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"github.com/scd2c/scd2c/internal/value"
)

// spool holds one partition's changes in a temporary file.
type spool struct {
	file    *os.File
	named   bool // the file could not be unlinked while open
	buffer  *bufio.Writer
	encoder *gob.Encoder
	shapes  []*Shape
	count   int64
}

// spooled is a Change in the file.
type spooled struct {
	Shape    int // its place in spool.shapes
	Old, New []value.Value
	RowID    string
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "scd2c-spool-")
	if err != nil {
		return nil, spoolError(err)
	}
	// Without a name, the file goes with the process, however that ends.
	s := &spool{file: file, named: os.Remove(file.Name()) != nil, buffer: bufio.NewWriterSize(file, 32<<10)}
	s.encoder = gob.NewEncoder(s.buffer)
	return s, nil
}

func (s *spool) add(change Change) error {
	if len(s.shapes) == 0 || s.shapes[len(s.shapes)-1] != change.Shape {
		s.shapes = append(s.shapes, change.Shape)
	}
	s.count++
	return spoolError(s.encoder.Encode(spooled{len(s.shapes) - 1, change.Old, change.New, change.RowID}))
}

// replay passes on each change in turn. Each has its own rows, which the receiver may keep.
func (s *spool) replay(each func(recID int64, change Change) error) error {
	if err := s.buffer.Flush(); err != nil {
		return spoolError(err)
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return spoolError(err)
	}
	decoder := gob.NewDecoder(bufio.NewReaderSize(s.file, 32<<10))
	for recID := range s.count {
		var c spooled
		if err := decoder.Decode(&c); err != nil {
			return spoolError(err)
		}
		if err := each(recID, Change{Shape: s.shapes[c.Shape], Old: c.Old, New: c.New, RowID: c.RowID}); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) discard() {
	_ = s.file.Close() // nothing in it is wanted any more
	if s.named {
		_ = os.Remove(s.file.Name())
	}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the batch in a temporary file: %w\nhint: make room in %q, or name another folder in TMPDIR", err, os.TempDir())
}
