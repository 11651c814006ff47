package rig

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/internal/command/inspect"
)

// Lines splits a text into its lines that are not empty.
func Lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

var commentLine = regexp.MustCompile(`(?m)^--.*\n`)

// WithoutComments takes the lines of comment out of a script.
func WithoutComments(script string) string { return commentLine.ReplaceAllString(script, "") }

// ParseRow reads a row as show and the sinks print it in JSON. It returns nil for null.
func ParseRow(t T, object []byte) model.Row {
	t.Helper()
	var cells map[string]json.RawMessage
	Must(t, json.Unmarshal(object, &cells))
	if cells == nil {
		return nil
	}
	row := model.Row{}
	for column, cell := range cells {
		if string(cell) != "null" {
			row[column] = strings.Trim(string(cell), `"`)
		}
	}
	return row
}

// ParseRows reads a row from each line.
func ParseRows(t T, text string) (rows []model.Row) {
	t.Helper()
	for _, line := range Lines(text) {
		rows = append(rows, ParseRow(t, []byte(line)))
	}
	return rows
}

// CSVRows returns the lines of show --format csv that follow the header.
func (f *Flow) CSVRows(args ...string) []string {
	f.t.Helper()
	return Lines(f.Do("show", append(args, "--format", "csv")...))[1:]
}

// Rows returns the rows that show prints: those of the target, or of the aggregate that is named.
func (f *Flow) Rows(args ...string) []model.Row {
	f.t.Helper()
	return ParseRows(f.t, f.Do("show", append(args, "--format", "jsonl")...))
}

// Status is what status --json prints.
type Status struct {
	Batches, Events int64
	LogRows         int64 `json:"log_rows"`
	Quarantined     int64
	Position        string
	SpecChanges     []string `json:"spec_changes"`
	Aggregates      []struct{ Waiting int64 }
	Sinks           []struct {
		Name, Failure string
		LagBatches    int64 `json:"lag_batches"`
	}
}

// Status runs the status command.
func (f *Flow) Status() (status Status) {
	f.t.Helper()
	Must(f.t, json.Unmarshal([]byte(f.Do("status", "--json")), &status))
	return status
}

// Log returns the lines of log --json.
func (f *Flow) Log() []inspect.Logged {
	f.t.Helper()
	return ParseLog(f.t, f.Do("log", "--json"))
}

// ParseLog reads them.
func ParseLog(t T, text string) (batches []inspect.Logged) {
	t.Helper()
	for line := range strings.Lines(text) {
		batches = append(batches, inspect.Logged{})
		Must(t, json.Unmarshal([]byte(line), &batches[len(batches)-1]))
	}
	return batches
}
