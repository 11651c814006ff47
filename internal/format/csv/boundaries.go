package csv

import (
	"bytes"
	"cmp"
)

// Boundaries finds where records end in CSV that arrives line by line, as from a pipe.
type Boundaries struct {
	Delimiter string // source.delimiter; if empty, it is taken from the first line that has a usual one
	Escapes   bool   // source.escape is set

	scanner  scanner
	guessed  bool
	inQuotes bool
}

// EndsRecord takes the next line, and reports whether it ends outside quotes.
// A line with broken quoting ends its record too: Decode will refuse it.
func (b *Boundaries) EndsRecord(line []byte) bool {
	if b.Delimiter == "" {
		b.Delimiter, b.guessed = commonestDelimiter(line), true
	}
	b.scanner.delimiter = cmp.Or(b.Delimiter, "\n") // without a delimiter, the line is one field
	b.scanner.escapes = b.Escapes
	if bytes.IndexByte(line, '"') >= 0 {
		opener := ""
		if b.inQuotes {
			opener = `"`
		}
		complete, err := b.scanner.split(opener + string(line))
		b.inQuotes = !complete && err == nil
	}
	return !b.inQuotes
}

// IsHeader reports whether the record that just ended has two or more names. A title has only one.
func (b *Boundaries) IsHeader(record []byte) bool {
	if b.Delimiter == "" {
		return false
	}
	_, err := b.scanner.split(string(record))
	header := err != nil || countNonBlank(b.scanner.fields) >= 2
	b.scanner.padded = header && b.guessed && isPadded(b.scanner.fields)
	return header
}

// commonestDelimiter counts the usual delimiters outside quotes.
// findLayout is more careful, but it needs rows that a pipe has not sent yet.
func commonestDelimiter(line []byte) (best string) {
	var unquoted []byte
	for i, piece := range bytes.Split(line, []byte(`"`)) {
		if i%2 == 0 {
			unquoted = append(unquoted, piece...)
		}
	}
	most := 0
	for _, delimiter := range usualDelimiters {
		if n := bytes.Count(unquoted, []byte(delimiter)); n > most {
			best, most = delimiter, n
		}
	}
	return best
}
