package spec

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

func (c *checker) checkKeys() {
	if c.flow.Source.Captures() && !c.top.has("keys") {
		c.takePrimaryKey()
		return
	}
	keys := c.require(c.top, "keys", "name the columns that identify a row, as in keys: [id]")
	c.eachColumn(c.nonEmptyList(keys), c.addKey)
}

func (c *checker) addKey(at *node, column *flow.Column) {
	if kind := column.Type.Kind; kind == value.Double || kind == value.JSON || kind == value.Blob {
		c.fail(at, codeBadType, "declare it in columns as an integer, a decimal, text or a uuid",
			"the key %s cannot be of type %s", quote(column.Name), column.Type)
	}
	c.flow.Keys = append(c.flow.Keys, column.Name)
}

func (c *checker) checkOrder() {
	if c.flow.Source.Snapshots {
		c.checkSnapshotRoles()
		return
	}
	if !c.flow.Envelope && !c.orderUnknown {
		c.require(c.top, "sequence_by", "name the columns that order a key's events, "+
			"as in sequence_by: [updated_at]; or set source.snapshots, or a change-capture source.format")
	}
	for _, item := range c.withinLimit(c.nonEmptyList(c.top.get("sequence_by"))) {
		c.checkSequenceField(item)
	}
	if c.flow.LogOrdered() {
		c.flow.OrderRecipe = flow.FullRecipe
	}
	c.checkValidTime()
}

func (c *checker) checkSequenceField(n *node) {
	field, _ := c.columnOrExpression(n, n.text)
	switch t := field.Expr.Type; {
	case field.IsZero():
	case t.Kind == value.JSON || t.Kind == value.Blob || t.Kind == value.UUID:
		c.fail(n, codeBadType, "use a number, a time or text",
			"%s is of type %s, which cannot order events", quote(n.text), t)
	case slices.ContainsFunc(c.flow.Sequence, func(other flow.Expression) bool { return other.Text == field.Text }):
		c.fail(n, codeDuplicate, "keep one of them", "%s appears twice in the sequence", quote(n.text))
	}
	c.flow.Sequence = append(c.flow.Sequence, field)
}

func (c *checker) checkValidTime() {
	n := c.top.get("valid_time")
	if c.text(n) == "" {
		return
	}
	column := c.column(n, n.text, n.label)
	if column == nil {
		return
	}
	c.flow.ValidTime = column.Name
	if t := column.Type; t.Kind != 0 && !t.IsNumber() && !t.IsMoment() {
		c.fail(n, codeBadType, "declare it in columns as a date, a timestamp or a number",
			"valid_time cannot be %s, which is of type %s", quote(column.Name), t)
	}
	if c.flow.Source.Snapshots && column.Type.Kind != 0 {
		c.checkDeleteTime(n, column)
	}
}

func (c *checker) checkStored() {
	before := len(c.errors)
	key := c.atMostOne(c.top, "store", "except")
	listed := c.top.get(key)
	for i, column := range c.flow.Columns {
		c.flow.Columns[i].Stored = key != "store" || c.flow.IsKey(column)
	}
	c.eachColumn(c.list(listed), func(at *node, column *flow.Column) {
		if key == "except" && c.flow.IsKey(*column) {
			c.fail(at, codeConflict, "take it out of except", "the key %s is always stored", quote(column.Name))
			return
		}
		column.Stored = key == "store"
	})
	if key == "store" && (len(c.errors) > before || listed.kind == brokenKind) {
		for i := range c.flow.Columns { // store is wrong: count all as stored, to avoid follow-on errors
			c.flow.Columns[i].Stored = true
		}
	}
}

func (c *checker) forbidWithoutHistory(section *node, keys ...string) {
	c.forbid(true, section, "does not apply to scd: 1, which keeps no history", "take it out, or use scd: 2", keys...)
}

func (c *checker) checkTracked() {
	if c.flow.SCD == 1 {
		c.forbidWithoutHistory(c.top, "track", "track_except")
		return
	}
	key := c.atMostOne(c.top, "track", "track_except")
	for i, column := range c.flow.Columns {
		c.flow.Columns[i].Tracked = key != "track" && column.Stored && !c.flow.IdentifiesOrOrders(column)
	}
	c.eachColumn(c.list(c.top.get(key)), func(at *node, column *flow.Column) {
		switch {
		case key == "track_except":
			column.Tracked = false
		case c.flow.IsKey(*column):
			c.fail(at, codeConflict, "a key never changes; take it out of track",
				"the key %s cannot be tracked", quote(column.Name))
		case !column.Stored:
			c.fail(at, codeNotStored, howToStore(column),
				"%s cannot be tracked, since it is not stored", quote(column.Name))
		default:
			column.Tracked = true
		}
	})
}

func (c *checker) checkIgnoreNull() {
	n := c.top.get("ignore_null_updates")
	if all, ok := parseBool(n); ok && c.find(n.text) == nil {
		for i, column := range c.flow.Columns {
			c.flow.Columns[i].IgnoreNull = all && column.Stored && !c.flow.IdentifiesOrOrders(column)
		}
		return
	}
	c.eachColumn(c.list(n), func(at *node, column *flow.Column) {
		switch {
		case c.flow.IdentifiesOrOrders(*column):
			c.fail(at, codeConflict, "take it out of ignore_null_updates",
				"%s identifies or orders events, so it cannot be inherited", quote(column.Name))
		case !column.Stored:
			c.fail(at, codeNotStored, howToStore(column),
				"%s cannot be inherited, since it is not stored", quote(column.Name))
		default:
			column.IgnoreNull = true
		}
	})
}
