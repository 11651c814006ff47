package value

import (
	"encoding/base64"

	"github.com/go-json-experiment/json/jsontext"
)

// Display returns the canonical text, a blob as base64, and NULL as the empty string.
func Display(v Value, t Type) string {
	if t.Kind == Blob {
		return base64.StdEncoding.EncodeToString([]byte(v.Text))
	}
	return v.Text
}

// AppendJSON appends v as JSON: numbers exact and bare, json as it is, a blob as base64.
func AppendJSON(dst []byte, v Value, t Type) []byte {
	switch {
	case !v.Valid:
		return append(dst, "null"...)
	case t.IsNumber() || t.Kind == Boolean || t.Kind == JSON:
		return append(dst, v.Text...)
	}
	return AppendString(dst, Display(v, t))
}

// AppendObject appends a JSON object with a member for each column, in order.
func AppendObject(dst []byte, columns []Column, values []Value) []byte {
	dst = append(dst, '{')
	for i, c := range columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendString(dst, c.Name), ':')
		dst = AppendJSON(dst, values[i], c.Type)
	}
	return append(dst, '}')
}

// AppendString appends text as a JSON string.
func AppendString(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // fails only for invalid UTF-8, which it writes as U+FFFD
	return dst
}
