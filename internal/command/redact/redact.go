// Package redact takes the input's text out of the messages and bad rows of a flow with secrets.
package redact

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// Redactor hides the values of all columns, since a malformed row can put a secret in any.
// For a flow without secrets it changes nothing.
type Redactor struct {
	secrets []string
	public  []string // the names that a message may quote
}

// New takes a nil flow while the columns are not known.
func New(s *spec.Spec, f *flow.Flow) Redactor {
	r := Redactor{secrets: s.Secrets()}
	if f != nil {
		r.secrets = append(r.secrets, f.Secrets()...)
	}
	if len(r.secrets) == 0 {
		return r
	}
	source := s.Settings.Source
	r.public = append([]string{source.OnlyTable, source.Sheet, source.Rows}, r.secrets...)
	if source.Kafka != nil {
		r.public = append(r.public, source.Kafka.Topic)
	}
	for _, mapping := range source.Mappings {
		r.public = append(r.public, mapping.From...)
	}
	for i := 0; f != nil && i < len(f.Columns); i++ {
		r.public = append(r.public, f.Columns[i].Name)
	}
	return r
}

const hidden = "(hidden)"

var (
	// Readers quote the input with value.Quote, but for the number that they make of a value.
	quotedText = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(?:\.\.\.)?`)
	bareNumber = regexp.MustCompile(`([ (])-?\d[\w.:+-]*`)
	overflow   = regexp.MustCompile(`(?i)overflow|out of range`)
)

func (r Redactor) text(message string) string {
	if len(r.secrets) == 0 {
		return message
	}
	aboutSecret := false
	message = quotedText.ReplaceAllStringFunc(message, func(match string) string {
		text, _ := strconv.Unquote(strings.TrimSuffix(match, "..."))
		is := func(name string) bool { return strings.EqualFold(name, text) }
		aboutSecret = aboutSecret || slices.ContainsFunc(r.secrets, is)
		isMark := len(text) == 1 && strings.Contains(",;.|\t '\"", text)
		if isMark || text != "" && slices.ContainsFunc(r.public, is) {
			return match
		}
		return hidden
	})
	if place, rest, found := strings.Cut(message, `"`); aboutSecret && found {
		return place + `"` + bareNumber.ReplaceAllString(rest, "$1"+hidden)
	}
	return message
}

// redacted is an error with another message.
type redacted struct {
	message string
	cause   error
}

func (e redacted) Error() string { return e.message }
func (e redacted) Unwrap() error { return e.cause }

// ReadError redacts what stopped a reader.
// The name of an unknown column is hidden too, since an export may be keyed by the secret.
func (r Redactor) ReadError(err error) error {
	_, tables := errors.AsType[*format.SeveralTablesError](err)
	if err == nil || len(r.secrets) == 0 || tables {
		return err
	}
	return redacted{r.text(err.Error()), err}
}

// EngineError redacts an overflow, whose message has the operands on some engines.
func (r Redactor) EngineError(err error) error {
	if len(r.secrets) == 0 || !overflow.MatchString(err.Error()) {
		return err
	}
	return redacted{bareNumber.ReplaceAllString(err.Error(), "$1"+hidden), err}
}

// Config redacts a reader's warnings.
func (r Redactor) Config(config format.Config) format.Config {
	if warn := config.Warn; len(r.secrets) > 0 && warn != nil {
		config.Warn = func(message string) { warn(r.text(message)) }
	}
	if once := config.WarnOnce; len(r.secrets) > 0 && once != nil {
		config.WarnOnce = func(topic, message string) { once(topic, r.text(message)) }
	}
	return config
}

// Row redacts a row of the input table. The plan describes it by its key, unless it could not be cut into columns.
func (r Redactor) Row(input *program.Row, malformed bool) {
	if len(r.secrets) == 0 {
		return
	}
	input.Record = (value.Value{})
	if malformed {
		input.Record, input.Unsure = value.Of(program.Withheld), value.Of("true")
		clear(input.Values)
	}
	for _, name := range r.secrets {
		if start := fmt.Sprintf("column %q: ", name); strings.HasPrefix(input.Problem.Text, start) {
			input.Problem.Text = start + "the secret value cannot be read; correct it, or give the column a type that holds it"
		}
	}
	input.Problem.Text = r.text(input.Problem.Text)
}
