package format

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format/cdc"
	"github.com/scd2c/scd2c/internal/format/csv"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

const parquetMagic = "PAR1"

var unsupportedFormats = []struct{ magic, name string }{
	{"PK\x03\x04", "a zip archive or a spreadsheet"},
	{"\xd0\xcf\x11\xe0", "a spreadsheet"},
	{"\xfd7zXZ\x00", "compressed with xz"},
	{"BZh91AY&SY", "compressed with bzip2"},
	{"Obj\x01", "an Avro file"},
	{"\x1f\x8b", "compressed twice"},
}

// openAs opens src and chooses its syntax: CSV, JSONLines, JSONArray or Parquet.
func openAs(src Source, reading flow.Reading) (*textio.Input, flow.Format, error) {
	s, err := textio.Open(src)
	if err != nil {
		return nil, "", err
	}
	syntax, err := chooseSyntax(s, reading)
	if err != nil {
		s.Close()
		return nil, "", fmt.Errorf("%s: %w", src.Name, err)
	}
	return s, syntax, nil
}

func chooseSyntax(s *textio.Input, reading flow.Reading) (flow.Format, error) {
	for _, unsupported := range unsupportedFormats {
		if strings.HasPrefix(s.Head, unsupported.magic) {
			return "", fmt.Errorf("the input is %s\nhint: save it as CSV, JSON Lines or Parquet; gzip and zstd are read as they are", unsupported.name)
		}
	}
	// A CSV file may start with PAR1 too, but only Parquet has a control character after it.
	isParquet := len(s.Head) > 4 && s.Head[:4] == parquetMagic && s.Head[4] < ' ' && !strings.ContainsAny(s.Head[4:5], "\t\r\n")
	if isParquet && reading.Format != "" && reading.Format != flow.Parquet {
		return "", fmt.Errorf("the input is Parquet, not %s\nhint: correct source.format", reading.Format)
	}
	stated := cmp.Or(reading.Format, formatByName(s.Name))
	if isParquet || stated == flow.Parquet {
		return flow.Parquet, nil
	}
	if err := s.ToUTF8(reading.Encoding); err != nil {
		return "", err
	}
	switch {
	case stated == flow.CSV, stated == "" && !jsonStart.MatchString(s.Head):
		return flow.CSV, nil
	case s.Location == nil && arrayStart.MatchString(s.Head):
		return flow.JSONArray, nil
	}
	return flow.JSONLines, nil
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

// Decode feeds the records of src to out, without converting them.
func Decode(src Source, cfg *Config, out record.Consumer) error {
	s, syntax, err := openAs(src, cfg.Reading)
	if err != nil {
		return err
	}
	defer s.Close()
	switch {
	case s.Head == "":
		return nil
	case syntax == flow.Parquet:
		return parquet.Decode(s, out)
	case syntax == flow.CSV:
		return csv.Decode(s, cfg, out)
	case cfg.Format.HasEnvelope():
		return cdc.Decode(s, syntax, cfg, out)
	}
	return json.Decode(s, syntax, cfg, out)
}

// Detect returns the source's format, and tells the change-capture formats from plain JSON.
func Detect(src Source, r flow.Reading) (flow.Format, error) {
	if r.Format != "" {
		return r.Format, nil
	}
	s, syntax, err := openAs(src, r)
	if err != nil {
		return "", err
	}
	defer s.Close()
	if syntax == flow.CSV || syntax == flow.Parquet {
		return syntax, nil
	}
	// A feed may start with heartbeats and tombstones, which do not show its format.
	const enough = 100
	var parser json.Parser
	format, seen, done := syntax, 0, errors.New("seen enough")
	err = json.Each(s, syntax, func(_ int64, text string) error {
		members, _ := parser.Members(text, nil)
		if payload, _, wrapped := json.UnwrapMessage(members); wrapped {
			members, _ = parser.Members(payload.Text, nil)
		}
		if envelope := json.EnvelopeFormat(members); envelope != "" {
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
