package sink

import (
	"bufio"
	"encoding/gob"

	"github.com/scd2c/scd2c/internal/core/scratch"
)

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
