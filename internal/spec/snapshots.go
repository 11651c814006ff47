package spec

import (
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// checkSnapshotRoles reads the keys that say what a snapshot speaks of. The flow's keys are known by then.
func (c *checker) checkSnapshotRoles() {
	f := &c.flow
	f.KeepsAbsent = c.choice(c.source.get("absent_keys"), "delete", "keep") == "keep"
	f.Source.MaxDeletes = c.deleteLimit(c.source.get("max_deletes"))
	c.eachColumn(c.nonEmptyList(c.source.get("scope")), func(at *node, column *flow.Column) {
		if !f.IsKey(*column) {
			c.fail(at, codeConflict, "add it to keys, so that a row cannot move to another scope", "the scope's column %s is not a key", diag.Quote(column.Name))
		}
		f.Scope = append(f.Scope, column.Name)
	})
	slices.SortFunc(f.Scope, func(a, b string) int { return slices.Index(f.Keys, a) - slices.Index(f.Keys, b) })
	if n := c.source.get("version_from"); c.text(n) != "" {
		c.checkVersionFrom(n)
	}
	if n := c.top.get("valid_time"); c.text(n) != "" {
		c.checkValidTime(n)
		c.checkDeleteTime(n)
	}
}

func (c *checker) checkVersionFrom(n *node) {
	c.forbid(c.source, "does not go with version_from", "the column's type is that of the versions; take this out", "version_type")
	column := c.column(n, n.text, n.label)
	if column == nil {
		return
	}
	c.flow.VersionFrom = column.Name
	switch t := column.Type; {
	case c.flow.IsKey(*column):
		c.fail(n, codeConflict, "take it out of keys: a key's rows in different snapshots are its history", "the version's column %s cannot be a key", diag.Quote(column.Name))
	case t.Kind == 0:
	case t.IsInteger():
		c.flow.Version = value.BigInt.Type()
	case t.Kind == value.Date:
		c.flow.Version = t
	case t.IsMoment():
		c.flow.Version = value.Timestamp.Type()
	default:
		c.fail(n, codeBadType, "declare it in columns as an integer, a date or a timestamp", "version_from cannot be %s, which is of type %s", diag.Quote(column.Name), t)
	}
}

// checkDeleteTime refuses a valid_time that a version cannot stand for.
func (c *checker) checkDeleteTime(n *node) {
	column, _ := c.flow.Column(c.flow.ValidTime)
	t, version := column.Type, c.flow.Version
	if c.flow.VersionFrom == "" && c.source.get("version_type") == nil && t.Kind != 0 && c.known != nil && c.known.Version.Kind == 0 && !t.IsMoment() {
		c.flow.Version, version = value.BigInt.Type(), value.BigInt.Type()
	}
	if t.Kind != 0 && version.Kind != 0 && (t.IsMoment() != version.IsMoment() || !t.IsMoment() && t.Kind != value.BigInt) {
		c.fail(n, codeBadType, "give the snapshots dates or times as versions, and valid_time such a column; or make both bigint",
			"a delete is timed by its snapshot's version, a %s, which cannot stand beside the valid_time %s, a %s", version, diag.Quote(column.Name), t)
	}
}

// leaveOutVersion keeps the version's column from being stored, since it changes in every snapshot.
func (c *checker) leaveOutVersion() {
	if column := c.find(c.flow.VersionFrom); c.flow.VersionFrom != "" && column != nil {
		column.Stored = false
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
	if percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64); isShare && err == nil && percent >= 0 && percent <= 100 {
		return flow.DeleteLimit{Set: true, Percent: percent, Rows: -1}
	}
	c.fail(n, codeBadValue, "write a share of the rows, such as 20%, or a number of rows", "%s cannot be %s", n.label, diag.Quote(text))
	return flow.DeleteLimit{}
}
