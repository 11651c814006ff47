package scenario

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// The actions that change nothing, and draw only a number.
var (
	comparison = &actionKind{play: (*world).diff}
	glance     = &actionKind{play: (*world).glance}
)

// diff must list as many keys of each kind as the model has.
func (w *world) diff(a action) {
	if !w.started || w.has(scd1) || w.extra != extraAbsent {
		return
	}
	rowsAt := func(at int64) map[string]model.Row {
		rows := map[string]model.Row{}
		for _, v := range w.mustHistory() {
			if v.Start <= at && (v.Current || at < v.End) {
				rows[v.Key] = model.Row{}
				for _, column := range w.trackedColumns() {
					text, present := v.Values[column]
					rows[v.Key][column] = choose(present, "="+text, "")
				}
			}
		}
		return rows
	}
	from, to := int64(1+a.number%7), int64(1+a.number/7%20)
	before, after, counts := rowsAt(from), rowsAt(to), map[string]int{`"added"`: 0, `"removed"`: 0, `"changed"`: 0}
	for key, row := range before {
		if later, stays := after[key]; !stays || later.String() != row.String() {
			counts[choose(stays, `"changed"`, `"removed"`)]++
		}
		delete(after, key)
	}
	counts[`"added"`] = len(after)
	args := []string{"--format", "jsonl", "--from", w.intervalText(from), "--to", w.intervalText(to)}
	w.add(script.Step{Command: "diff", Args: args, Prints: counts})
}

var glances = []script.Step{
	{Command: "status"},
	{Command: "log"},
	{Command: "plan", Args: []string{"--verbose"}},
	{Command: "export dbt"},
	{Command: "migrate"},
	{Command: "reset"},
	{Command: "forget", Args: []string{"--key="}},
	{Command: "help run"},
	{Command: "completion bash"},
	{Command: "init", Subject: "sample.csv", Inbox: []script.File{{Name: "sample.csv", Text: "id,seq\n1,1\n1,2\n"}}},
}

// glance is a command that must succeed, and leave the tables as they are.
func (w *world) glance(a action) {
	step := glances[a.number%len(glances)]
	if step.Args = slices.Clone(step.Args); step.Has("--key=") {
		step.Args[0] += w.key(a.number % 2)
	}
	if strings.HasPrefix(step.Command, "help") || strings.HasPrefix(step.Command, "completion") {
		w.steps = append(w.steps, step) // it takes no spec
	} else if w.started {
		w.record(step)
	}
}
