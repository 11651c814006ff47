package spec

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
)

// captureKeys are those of the source that go with capture.
var captureKeys = []string{
	"table", "db", "db_env", "capture", "epoch", "time_zone", "absent_fields", "out_of_range", "sub_microseconds",
}

// checkCapture is the rest of checkSource for a table that is followed in its log.
func (c *checker) checkCapture() {
	f, s := &c.flow, &c.flow.Source
	c.require(c.source, "table", "name the table to follow, as in table: public.customers")
	if !c.source.has("db") {
		c.require(c.source, "db_env", "name the variable that holds the URL of the table's database")
	}
	const conflict = "does not go with source.capture"
	for _, key := range sourceKeys {
		c.forbid(!slices.Contains(captureKeys, key), c.source, conflict, "take it out", key)
	}
	c.forbid(true, c.top, conflict, "take it out; the log has the order and the time of each change",
		"sequence_by", "valid_time", "on_tie", "on_delete_tie")
	c.forbid(true, c.top, conflict, "take it out; a NULL in the log is one in the table", "ignore_null_updates")
	s.Format, s.Decimals, s.Snapshots, s.Kafka = flow.Captured, "text", false, nil
	f.Envelope, f.LastWins, f.Unavailable, f.AbsentUnchanged = true, true, flow.CapturedUnavailable, s.KeepAbsent
	f.OnlyCaptured = true
	c.checkMappings()
}

// takePrimaryKey gives a captured flow that names no keys those of its table, once they are known.
func (c *checker) takePrimaryKey() {
	if c.known == nil {
		c.columnsIncomplete = true
		return
	}
	if len(c.known.Keys) == 0 {
		c.fail(c.source.get("table"), codeMissingKey, "name the columns that identify a row, as in keys: [id]",
			"the spec has no keys, and no primary key of %s is known", c.flow.Source.Table)
	}
	for _, name := range c.known.Keys {
		if column := c.column(c.source.get("table"), name, "the table's primary key"); column != nil {
			c.addKey(c.source.get("table"), column)
		}
	}
}
