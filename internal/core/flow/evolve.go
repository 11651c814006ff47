package flow

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Need says what it takes to apply a change to a live flow, from least to most.
type Need int

// The needs.
const (
	Safe       Need = iota // run makes the change itself
	Migration              // migrate makes it
	Impossible             // the stored events cannot give the new history
)

func (n Need) String() string { return [...]string{"safe", "migration", "impossible"}[n] }

// Change is one difference between a stored meaning and a spec's.
type Change struct {
	Key      string // of the spec
	Old, New string // for people; "(none)" for an absent value
	Note     string // what follows from it, or why it cannot be made and what can
	Needs    Need
	Rename   string // OLD=NEW, if the change may be a rename that the command was not told of
}

const (
	none          = "(none)"
	newTargetHint = "; undo the change, or give the flow a new target and load its events again"
)

// comparison collects the changes between two meanings, once renames have been applied to the old one.
type comparison struct {
	old, next Meaning
	changes   []Change
	renames   map[string]string // those that are valid, by the stored name
}

// Evolve compares a stored meaning, whose expressions are compiled, with the next one.
// renames maps stored names of columns to new ones.
//
// It returns the changes, and the meaning to store once they are made. That is next, except
// that it keeps the stored order and case of names, the retired columns, and the fields that
// commands set. If any change is Impossible, the returned meaning must not be used.
func Evolve(stored, next Meaning, renames map[string]string, nextBatch int64) (Meaning, []Change) {
	e := &comparison{renames: map[string]string{}}
	e.checkRenames(&stored, &next, renames)
	renamed := maps.Clone(e.renames)
	maps.DeleteFunc(renamed, func(_, to string) bool { _, merges := stored.Column(to); return merges })
	e.old = stored.withNames(func(name string) string { return cmp.Or(renamed[name], name) })
	e.next = next.withNames(e.old.Spelled)
	merged := e.next
	if stored.IsJoined() || next.IsJoined() {
		merged.Target, merged.Columns = e.mergeTarget(), e.compareJoin(nextBatch)
	} else {
		e.compareEvents(&merged, nextBatch)
	}
	merged.Output = e.mergeOutput(merged.Columns)
	merged.Aggregates = e.mergeAggregates()
	merged.Forgets, merged.Horizon, merged.KeepsIDs = e.old.Forgets, e.old.Horizon, e.old.KeepsIDs
	merged.OrderRecipe, merged.PartialUpdates = e.old.OrderRecipe, e.old.PartialUpdates
	merged.AbsentUnchanged = e.old.AbsentUnchanged || e.next.AbsentUnchanged
	merged.VersionZone = e.old.VersionZone // in another, each file would be a new snapshot
	merged.View = keepCase(e.old.View, e.next.View)
	e.compare(Safe, "output", setting("view", e.old.View), setting("view", merged.View), "")
	merged.KeepsTruncates = e.old.Truncating() && !e.next.Truncating()
	merged.OnlyCaptured = e.old.OnlyCaptured && e.next.OnlyCaptured
	e.compareSwitch(Safe, "source.capture", e.old.OnlyCaptured, merged.OnlyCaptured, "true", none, "")
	e.convertHorizon(&merged)
	merged.ViewAdded = e.addedToView(&merged, len(renamed) > 0)
	merged.Renames = slices.Clone(stored.Renames)
	for _, from := range slices.Sorted(maps.Keys(e.renames)) {
		merged.Renames = append(merged.Renames, Rename{nextBatch, from, e.renames[from]})
	}
	e.compareLogged(e.old.Logged, e.next.Logged, "the target's changes")
	return merged, e.changes
}

// compareEvents compares how two meanings read and order events, and gives merged its target and columns.
func (e *comparison) compareEvents(merged *Meaning, nextBatch int64) {
	e.compareIdentity()
	e.compareOrder()
	e.compareFilters()
	e.compareDerive()
	*merged = e.next
	merged.Target = e.mergeTarget()
	merged.Columns = e.mergeColumns(nextBatch)
	e.compareFills(merged)
	e.compareSecrets(merged)
	e.keepInheriting(merged)
}

func (e *comparison) addChange(needs Need, key, old, next, note string) {
	change := Change{Key: key, Old: cmp.Or(old, none), New: cmp.Or(next, none), Note: note, Needs: needs}
	e.changes = append(e.changes, change)
}

// compare notes a change if the values differ, and reports whether they do.
func (e *comparison) compare(needs Need, key, old, next, note string) bool {
	if old != next {
		e.addChange(needs, key, old, next, note)
	}
	return old != next
}

func (e *comparison) compareLists(needs Need, key string, old, next []string, note string) {
	if !slices.Equal(old, next) {
		e.addChange(needs, key, list(old), list(next), note)
	}
}

// compareSwitch compares a key that has two values.
func (e *comparison) compareSwitch(needs Need, key string, old, next bool, on, off, note string) bool {
	return e.compare(needs, key, pick(old, on, off), pick(next, on, off), note)
}

func (e *comparison) compareLogged(old, next bool, changes string) {
	e.compareSwitch(Safe, "sinks", old, next, "some", none, changes+" are logged while a sink receives them")
}

func list(names []string) string { return "[" + strings.Join(names, ", ") + "]" }

func pick(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// keepCase returns the stored name if the next differs from it only in case.
func keepCase(stored, next string) string {
	return pick(strings.EqualFold(stored, next), stored, next)
}

func (e *comparison) mergeTarget() TableName {
	old, next := e.old.Target, e.next.Target
	next.Schema, next.Name = keepCase(old.Schema, next.Schema), keepCase(old.Name, next.Name)
	if old.Name != next.Name {
		e.addChange(Impossible, "target", old.String(), next.String(), "another target is another flow"+newTargetHint)
	} else {
		e.compare(Safe, "target", old.String(), next.String(), "the same table, reached by another name")
	}
	return next
}

func (e *comparison) compareIdentity() {
	e.compareLists(Impossible, "keys", e.old.Keys, e.next.Keys,
		"the history is kept by these keys, in this order"+newTargetHint)
	reason := pick(e.old.SCD == 1, "scd 1 kept no history to show",
		"scd 1 would discard the history; `show --current` gives the current rows")
	e.compare(Impossible, "scd", strconv.Itoa(e.old.SCD), strconv.Itoa(e.next.SCD), reason+newTargetHint)
}

func (m *Meaning) describeOrder() string {
	if m.LogOrdered() {
		return "the feed's log position"
	}
	var labels []string
	for _, field := range m.Sequence {
		labels = append(labels, field.Label())
	}
	return list(labels)
}

func (e *comparison) compareOrder() {
	old, next := &e.old, &e.next
	if e.compareSwitch(Impossible, "source.snapshots", old.Snapshots(), next.Snapshots(), "true", "false",
		"snapshots and a change feed have no order in common"+newTargetHint) {
		return
	}
	e.compareSnapshots()
	e.compare(Impossible, "valid_time", old.ValidTime, next.ValidTime,
		"stored events carry the times that they were given"+newTargetHint)
	if !slices.EqualFunc(old.Sequence, next.Sequence, func(a, b Expression) bool { return a.Text == b.Text }) {
		e.addChange(Impossible, "sequence_by", old.describeOrder(), next.describeOrder(),
			"stored events cannot be placed in another order"+newTargetHint)
		return
	}
	e.compareSwitch(Migration, "source.format", old.Envelope, next.Envelope,
		"a change-capture format", "a plain format", fromNowOn)
	if old.Version != next.Version {
		needs, note := e.typeChange(old.Version, next.Version, false, true)
		e.addChange(needs, "source.version_type", old.Version.String(), next.Version.String(), note)
	}
	for i, field := range old.Sequence {
		if from, to := field.Expr.Type, next.Sequence[i].Expr.Type; from != to && field.Expr.Op != ir.OpColumn {
			needs, note := e.typeChange(from, to, false, true)
			e.addChange(needs, "sequence_by", field.Text+" as "+from.String(), field.Text+" as "+to.String(), note)
		}
	}
}

func (e *comparison) compareSnapshots() {
	old, next := &e.old, &e.next
	e.compareLists(Impossible, "source.scope", old.Scope, next.Scope,
		"stored snapshots are known by their scope"+newTargetHint)
	e.compareSwitch(Impossible, "source.absent_keys", old.KeepsAbsent, next.KeepsAbsent, "keep", "delete",
		"the stored events say what each snapshot lacked in one way only"+newTargetHint)
	needs, note := Migration, fromNowOn
	if old.SCD == 1 && !old.SeveralSnapshots() && next.SeveralSnapshots() {
		needs, note = Impossible, "scd 1 has not kept what earlier snapshots said"+newTargetHint
	}
	e.compare(needs, "source.version_from", old.VersionFrom, next.VersionFrom, note)
}

const (
	fromNowOn  = "applies to events from now on; stored events stay as they were read"
	recomputed = "past history is recomputed from the stored events"
)

func (e *comparison) compareFilters() {
	old, next := &e.old, &e.next
	e.compare(Migration, "delete_when", old.DeleteWhen.Text, next.DeleteWhen.Text, fromNowOn)
	e.compare(Migration, "truncate_when", old.TruncateWhen.Text, next.TruncateWhen.Text, fromNowOn)
	e.compare(Migration, "skip_when", old.SkipWhen.Text, next.SkipWhen.Text, fromNowOn)
	const judgedAgain = "applies to events from now on, and to the stored ones if it reads only stored columns"
	inherits := slices.ContainsFunc(next.Columns, next.CanInherit)
	e.compare(Migration, "where", old.Where.Text, next.Where.Text, pick(inherits, judgedAgain, fromNowOn))
	e.compareSwitch(Migration, "on_tie", old.LastWins, next.LastWins, "last", "error", fromNowOn)
	e.compare(Migration, "on_delete_tie", old.DeleteTie, next.DeleteTie, fromNowOn)
	e.compare(Migration, "source.unavailable", old.Unavailable, next.Unavailable, fromNowOn)
	if next.AbsentUnchanged && !old.AbsentUnchanged {
		e.addChange(Migration, "source.absent_fields", "as_null", "unchanged", fromNowOn)
	}
}

func (e *comparison) mergeOutput(columns []Column) Output {
	old, next := e.old.Output, e.next.Output
	name := func(key, old, next string) string {
		next = keepCase(old, next)
		needs, note := Migration, "the target's columns change"
		if slices.ContainsFunc(columns, func(c Column) bool { return c.Stored && strings.EqualFold(c.Name, next) }) {
			needs, note = Impossible, "the target keeps a retired column of that name; choose another"
		}
		if needs == Impossible || old != next {
			e.addChange(needs, "output", setting(key, old), setting(key, next), note)
		}
		return next
	}
	next.ChangedAt = name("changed_at", old.ChangedAt, next.ChangedAt)
	if e.old.SCD != 2 || e.next.SCD != 2 {
		return next
	}
	next.Start, next.End = name("start", old.Start, next.Start), name("end", old.End, next.End)
	next.Current = name("current", old.Current, next.Current)
	next.SurrogateKey = name("surrogate_key", old.SurrogateKey, next.SurrogateKey)
	if old.Deleted == "" && next.Deleted != "" && len(e.old.Horizon) > 0 {
		e.addChange(Impossible, "output", "", setting("deleted", next.Deleted),
			"the deletes from before the last compaction are gone; adopt the target under another name")
	} else {
		next.Deleted = name("deleted", old.Deleted, next.Deleted)
	}
	oldEnd := old.OpenEnd
	if widened, err := value.Parse(oldEnd, e.next.IntervalType()); err == nil && oldEnd != "" {
		oldEnd = widened.Text
	}
	if oldEnd != next.OpenEnd {
		e.addChange(Migration, "output", setting("open_end", old.OpenEnd), setting("open_end", next.OpenEnd),
			"the end of every current row is rewritten")
	}
	return next
}

func setting(key, text string) string { return pick(text == "", "", key+": "+text) }

// addedToView lists the columns that a view has after its others. Any change but a new column makes the view anew.
func (e *comparison) addedToView(merged *Meaning, renames bool) []string {
	if renames || merged.View == "" || merged.View != e.old.View || merged.Output != e.old.Output {
		return nil
	}
	added := slices.Clone(e.old.ViewAdded)
	for i, now := range merged.Columns {
		wasStored := i < len(e.old.Columns) && e.old.Columns[i].Stored
		if wasStored && (!now.Stored || now.Type != e.old.Columns[i].Type) {
			return nil
		} else if now.Stored && !wasStored {
			added = append(added, now.Name)
		}
	}
	return added
}
