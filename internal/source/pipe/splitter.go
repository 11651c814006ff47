package pipe

import (
	"bytes"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/charset"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/csv"
	"github.com/scd2c/scd2c/internal/format/record"
)

const (
	titleBytes = 64 << 10 // the most that may come before a CSV header
	utf8Mark   = "\xef\xbb\xbf"
)

// splitter finds where records end. It decodes nothing else.
type splitter struct {
	name   string
	format flow.Format // empty until the first line tells
	csv    csv.Boundaries

	header     []byte // of CSV: the line of names and all that came before it
	wantHeader bool

	record    []byte // the record so far
	lineStart int    // where its unfinished line begins
	start     int64  // the line on which the record last returned began
	lines     int64  // in the records returned, and the header
	err       error
}

func newSplitter(name string, reading flow.Reading) *splitter {
	s := &splitter{name: name, format: reading.Format, wantHeader: !reading.Headerless}
	s.csv = csv.Boundaries{Delimiter: reading.Delimiter, Escapes: reading.Escape != ""}
	if slices.Contains([]flow.Format{flow.Parquet, flow.JSONArray, flow.Avro, flow.Workbook}, reading.Format) {
		s.err = s.cannotFollow("source.format " + string(reading.Format))
	} else if strings.HasPrefix(reading.Encoding, "utf-16") {
		s.err = s.cannotFollow("UTF-16")
	}
	return s
}

func (s *splitter) cannotFollow(what string) error {
	return diag.Data.Errorf("%s: cannot follow %s", s.name, what).
		WithHint("send uncompressed CSV or JSON Lines in UTF-8, or leave out --follow to read it all as one batch")
}

// next consumes unread up to the end of a record, and returns the record with its
// line ending, valid until the next call. It returns nil once unread is used up.
func (s *splitter) next(unread *[]byte, atEnd bool) ([]byte, error) {
	for s.err == nil {
		end := bytes.IndexByte(*unread, '\n') + 1
		lineEnded := end > 0
		if !lineEnded {
			end = len(*unread)
		}
		s.record, *unread = append(s.record, (*unread)[:end]...), (*unread)[end:]
		s.err = s.checkRecord()
		if s.err != nil || len(s.record) == 0 || !lineEnded && !atEnd {
			break
		}
		if !s.endLine() && lineEnded {
			continue
		}
		record := s.record
		s.record, s.lineStart, s.start, s.lines = record[:0], 0, s.lines+1, s.lines+countLines(record)
		if !s.wantHeader || s.format != flow.CSV && s.format != "" {
			return record, nil
		}
		s.addToHeader(record)
	}
	return nil, s.err
}

// checkRecord refuses a record that is too long, and input that cannot be cut into lines.
func (s *splitter) checkRecord() error {
	if len(s.record) > record.MaxRecordBytes {
		return diag.Data.Errorf("%s:%d: the record is longer than %d MB", s.name, s.lines+1, record.MaxRecordBytes>>20).
			WithHint("look there for a quote that is never closed")
	}
	if s.lines > 0 {
		return nil
	}
	head := string(s.record[:min(len(s.record), 5)])
	switch {
	case format.Binary(head) != "":
		return s.cannotFollow(format.Binary(head))
	case charset.IsUTF16(head):
		return s.cannotFollow("UTF-16")
	case strings.HasPrefix(head, "\x00\x00"):
		return s.cannotFollow("binary data")
	}
	return nil
}

// endLine looks at the line that was just completed, and reports whether it ends the record.
func (s *splitter) endLine() bool {
	line := s.record[s.lineStart:]
	s.lineStart = len(s.record)
	if s.lines == 0 {
		line = bytes.TrimPrefix(line, []byte(utf8Mark))
	}
	if s.format == "" && !isBlank(line) {
		s.detectFormat(bytes.TrimSpace(line))
	}
	return s.format != flow.CSV || s.csv.EndsRecord(line)
}

func (s *splitter) detectFormat(line []byte) {
	s.format = flow.CSV
	if rest, ok := bytes.CutPrefix(line, []byte("[")); ok && (isBlank(rest) || bytes.TrimSpace(rest)[0] == '{') {
		s.err = s.cannotFollow("a JSON array")
	} else if line[0] == '{' || string(line) == "null" { // a feed may open with a tombstone
		s.format, s.header = flow.JSONLines, nil
	}
}

// addToHeader adds a title line or the line of names to the header.
func (s *splitter) addToHeader(record []byte) {
	s.header = append(s.header, record...)
	s.wantHeader = !s.csv.IsHeader(bytes.TrimPrefix(record, []byte(utf8Mark)))
	if s.wantHeader && len(s.header) > titleBytes {
		s.err = diag.Data.Errorf("%s: found no CSV header with two or more columns", s.name).
			WithHint("set source.delimiter, or source.format if this is not CSV")
	}
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte("\n"))) }
