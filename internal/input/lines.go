package input

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// lineReader reads a stream line by line.
type lineReader struct {
	s      *stream
	end    byte  // what ends a line
	number int64 // of the line last read
	long   []byte
}

func (s *stream) lines() *lineReader {
	r := &lineReader{s: s, end: '\n'}
	// A carriage return ends lines only in a file whose first line it ends; elsewhere it is text.
	i := strings.IndexAny(s.head, "\r\n")
	if i >= 0 && s.Place == nil && !strings.HasPrefix(strings.TrimLeft(s.head[i:], "\r"), "\n") {
		r.end = '\r'
	}
	return r
}

// next returns a line with its ending, or io.EOF.
func (r *lineReader) next() (string, error) {
	r.number++
	line, err := r.s.ReadSlice(r.end)
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) && len(r.long) <= MaxRecordBytes {
			line, err = r.s.ReadSlice(r.end)
			r.long = append(r.long, line...)
		}
		line = r.long
	}
	switch {
	case len(line) > MaxRecordBytes:
		return "", r.s.tooLong(r.number)
	case errors.Is(err, io.EOF) && len(line) == 0:
		return "", io.EOF
	case err != nil && !errors.Is(err, io.EOF):
		return "", r.s.errorf(r.number, "%w", unreadable(err))
	}
	if r.end == '\r' && line[0] == '\n' { // the rest of a CRLF among bare CRs
		line = line[1:]
	}
	text := string(line)
	return text, r.s.checkText(r.number, text)
}

func (s *stream) tooLong(line int64) error {
	return s.errorf(line, "the record is longer than the limit of %d MiB\nhint: look for a quote or a bracket that is never closed, or check source.format", MaxRecordBytes>>20)
}

func (s *stream) tooWide(line int64) error {
	return s.errorf(line, "the record has more than the limit of %d columns\nhint: export fewer columns, or check source.format", MaxColumns)
}

func trimLineEnd(line string) string {
	for line != "" && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line
}
