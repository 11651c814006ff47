package format

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// This file finds what a row leaves out. Where only the key's other events can show whether that
// is harmless, the row gets a doubt for the plan to settle.

var (
	errNewKeyLacks = diag.Data.Errorf("the update changes the key and lacks this column, " +
		"so the new key has no earlier value to keep").WithHint("have the producer write whole rows")
	errNewKeyUnavailable = diag.Data.Errorf("the value is unavailable, and the key is new, as after a change of key, " +
		"so it has no earlier value to keep").WithHint("set REPLICA IDENTITY FULL on the source table, " +
		"or use Debezium's reselect post-processor; then update the row there")
)

func (r *reader) doubt(kind flow.Doubt, column int) {
	r.row.Doubts = append(r.row.Doubts, record.Doubt{Kind: kind, Column: column})
}

// doubtsGaps is false once the spec says what to make of rows that are not whole.
func (r *reader) doubtsGaps() bool { return !r.cfg.AbsentAsNull && !r.cfg.KeepAbsent }

// debeziumOp is the op of a flattened message, or "".
func debeziumOp(rec *record.Record) string { return record.Find(rec.Given(), "__op").Text }

// noteAbsent says what each column that an upsert lacks means: as before, NULL, or a doubt.
func (r *reader) noteAbsent(rec *record.Record, newKey bool) {
	stamp := rec.Event.Stamp
	isUpdate := stamp != nil && !stamp.Insert && !stamp.Snapshot
	// Under a minimal row image, the old row has only the key.
	isMinimal := isUpdate && !slices.ContainsFunc(rec.Old, func(c record.Cell) bool { return !r.cfg.IsKey(c.Name) })
	for i, c := range r.cfg.Columns {
		if r.filledAt[i] == r.count {
			continue
		}
		isNamed := func(old record.Cell) bool { return strings.EqualFold(old.Name, c.Name) }
		switch {
		case stamp != nil && stamp.OmitsNulls && slices.ContainsFunc(rec.Old, isNamed): // it has become NULL
		case r.cfg.KeepAbsent, c.MayLack && isUpdate:
			r.row.Absent = append(r.row.Absent, i)
			if newKey && c.MayLack && (r.cfg.KeepAbsent || isMinimal) {
				r.fail(i, errNewKeyLacks)
			} else if !r.cfg.KeepAbsent && isMinimal {
				r.doubt(flow.NeedsRow, i)
			}
		case r.cfg.AbsentAsNull || r.hasHeader:
		case stamp != nil && (stamp.Document || stamp.OmitsNulls && !isUpdate):
		case stamp == nil && !slices.Contains([]string{"c", "r", "u"}, debeziumOp(rec)),
			stamp != nil && stamp.Snapshot && stamp.Log == record.Counted: // a copy begins by ending every row
			r.doubt(flow.LostColumn, i)
		default:
			r.doubt(flow.LeftOut, i)
		}
	}
}

// notePlaceholders finds the values that Debezium left out. A new key has none before, so its row is bad at once.
func (r *reader) notePlaceholders(rec *record.Record, newKey bool) {
	if stamp := rec.Event.Stamp; stamp != nil { // Debezium sends a change of key as a delete and an insert
		newKey = newKey || stamp.Insert && r.cfg.Format == flow.Debezium
	} else {
		newKey = newKey || debeziumOp(rec) == "c"
	}
	isDebezium := r.cfg.Format == flow.Debezium || r.cfg.Unavailable == flow.DebeziumUnavailable
	doubted := isDebezium && r.doubtsGaps()
	if !newKey && !doubted {
		return
	}
	for position, i := range r.columns {
		switch {
		case i < 0 || !r.cfg.Columns[i].Placeholder || !r.converter.IsPlaceholder(&rec.Cells[position]):
		case newKey:
			r.fail(i, errNewKeyUnavailable)
		default:
			r.doubt(flow.LeftAsBefore, i)
		}
	}
}

// isSuspect reports whether a column is read from a field that Debezium may have made up.
func (r *reader) isSuspect(rec *record.Record, c *Column) bool {
	return slices.ContainsFunc(rec.Event.Suspects, r.cfg.Mappings.Of(c.Name).Reads)
}

func (r *reader) noteNulledArrays(rec *record.Record) {
	if len(rec.Event.Suspects) == 0 || r.cfg.AbsentAsNull {
		return
	}
	for i := range r.cfg.Columns {
		c := &r.cfg.Columns[i]
		mayBeArray := c.Type.Kind == value.JSON || c.Type.Kind == value.Text && rec.Event.HasSchema
		if mayBeArray && !c.Key && r.isSuspect(rec, c) {
			r.doubt(flow.NulledArray, i)
		}
	}
}

// noteDelete judges a delete of PostgreSQL, which has real values only in the columns of the replica identity.
func (r *reader) noteDelete(rec *record.Record) {
	const widestIdentity = 2                             // of its columns that are no keys of the flow
	others := len(rec.Given()) - len(rec.Event.Suspects) // the fields with real values; then, less the keys
	hasIdentity, filled := others > 0, -1
	for i := range r.cfg.Columns {
		if c := &r.cfg.Columns[i]; c.Key && r.isSuspect(rec, c) {
			filled = i
		} else if c.Key {
			others--
		}
	}
	// Without any real value, the identity itself looks like a filler. And 0 is an ordinary key of a whole row.
	if filled >= 0 && hasIdentity && r.doubtsGaps() && (others <= widestIdentity || r.row.Values[filled].Text == "") {
		r.doubt(flow.NeedsRow, filled)
	}
	if others <= 0 && len(rec.Event.Suspects) > 0 {
		return
	}
	r.row.Event.HasValues = true
	for position, i := range r.columns {
		if i >= 0 && !r.row.Values[i].Valid && !r.isSuspect(rec, &r.cfg.Columns[i]) {
			r.row.Values[i], _ = r.converter.Convert(&rec.Cells[position], &r.cfg.Columns[i]) // only to be compared
		}
	}
}
