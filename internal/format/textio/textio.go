package textio

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/core/charset"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/format/record"
)

// headSize is how much of an input is looked at to tell its format and layout.
const headSize = 256 << 10

// Input reads a Source's decompressed bytes.
type Input struct {
	record.Source
	*bufio.Reader
	Head       string // the first bytes, not yet consumed
	compressed bool
	encoding   string // if it is not UTF-8
}

// Open starts to read src, which may be compressed with gzip or zstd.
// Neither holds anything but memory, since zstd starts no goroutine at a concurrency of 1.
func Open(src record.Source) (*Input, error) {
	s := &Input{Source: src}
	err := s.start(io.NewSectionReader(src.Data, 0, src.Size))
	if err == nil {
		err = s.decompress()
	}
	return s, src.Wrap(0, err)
}

// start makes s read from r, and fills Head.
func (s *Input) start(r io.Reader) error {
	size := int64(headSize)
	if !s.compressed { // a micro-batch needs no large buffer, even once transcoded
		size = min(size, 3*s.Source.Size+1)
	}
	s.Reader = bufio.NewReaderSize(r, int(size))
	head, err := s.Peek(int(size))
	s.Head = string(head)
	if err != nil && !errors.Is(err, io.EOF) {
		return record.Damaged(err)
	}
	return nil
}

// Compression returns "gzip" or "zstd" if head starts as one of those does, or else "".
func Compression(head string) string {
	switch {
	case strings.HasPrefix(head, "\x1f\x8b"):
		return "gzip"
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"), strings.HasPrefix(head, "\x50\x2a\x4d\x18"):
		return "zstd"
	}
	return ""
}

func (s *Input) decompress() (err error) {
	var r io.Reader
	switch Compression(s.Head) {
	case "":
		return nil
	case "gzip":
		r, err = gzip.NewReader(s.Reader)
	case "zstd":
		r, err = zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	}
	if err != nil {
		return record.Damaged(err)
	}
	s.compressed = true
	return s.start(r)
}

// RandomAccess is for a format that is read from its end. It unpacks compressed bytes into a temporary file.
func (s *Input) RandomAccess() (data io.ReaderAt, size int64, release func(), err error) {
	if !s.compressed {
		return s.Data, s.Source.Size, func() {}, nil
	}
	spool, err := scratch.Create()
	if err != nil {
		return nil, 0, nil, s.Wrap(0, err)
	}
	size, err = io.Copy(spool, s.Reader)
	if err != nil {
		spool.Discard()
		return nil, 0, nil, s.Errorf(0, "cannot decompress it into %s: %w", os.TempDir(), err)
	}
	return spool, size, spool.Discard, nil
}

const utf8Mark = "\uFEFF"

// ToUTF8 drops any byte-order mark and decodes the rest. stated is source.encoding.
func (s *Input) ToUTF8(stated string) error {
	raw, isWide := s.Head, charset.IsUTF16(s.Head) && s.Message == nil
	switch stated = strings.ToUpper(stated); {
	case strings.HasPrefix(raw, utf8Mark):
	case isWide || strings.HasPrefix(stated, "UTF-16"):
		s.encoding = "UTF-16"
	case stated == "" || stated == "UTF-8":
		return nil
	case utf8.ValidString(raw) && utf8.RuneCountInString(raw) < len(raw):
		return diag.Data.Errorf("the input is UTF-8, and reading it as %s would garble its accents",
			strings.ToLower(stated)).
			WithHint("if only some files are UTF-8, save those with a byte-order mark; else remove source.encoding")
	default:
		s.encoding = stated
	}
	if err := s.start(charset.NewReader(s.Reader, stated)); err != nil {
		return err
	}
	hasNUL := strings.Contains(s.Head[:min(len(s.Head), 3)], "\x00")
	if isWide && (hasNUL || raw[0] == 0 && stated != "UTF-16BE") {
		return diag.Data.Errorf("the input looks like UTF-16 without a byte-order mark, or like UTF-32").
			WithHint("set source.encoding to utf-16le or utf-16be, or save the input as UTF-8")
	}
	return nil
}

// CheckText refuses a record that was not valid in the input's encoding.
func (s *Input) CheckText(line int64, text string) error {
	switch {
	case !utf8.ValidString(text):
		return s.Errorf(line, "%w UTF-8", record.ErrEncoding).
			WithHint("set source.encoding (windows-1252 for most files saved by Excel), or save the input as UTF-8")
	case s.encoding != "" && strings.Contains(text, "\uFFFD"): // which the decoder writes for what is no character
		return s.Errorf(line, "%w %s, or holds U+FFFD, the sign of a lost character", record.ErrEncoding, s.encoding).
			WithHint("correct source.encoding, or save the input as UTF-8")
	}
	return nil
}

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
