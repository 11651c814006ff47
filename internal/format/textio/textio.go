package textio

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/format/record"
)

// headSize is how much of an input is looked at to tell its format and layout.
const headSize = 256 << 10

// Input is a Source, decompressed and, unless it is Parquet, in UTF-8.
type Input struct {
	record.Source
	*bufio.Reader
	Head       string // the first bytes, not yet consumed
	Compressed bool
	encoding   string
	Close      func()
}

func Open(src record.Source) (*Input, error) {
	s := &Input{Source: src, Close: func() {}}
	err := s.start(io.NewSectionReader(src.Data, 0, src.Size))
	if err == nil {
		err = s.decompress()
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", src.Name, err)
	}
	return s, nil
}

// start makes r the stream's content.
func (s *Input) start(r io.Reader) error {
	size := int64(headSize)
	if !s.Compressed { // a micro-batch needs no large buffer, even once transcoded
		size = min(size, 3*s.Source.Size+1)
	}
	s.Reader = bufio.NewReaderSize(r, int(size))
	head, err := s.Peek(int(size))
	if s.Head = string(head); err != nil && !errors.Is(err, io.EOF) {
		return record.Damaged(err)
	}
	return nil
}

func (s *Input) decompress() error {
	switch {
	case strings.HasPrefix(s.Head, "\x1f\x8b"):
		r, err := gzip.NewReader(s.Reader)
		if err != nil {
			return record.Damaged(err)
		}
		s.Compressed = true
		return s.start(r)
	case strings.HasPrefix(s.Head, "\x28\xb5\x2f\xfd"), strings.HasPrefix(s.Head, "\x50\x2a\x4d\x18"):
		r, err := zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return record.Damaged(err)
		}
		s.Compressed, s.Close = true, r.Close
		return s.start(r)
	}
	return nil
}
