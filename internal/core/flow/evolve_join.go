package flow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	joinedAgain = "the rows are joined again"
	resetHint   = "; it keeps nothing of its own, so scd2c reset and then run make it anew"
)

// compareJoin is all the comparing of a flow that is joined, or was. It returns the columns to store.
// A change that only follows from the inputs' types is safe, since the migration upstream has asked for it.
func (e *comparison) compareJoin(nextBatch int64) []Column {
	old, next := e.old.Join, e.next.Join
	if e.compareSwitch(Impossible, "from", old != nil, next != nil, "a joined flow", "a flow of events",
		"neither can become the other"+newTargetHint) {
		return e.next.Columns
	}
	e.compareLists(Impossible, "keys", e.old.Keys, e.next.Keys, "those are the keys of from"+resetHint)
	e.compare(Impossible, "scd", strconv.Itoa(e.old.SCD), strconv.Itoa(e.next.SCD), "that is from's"+resetHint)
	e.compareIdentifying("the time", old.Time, next.Time)
	e.compare(Migration, "from", old.Inputs[0].String(), next.Inputs[0].String(), joinedAgain)
	e.compare(Migration, "join", describeJoins(old), describeJoins(next), joinedAgain)
	e.compare(Migration, "where", old.Where.Text, next.Where.Text, joinedAgain)
	e.compareEntries("select", old.Select, next.Select)
	e.compareEntries("first", old.First, next.First)
	e.compareEntries("latest", old.Latest, next.Latest)
	e.compareEntries("previous", old.Previous, next.Previous)

	merged := slices.Clone(e.old.Columns)
	for i, was := range merged {
		now, listed := e.next.Column(was.Name)
		switch now.Since = was.Since; {
		case !listed:
			now = Column{Column: was.Column, Retired: true}
		case !was.Stored:
			now.Since = nextBatch
		case e.old.IsKey(was):
			e.compareIdentifying(was.Name, was.Type, now.Type)
		default:
			e.compare(Safe, "columns", was.declaration(), now.declaration(), joinedAgain)
		}
		merged[i] = now
	}
	for _, now := range e.next.Columns {
		if _, known := e.old.Column(now.Name); !known {
			now.Since = nextBatch
			merged = append(merged, now)
		}
	}
	return merged
}

// compareIdentifying compares the types of a value by which rows are known.
func (e *comparison) compareIdentifying(name string, old, next value.Type) {
	needs, note := Impossible, "its rows are known by this value"+resetHint
	if old.WidensTo(next) && hashesAlike(old, next) {
		needs, note = Safe, "the type is widened"
	}
	e.compare(needs, "columns", name+": "+old.String(), name+": "+next.String(), note)
}

func describeJoins(j *Join) string {
	var texts []string
	for _, in := range j.Inputs[1:] {
		texts = append(texts, in.String())
	}
	return strings.Join(texts, "; ")
}

// compareEntries names only the entries that differ, whatever their order.
func (e *comparison) compareEntries(key string, old, next []Derivation) {
	without := func(list, others []Derivation) string {
		return entries(slices.DeleteFunc(slices.Clone(list), func(d Derivation) bool {
			return slices.ContainsFunc(others, func(other Derivation) bool {
				return strings.EqualFold(d.Name, other.Name) && d.Text == other.Text
			})
		}), ": ")
	}
	e.compare(Migration, key, without(old, next), without(next, old), joinedAgain)
}

// withNames renames the joined flow's own columns. Its expressions read those of other flows.
func (j *Join) withNames(rename func(string) string) *Join {
	if j == nil {
		return nil
	}
	renamed := *j
	for _, list := range []*[]Derivation{&renamed.Select, &renamed.First, &renamed.Latest, &renamed.Previous} {
		*list = slices.Clone(*list)
		for i, d := range *list {
			(*list)[i].Name = rename(d.Name)
		}
	}
	for i, d := range renamed.Previous {
		renamed.Previous[i].Expression = d.withNames(rename)
	}
	return &renamed
}
