package sink

import (
	"bufio"
	"encoding/gob"

	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
)

// spool holds one partition's changes in a temporary file.
type spool struct {
	file    *scratch.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
	shapes  []*Shape
	count   int64
}

// spooled is a Change in the file.
type spooled struct {
	Shape    int // its index in spool.shapes
	Old, New []value.Value
	RowID    string
}

func newSpool() (*spool, error) {
	file, err := scratch.Create()
	if err != nil {
		return nil, err
	}
	s := &spool{file: file, buffer: bufio.NewWriterSize(file, 32<<10)}
	s.encoder = gob.NewEncoder(s.buffer)
	return s, nil
}

func (s *spool) add(change Change) error {
	if len(s.shapes) == 0 || s.shapes[len(s.shapes)-1] != change.Shape {
		s.shapes = append(s.shapes, change.Shape)
	}
	s.count++
	return scratch.Explain(s.encoder.Encode(spooled{len(s.shapes) - 1, change.Old, change.New, change.RowID}))
}

// replay passes on each change in turn. Each has its own rows, which the receiver may keep.
func (s *spool) replay(each func(recID int64, change Change) error) error {
	if err := s.buffer.Flush(); err != nil {
		return scratch.Explain(err)
	}
	decoder := gob.NewDecoder(bufio.NewReaderSize(s.file.FromStart(), 32<<10))
	for recID := range s.count {
		var c spooled
		if err := decoder.Decode(&c); err != nil {
			return scratch.Explain(err)
		}
		if err := each(recID, Change{Shape: s.shapes[c.Shape], Old: c.Old, New: c.New, RowID: c.RowID}); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) discard() { s.file.Discard() }
