package spec

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

const notOfSnapshots = "does not apply to snapshots"

// checkSnapshotSource reads the keys that say when a snapshot is whole, and what type its version has.
func (c *checker) checkSnapshotSource() {
	if name := c.choice(c.source.get("version_type"), "bigint", "date", "timestamp"); name != "" {
		c.flow.Version, _ = value.ParseType(name)
	} else if c.known != nil {
		c.flow.Version = cmp.Or(c.known.Version, value.Timestamp.Type())
	}
	n := c.source.get("complete_marker")
	marker := c.text(n)
	if marker != "" && (strings.ContainsAny(marker, `/\*?[`) || strings.Trim(marker, ".") == "") {
		c.badValue(n, "write a file's name, without a folder or a wildcard, such as _SUCCESS")
	}
	c.flow.Source.Marker = marker
}

// checkSnapshotRoles reads the keys that say what a snapshot speaks of. The flow's keys are known by then.
func (c *checker) checkSnapshotRoles() {
	const hint = "a snapshot's version gives the order, and a key that it lacks is deleted; take this out"
	f := &c.flow
	c.forbid(true, c.top, notOfSnapshots, hint, "sequence_by", "delete_when", "truncate_when")
	c.forbid(f.DeleteTie == "upsert", c.top, notOfSnapshots, hint, "on_delete_tie")
	if f.LastWins {
		c.fail(c.top.get("on_tie"), codeConflict, "a snapshot holds each key once; take this out",
			"on_tie: last %s", notOfSnapshots)
	}
	f.KeepsAbsent = c.choice(c.source.get("absent_keys"), "delete", "keep") == "keep"
	f.Source.MaxDeletes = c.deleteLimit(c.source.get("max_deletes"))
	c.eachColumn(c.nonEmptyList(c.source.get("scope")), func(at *node, column *flow.Column) {
		if !f.IsKey(*column) {
			c.fail(at, codeConflict, "add it to keys, so that a row cannot move to another scope",
				"the scope's column %s is not a key", quote(column.Name))
		}
		f.Scope = append(f.Scope, column.Name)
	})
	slices.SortFunc(f.Scope, func(a, b string) int { return slices.Index(f.Keys, a) - slices.Index(f.Keys, b) })
	if n := c.source.get("version_from"); c.text(n) != "" {
		c.checkVersionFrom(n)
	}
	c.checkValidTime()
}

func (c *checker) checkVersionFrom(n *node) {
	c.forbid(true, c.source,
		"does not go with version_from", "the column's type is that of the versions; take this out", "version_type")
	column := c.column(n, n.text, n.label)
	if column == nil {
		return
	}
	c.flow.VersionFrom = column.Name
	switch t := column.Type; {
	case c.flow.IsKey(*column):
		c.fail(n, codeConflict, "take it out of keys: a key's rows in different snapshots are its history",
			"the version's column %s cannot be a key", quote(column.Name))
	case t.Kind == 0:
	case t.IsInteger():
		c.flow.Version = value.BigInt.Type()
	case t.Kind == value.Date:
		c.flow.Version = t
	case t.IsMoment():
		c.flow.Version = value.Timestamp.Type()
	default:
		c.fail(n, codeBadType, "declare it in columns as an integer, a date or a timestamp",
			"version_from cannot be %s, which is of type %s", quote(column.Name), t)
	}
}

// checkDeleteTime refuses a valid_time that a version cannot stand for.
func (c *checker) checkDeleteTime(n *node, column *flow.Column) {
	t := column.Type
	isOpen := c.flow.VersionFrom == "" && !c.source.has("version_type") && c.known != nil && c.known.Version.Kind == 0
	if isOpen && !t.IsMoment() {
		c.flow.Version = value.BigInt.Type()
	}
	version := c.flow.Version
	if version.Kind != 0 && (t.IsMoment() != version.IsMoment() || !t.IsMoment() && t.Kind != value.BigInt) {
		c.fail(n, codeBadType,
			"give the snapshots dates or times as versions, and valid_time such a column; or make both bigint",
			"a delete is timed by its snapshot's version, a %s, which cannot stand beside the valid_time %s, a %s",
			version, quote(column.Name), t)
	}
}

func (c *checker) deleteLimit(n *node) flow.DeleteLimit {
	text := c.text(n)
	if text == "" {
		return flow.DeleteLimit{}
	}
	if rows, err := strconv.ParseInt(text, 10, 64); err == nil && rows >= 0 {
		return flow.DeleteLimit{Set: true, Rows: rows}
	}
	number, isShare := strings.CutSuffix(text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isShare && err == nil && percent >= 0 && percent <= 100 {
		return flow.DeleteLimit{Set: true, Percent: percent, Rows: -1}
	}
	c.badValue(n, "write a share of the rows, such as 20%, or a number of rows")
	return flow.DeleteLimit{}
}
