package record

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// IsSecret reports whether the named column is one of Secrets.
func (c *Config) IsSecret(name string) bool {
	return slices.ContainsFunc(c.Secrets, func(secret string) bool { return strings.EqualFold(secret, name) })
}

// Hide returns err without the values that it quotes, if the flow has secrets. Nil stays nil.
func (c *Config) Hide(err error) error {
	if err == nil || len(c.Secrets) == 0 {
		return err
	}
	return c.Hidden(diag.From(err))
}

// Hidden is Hide for a bad row's problem, or a warning.
func (c *Config) Hidden(e *diag.Error) *diag.Error {
	if e == nil || len(c.Secrets) == 0 {
		return e
	}
	shown := *e
	shown.Message, shown.Hint, shown.Values = c.withoutQuotes(e.Message), c.withoutQuotes(e.Hint), slices.Clone(e.Values)
	return shown.WithoutValues()
}

// Reason is a bad row's problem as it is stored: on one line, and without its place.
func (c *Config) Reason(problem *diag.Error) string {
	shown := c.Hidden(problem)
	if shown.Hint == "" {
		return shown.Message
	}
	return shown.Message + "; " + shown.Hint
}

// Problem makes an error of a decoder's text.
func Problem(text string) *diag.Error {
	if text == "" {
		return nil
	}
	message, hint, _ := strings.Cut(text, "\nhint: ")
	return diag.Data.Errorf("%s", message).WithHint("%s", hint)
}

var (
	quotedText = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(?:\.\.\.)?`)
	bareNumber = regexp.MustCompile(`([ (])-?\d[\w.:+-]*`)
)

func (c *Config) withoutQuotes(message string) string {
	aboutSecret := false
	message = quotedText.ReplaceAllStringFunc(message, func(match string) string {
		text, _ := strconv.Unquote(strings.TrimSuffix(match, "..."))
		aboutSecret = aboutSecret || c.IsSecret(text)
		isMark := len(text) == 1 && strings.Contains(",;.|\t '\"", text)
		isColumn := slices.ContainsFunc(c.Columns, func(column Column) bool { return column.Name == text })
		if isMark || isColumn || c.IsSecret(text) {
			return match
		}
		return "(hidden)"
	})
	if place, rest, found := strings.Cut(message, `"`); aboutSecret && found {
		return place + `"` + bareNumber.ReplaceAllString(rest, "$1(hidden)")
	}
	return message
}
