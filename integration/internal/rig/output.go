package rig

import (
	"encoding/json"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/internal/command/inspect"
)

// Lines splits a text into its lines that are not empty.
func Lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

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

// Rows returns the rows that show prints: those of the target, or of the aggregate that is named.
func (f *Flow) Rows(args ...string) (rows []model.Row) {
	f.t.Helper()
	for _, line := range f.Show(args...) {
		rows = append(rows, ParseRow(f.t, []byte(line)))
	}
	return rows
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
func (f *Flow) Log() (batches []inspect.Logged) {
	f.t.Helper()
	for line := range strings.Lines(f.Do("log", "--json")) {
		batches = append(batches, inspect.Logged{})
		Must(f.t, json.Unmarshal([]byte(line), &batches[len(batches)-1]))
	}
	return batches
}
