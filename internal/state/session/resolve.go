package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec"
)

// Found is what an input or a command adds to a spec.
type Found struct {
	Columns []value.Column
	Keys    []string
	Version value.Type
	Renames map[string]string
}

// Resolve completes the spec, and compares it with the stored flow if there is one.
func (c Config) Resolve(state State, found Found) (*flow.Flow, []flow.Change, error) {
	known, stored := spec.Known{Keys: found.Keys, Version: found.Version, Upstream: state.Upstream}, state.Meaning
	var optional []string
	if state.HasBatches() {
		known.Keys = slices.Clone(stored.Keys)
		for _, column := range stored.InputColumns() {
			joins := false // it becomes one with the column of its new name
			for from, to := range found.Renames {
				if strings.EqualFold(from, column.Name) {
					_, joins = stored.Column(to)
					if i := slices.Index(known.Keys, column.Name); i >= 0 {
						known.Keys[i] = to
					}
					column.Name = to
				}
			}
			if joins {
				continue
			}
			if column.Found {
				optional = append(optional, column.Name)
			}
			if column.Found || !c.Spec.HasColumns() {
				known.Columns = append(known.Columns, column.Column)
			}
		}
		if !stored.Version.WidensTo(known.Version) || !known.Version.IsMoment() {
			known.Version = stored.Version
		}
		for _, column := range found.Columns {
			optional = append(optional, column.Name)
		}
	}
	known.Columns = append(known.Columns, found.Columns...)
	next, err := c.Spec.Resolve(known)
	if mistakes, is := errors.AsType[diag.List](err); is && len(found.Columns) > 0 && len(c.Spec.Secrets()) > 0 {
		for i := range mistakes { // a hint lists the input's names, and an export may be keyed by the secret
			mistakes[i] = mistakes[i].WithoutValues().
				WithHint("check the spec against the input, whose names are not shown since the flow has secrets")
		}
	}
	if err == nil {
		next.HasReaders, next.Home = len(state.Readers) > 0, *cmp.Or(state.Home, &next.Home)
	}
	if err == nil && state.KeepsForgotten() {
		next.Forgets, err = true, c.checkForgottenKeys(stored, &next.Meaning)
	}
	if err == nil && !state.HasBatches() {
		c.setVersionZone(next)
	}
	if err != nil || !state.HasBatches() {
		return next, nil, err
	}
	for i, column := range next.Columns {
		next.Columns[i].Found = column.Found || !c.Spec.HasColumns() && slices.Contains(optional, column.Name)
	}
	if next.Unavailable == "" { // stored events may still inherit because of it
		next.Unavailable = stored.Unavailable
	}
	merged, changes := flow.Evolve(*stored, next.Meaning, found.Renames, state.LastBatch+1)
	return &flow.Flow{Meaning: merged, Settings: next.Settings}, changes, nil
}

// setVersionZone has a new flow read its files' versions on the same clocks as its rows' times.
func (c Config) setVersionZone(f *flow.Flow) {
	isNamed := f.Version.IsMoment() && f.VersionFrom == "" && f.Source.Table.Name == ""
	if !isNamed || f.Source.Zone() == time.UTC || f.IntervalType().Kind != value.TimestampTZ {
		return
	}
	if c.Spec.VersionType().Kind == 0 { // a local midnight is no date in UTC
		f.Version = value.Timestamp.Type()
	}
	if f.Version.Kind != value.Date {
		f.VersionZone = f.Source.TimeZone
	}
}

// checkForgottenKeys refuses keys by which the forgotten ones would not be known again,
// since those are hashes of their text.
func (c Config) checkForgottenKeys(was, next *flow.Meaning) error {
	if KnowsForgottenKeys(was, next) {
		return nil
	}
	return diag.Spec.Errorf("the flow %s forgot keys of (%s) before its reset, and would not know them again as (%s)",
		c.Spec.Target, describeKeys(was), describeKeys(next)).
		WithHint("change the keys back; or scd2c reset %s --all drops that record, and scd2c forget erases them again "+
			"after the load", c.Spec.Settings.SpecPath)
}

// KnowsForgottenKeys reports whether the keys of two meanings have the same digests.
func KnowsForgottenKeys(was, next *flow.Meaning) bool {
	return slices.EqualFunc(was.Keys, next.Keys, strings.EqualFold) && flow.KeysHashAlike(was, next)
}

func describeKeys(m *flow.Meaning) string {
	var keys []string
	for _, key := range m.KeyColumns() {
		keys = append(keys, key.Name+": "+key.Type.String())
	}
	return strings.Join(keys, ", ")
}

// RefuseChanges fails if any change needs more than the most that the command may do.
func (c Config) RefuseChanges(changes []flow.Change, most flow.Need) error {
	var lines, renames []string
	worst := most
	for _, change := range changes {
		if change.Needs > most {
			lines, worst = append(lines, "  "+Describe(change)), max(worst, change.Needs)
			if change.Rename != "" {
				renames = append(renames, "--rename "+render.ShellWord(change.Rename))
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	path := c.Spec.Settings.SpecPath
	hint := fmt.Sprintf("scd2c migrate %s shows what this would do, and with --yes does it", path)
	if worst == flow.Impossible && c.Spec.IsJoined() {
		hint = "change the spec back, or let scd2c reset " + path + " drop the flow"
	} else if worst == flow.Impossible {
		hint = "change the spec back, or give it another target, replay the feed and repeat any forget"
	} else if renames != nil {
		hint = fmt.Sprintf("if that is a rename, scd2c migrate %s %s --yes keeps the column's history; "+
			"if not, leave out --rename",
			path, strings.Join(renames, " "))
	}
	return diag.Spec.Errorf("%s changes the meaning of the flow %s:\n%s",
		path, c.Spec.Target, strings.Join(lines, "\n")).
		WithHint("%s", hint)
}

// Describe words a change for the user.
func Describe(c flow.Change) string {
	text := fmt.Sprintf("%s: was %s, now %s", c.Key, c.Old, c.New)
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}
