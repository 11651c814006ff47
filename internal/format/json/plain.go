package json

import (
	"strings"

	"github.com/scd2c/scd2c/internal/format/record"
)

// Plain JSON has no white space, escapes, arrays or exponents, and is not deep. Programs write little else, and these
// functions read it in a third of the library's time. Each takes valid UTF-8, and returns the length of what it starts
// with, or 0 if that is not plain. What is wrong with a text is for the library to say.

const deepestPlain = 8

// plainObject adds the members to cells, unless that is nil.
func plainObject(text string, depth int, cells *[]record.Cell) int {
	if strings.HasPrefix(text, "{}") {
		return 2
	}
	for rest := text[1:]; depth < deepestPlain; {
		n := plainString(rest)
		if n == 0 || n+1 >= len(rest) || rest[n] != ':' {
			return 0
		}
		name := rest[1 : n-1]
		rest = rest[n+1:]
		form, value, n := plainValue(rest, depth)
		if n == 0 || n == len(rest) || cells != nil && len(*cells) == record.MaxColumns {
			return 0
		}
		if cells != nil {
			*cells = append(*cells, record.Cell{Name: name, Text: value, Form: form})
		}
		if rest[n] == '}' {
			return len(text) - len(rest) + n + 1
		} else if rest[n] != ',' {
			return 0
		}
		rest = rest[n+1:]
	}
	return 0
}

func plainValue(text string, depth int) (form record.Form, value string, n int) {
	if n = plainString(text); n > 0 {
		return record.String, text[1 : n-1], n
	}
	switch {
	case text[0] == '{':
		form, n = record.Nested, plainObject(text, depth+1, nil)
	case strings.HasPrefix(text, "null"):
		return record.Null, "", len("null")
	case strings.HasPrefix(text, "true"):
		form, n = record.Boolean, len("true")
	case strings.HasPrefix(text, "false"):
		form, n = record.Boolean, len("false")
	default:
		form, n = record.Number, plainNumber(text)
	}
	return form, text[:n], n
}

func plainString(text string) int {
	if text == "" || text[0] != '"' {
		return 0
	}
	for i := 1; i < len(text) && text[i] >= ' ' && text[i] != '\\'; i++ {
		if text[i] == '"' {
			return i + 1
		}
	}
	return 0
}

func plainNumber(text string) int {
	unsigned := strings.TrimPrefix(text, "-")
	n := digits(unsigned)
	if n == 0 || n > 1 && unsigned[0] == '0' {
		return 0
	}
	if fraction, has := strings.CutPrefix(unsigned[n:], "."); has && digits(fraction) > 0 {
		n += 1 + digits(fraction)
	}
	return len(text) - len(unsigned) + n
}

func digits(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}
