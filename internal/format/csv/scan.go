package csv

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// field is a CSV field. We scan these ourselves because encoding/csv does not say
// whether a field was quoted, and only that tells "" (the empty string) from NULL.
type field struct {
	text   string
	quoted bool
}

// scanner splits lines into records of fields.
type scanner struct {
	lines     *textio.Lines
	delimiter string
	padded    bool // a space after a delimiter belongs to it
	escapes   bool // inside quotes, a backslash escapes a quote or a backslash

	line   int64 // where the record starts
	raw    string
	fields []field
}

// scan reads the next record, or returns io.EOF.
func (c *scanner) scan() error {
	raw, err := c.lines.Next()
	if err != nil {
		return err
	}
	c.line, c.fields = c.lines.Number, c.fields[:0]
	if complete, err := c.split(raw); complete || err != nil {
		return c.lines.Wrap(c.line, err)
	}
	// A quoted field continues on the next line. To find its last line without scanning
	// the whole record again each time, test each line alone with a quote put in front.
	var whole strings.Builder
	whole.WriteString(raw)
	for complete := false; !complete; {
		more, err := c.lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return c.lines.Errorf(c.line, "a quote opens here and is never closed%w",
				c.escapeHint(raw, "close it, and double each quote inside a quoted field"))
		case err != nil:
			return err
		case whole.Len()+len(more) > record.MaxRecordBytes:
			return c.lines.TooLong(c.line)
		}
		whole.WriteString(more)
		complete, err = c.split(`"` + more)
		if err != nil {
			return c.lines.Wrap(c.line, err)
		}
	}
	_, err = c.split(whole.String())
	return c.lines.Wrap(c.line, err)
}

// split cuts raw into c.fields. It reports false if raw ends inside a quoted field.
func (c *scanner) split(raw string) (complete bool, err error) {
	c.raw, c.fields = textio.TrimLineEnd(raw), c.fields[:0]
	for rest, more := c.raw, true; more; {
		var f field
		f.quoted = rest != "" && rest[0] == '"'
		if f.quoted {
			f.text, rest, complete = c.cutQuoted(rest)
			if !complete {
				return false, nil
			}
			rest, more, err = c.afterQuote(rest)
			if err != nil {
				return false, err
			}
		} else {
			f.text, rest, more = strings.Cut(rest, c.delimiter)
		}
		c.fields = append(c.fields, f)
		if len(c.fields) > record.MaxColumns {
			return false, record.ErrTooWide
		}
		if c.padded {
			rest = strings.TrimPrefix(rest, " ")
		}
	}
	return true, nil
}

func (c *scanner) cutQuoted(text string) (content, rest string, closed bool) {
	if c.escapes && strings.IndexByte(text, '\\') >= 0 {
		return cutEscaped(text)
	}
	doubled := false
	for end := 1; ; end += 2 {
		i := strings.IndexByte(text[end:], '"')
		if i < 0 {
			return "", "", false
		}
		end += i
		if end+1 < len(text) && text[end+1] == '"' {
			doubled = true
			continue
		}
		content = text[1:end]
		if doubled {
			content = strings.ReplaceAll(content, `""`, `"`)
		}
		return content, text[end+1:], true
	}
}

// cutEscaped reads \" and \\ as Spark writes them. Any other backslash is text.
func cutEscaped(text string) (content, rest string, closed bool) {
	var plain []byte
	for i := 1; i < len(text); i++ {
		if pair := text[i:min(i+2, len(text))]; pair == `\"` || pair == `\\` || pair == `""` {
			i++
		} else if text[i] == '"' {
			return string(plain), text[i+1:], true
		}
		plain = append(plain, text[i])
	}
	return "", "", false
}

// escapeHint gives an error that is only a hint: source.escape if the text seems to need it, or else the usual one.
func (c *scanner) escapeHint(text, usual string) error {
	if !c.escapes && strings.Contains(text, `\"`) {
		return record.ErrEscape
	}
	return diag.Data.Errorf("").WithHint("%s", usual)
}

func (c *scanner) afterQuote(text string) (rest string, more bool, err error) {
	if !strings.HasPrefix(text, c.delimiter) {
		text = strings.TrimLeft(text, " ")
	}
	rest, more = strings.CutPrefix(text, c.delimiter)
	if !more && rest != "" {
		err = diag.Data.Errorf("a quoted field is followed by %s instead of %q%w", diag.Quote(rest), c.delimiter,
			c.escapeHint(c.raw, "double each quote inside a quoted field, or set source.delimiter"))
	}
	return rest, more, err
}

// countNonBlank counts the fields that hold more than spaces.
func countNonBlank(fields []field) (n int) {
	for _, f := range fields {
		if strings.TrimSpace(f.text) != "" {
			n++
		}
	}
	return n
}

// blank reports whether the record is an empty line or a row of empty cells.
func (c *scanner) blank() bool {
	if len(c.fields) == 1 && c.fields[0].quoted {
		return false
	}
	const dosEndOfFile = "\x1a"
	return strings.TrimSpace(c.fields[0].text) == "" && countNonBlank(c.fields) == 0 || c.raw == dosEndOfFile
}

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
