package textio

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/format/record"
)

// Lines reads an Input line by line.
type Lines struct {
	*Input
	end    byte  // what ends a line
	Number int64 // of the line last read
	long   []byte
}

// Lines starts to read lines. They end in LF or CRLF, or in a bare CR if the first line does.
// In any other file a bare CR is text.
func (s *Input) Lines() *Lines {
	r := &Lines{Input: s, end: '\n'}
	i := strings.IndexAny(s.Head, "\r\n")
	if i >= 0 && s.Location == nil && !strings.HasPrefix(strings.TrimLeft(s.Head[i:], "\r"), "\n") {
		r.end = '\r'
	}
	return r
}

// Next returns a line with its ending, or io.EOF.
func (r *Lines) Next() (string, error) {
	r.Number++
	line, err := r.ReadSlice(r.end)
	if errors.Is(err, bufio.ErrBufferFull) {
		r.long = append(r.long[:0], line...)
		for errors.Is(err, bufio.ErrBufferFull) && len(r.long) <= record.MaxRecordBytes {
			line, err = r.ReadSlice(r.end)
			r.long = append(r.long, line...)
		}
		line = r.long
	}
	switch {
	case len(line) > record.MaxRecordBytes:
		return "", r.TooLong(r.Number)
	case errors.Is(err, io.EOF) && len(line) == 0:
		return "", io.EOF
	case err != nil && !errors.Is(err, io.EOF):
		return "", r.Wrap(r.Number, record.Damaged(err))
	}
	if r.end == '\r' && line[0] == '\n' { // the rest of a CRLF among bare CRs
		line = line[1:]
	}
	text := string(line)
	return text, r.CheckText(r.Number, text)
}

// TrimLineEnd removes the CRs and LFs at the end of a line.
func TrimLineEnd(line string) string {
	for line != "" && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line
}
