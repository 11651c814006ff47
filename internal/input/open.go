package input

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/flow"
)

// headSize is how much of an input is looked at to tell its format and layout.
const headSize = 256 << 10

const parquetMagic = "PAR1"

// stream is a Source, decompressed and, unless it is Parquet, in UTF-8.
type stream struct {
	Source
	*bufio.Reader
	head       string // the first bytes, not yet consumed
	compressed bool
	encoding   string
	format     flow.Format // CSV, JSONLines, JSONArray or Parquet
	close      func()
}

func open(src Source, reading flow.Reading) (*stream, error) {
	s := &stream{Source: src, close: func() {}}
	err := s.start(io.NewSectionReader(src.Data, 0, src.Size))
	if err == nil {
		err = s.decompress()
	}
	if err == nil {
		err = s.chooseFormat(reading)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", src.Name, err)
	}
	return s, nil
}

// start makes r the stream's content.
func (s *stream) start(r io.Reader) error {
	size := int64(headSize)
	if !s.compressed { // a micro-batch needs no large buffer, even once transcoded
		size = min(size, 3*s.Source.Size+1)
	}
	s.Reader = bufio.NewReaderSize(r, int(size))
	head, err := s.Peek(int(size))
	if s.head = string(head); err != nil && !errors.Is(err, io.EOF) {
		return unreadable(err)
	}
	return nil
}

// unreadable does not wrap err, so that no caller can take it for the end of the input.
func unreadable(err error) error {
	return fmt.Errorf("the input is cut short or damaged: %s\nhint: copy or export it again", err.Error())
}

func (s *stream) decompress() error {
	switch {
	case strings.HasPrefix(s.head, "\x1f\x8b"):
		r, err := gzip.NewReader(s.Reader)
		if err != nil {
			return unreadable(err)
		}
		s.compressed = true
		return s.start(r)
	case strings.HasPrefix(s.head, "\x28\xb5\x2f\xfd"), strings.HasPrefix(s.head, "\x50\x2a\x4d\x18"):
		r, err := zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return unreadable(err)
		}
		s.compressed, s.close = true, r.Close
		return s.start(r)
	}
	return nil
}

var foreignFormats = []struct{ magic, name string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet"},
	{"\xfd7zXZ\x00", "compressed with xz"},
	{"BZh91AY&SY", "compressed with bzip2"},
	{"Obj\x01", "an Avro file"},
	{"\x1f\x8b", "compressed twice"},
}

func (s *stream) chooseFormat(reading flow.Reading) error {
	for _, foreign := range foreignFormats {
		if strings.HasPrefix(s.head, foreign.magic) {
			return fmt.Errorf("the input is %s\nhint: save it as CSV, JSON Lines or Parquet; gzip and zstd are read as they are", foreign.name)
		}
	}
	if s.format = reading.Format; s.format == "" {
		s.format = formatByName(s.Name)
	}
	// No text has a control character where Parquet's first page header or footer starts.
	if magic := len(s.head) > 4 && s.head[:4] == parquetMagic && s.head[4] < ' ' && !strings.ContainsAny(s.head[4:5], "\t\r\n"); magic {
		if reading.Format != "" && reading.Format != flow.Parquet {
			return fmt.Errorf("the input is Parquet, not %s\nhint: correct source.format", reading.Format)
		}
		s.format = flow.Parquet
	}
	if s.format == flow.Parquet {
		return nil
	}
	if err := s.toUTF8(reading.Encoding); err != nil {
		return err
	}
	switch isJSON := jsonStart.MatchString(s.head); {
	case s.format == flow.CSV, s.format == "" && !isJSON:
		s.format = flow.CSV
	case s.Place == nil && arrayStart.MatchString(s.head):
		s.format = flow.JSONArray
	default:
		s.format = flow.JSONLines
	}
	return nil
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*[{\]]|null\r?\n)`)
	// An object with a line break after its brace is indented, and is read like the elements of an array.
	arrayStart = regexp.MustCompile(`^\s*(\[|\{[ \t]*\r?\n\s*")`)
)

func formatByName(name string) flow.Format {
	switch extension := strings.ToLower(filepath.Ext(name)); extension {
	case ".gz", ".gzip", ".zst", ".zstd":
		return formatByName(strings.TrimSuffix(name, filepath.Ext(name)))
	case ".csv", ".tsv":
		return flow.CSV
	case ".json", ".jsonl", ".ndjson":
		return flow.JSONLines
	case ".parquet", ".pq":
		return flow.Parquet
	}
	return ""
}

// decode feeds the source's records to out.
func decode(src Source, cfg *Config, out consumer) error {
	s, err := open(src, cfg.Reading)
	if err != nil {
		return err
	}
	defer s.close()
	switch {
	case s.head == "":
		return nil
	case s.format == flow.Parquet:
		return decodeParquet(s, out)
	case s.format == flow.CSV:
		return decodeCSV(s, cfg, out)
	case cfg.Format.HasEnvelope():
		return decodeEnvelopes(s, cfg, out)
	}
	return decodeJSON(s, cfg, out)
}

// Detect returns the source's format, and tells the change-capture formats from plain JSON.
func Detect(src Source, r flow.Reading) (flow.Format, error) {
	if r.Format != "" {
		return r.Format, nil
	}
	s, err := open(src, r)
	if err != nil {
		return "", err
	}
	defer s.close()
	if s.format == flow.CSV || s.format == flow.Parquet {
		return s.format, nil
	}
	// A capture may open with heartbeats and tombstones, which show no format.
	const enough = 100
	var parser jsonParser
	format, seen, done := s.format, 0, errors.New("seen enough")
	err = s.eachJSON(func(_ int64, text string) error {
		members, _ := parser.members(text, nil)
		if payload, _, wrapped := unwrap(members); wrapped {
			members, _ = parser.members(payload.text, nil)
		}
		if envelope := envelopeOf(members); envelope != "" {
			format = envelope
		}
		if seen++; seen == enough || format.HasEnvelope() {
			return done
		}
		return nil
	})
	if err != nil && !errors.Is(err, done) {
		return "", err
	}
	return format, nil
}
