package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Some producers are known by the columns that they add to a row. For those the order and the deletes are no guess.

// recipes each report whether the sample is their producer's, and if so fill in the draft.
var recipes = []struct {
	producer string
	apply    func(*draft) bool
}{
	{"Delta's change feed", (*draft).delta},
	{"Airbyte's change capture", (*draft).airbyte},
	{"a SQL Server change table", (*draft).sqlServer},
	{"a Snowflake stream", (*draft).snowflake},
	{"Google Datastream", (*draft).datastream},
	{"AWS DMS", (*draft).dms},
	{"Debezium's flattened rows", (*draft).flattenedPostgres},
}

// What flattened Debezium, Delta, TiCDC, Airbyte, SQL Server and Snowflake add to a row.
var addedByProducer = regexp.MustCompile(`(?i)^(__(op|deleted|lsn|file|pos|row|table|db|ts_[mun]s|source_\w+)` +
	`|_commit_\w+|ticdc-meta\$.*|ticdc_\w+` +
	`|_airbyte_(raw_id|ab_id|\w+_at|meta|generation_id|\w*hashid|unique_key)|_ab_(cdc|source)_\w+|__\$\w+` +
	`|sys_change_\w+|metadata[$_](action|isupdate|row_id))$`)

// exclude keeps a column out of the target.
func (d *draft) exclude(i int) {
	if name := d.columns[i].Name; !slices.Contains(d.except, name) {
		d.except = append(d.except, name)
	}
}

func (d *draft) excludeProducerColumns() {
	for i, c := range d.columns {
		if addedByProducer.MatchString(c.Name) {
			d.exclude(i)
		}
	}
}

func (d *draft) followRecipe() bool {
	for _, recipe := range recipes {
		if recipe.apply(d) {
			d.producer = recipe.producer
			return true
		}
	}
	return false
}

// find returns the column whose name is this one in snake case, or -1.
func (d *draft) find(name string) int {
	return slices.IndexFunc(d.columns, func(c column) bool { return snakeCase(c.Name) == name })
}

// orderBy adds to the sequence those of the columns that the sample has.
func (d *draft) orderBy(columns ...int) {
	for _, i := range columns {
		if i >= 0 {
			d.sequence, d.order = append(d.sequence, d.sequencePart(i, d.hasNull(i))), append(d.order, i)
		}
	}
}

// orderByOptional is orderBy for a column that is NULL in a copy's rows, whether or not the sample has any.
func (d *draft) orderByOptional(i int) {
	d.sequence, d.order = append(d.sequence, d.sequencePart(i, true)), append(d.order, i)
}

// addColumn adds one that the sample lacks and the target does not keep.
func (d *draft) addColumn(name string, t value.Type) int {
	d.columns, d.except = append(d.columns, column{Column: value.Column{Name: name, Type: t}}), append(d.except, name)
	for i := range d.rows {
		d.rows[i] = append(d.rows[i], value.Value{})
	}
	return len(d.columns) - 1
}

// demand orders by a column that the sample lacks. A run then refuses files without it, where a guess would store a wrong history.
func (d *draft) demand(name string, t value.Type, note string) {
	d.addColumn(name, t)
	d.sequence = []string{name}
	d.notef("%s\nUntil the input has the column %s, scd2c run refuses it.", note, name)
}

// showTime has versions show a column's time, if every row has one. skew is how far it may step back along the order.
func (d *draft) showTime(i int, skew string) {
	if i >= 0 && d.columns[i].Type.IsMoment() && !d.hasNull(i) {
		d.validTime, d.clockSkew = d.columns[i].Name, skew
		d.exclude(i)
		return
	}
	d.notef("The sample has no usable time of the commit, so versions start and end at values of %s. To show times, name a column of them in valid_time.", d.columns[d.order[0]].Name)
}

// pairUpdates is for a feed that writes an update as a delete of the old row and an upsert of the new, in one commit.
func (d *draft) pairUpdates(op int) {
	d.upsertWins, d.order = true, append(d.order, op)
	d.exclude(op)
}

// asNumber gives a column of positions a type of number, though the sample has them in quotes or has none.
func (d *draft) asNumber(i int) {
	if i >= 0 && d.columns[i].Type.Kind == value.Text && d.all(i, isWholeNumber) {
		d.columns[i].Type = value.BigInt.Type()
	}
}

var (
	isWholeNumber = regexp.MustCompile(`^(0|[1-9]\d{0,17})$`).MatchString
	deltaWords    = []string{"insert", "delete", "update_preimage", "update_postimage"}
	isTimeOrEmpty = regexp.MustCompile(`^(\d{4}-|$)`).MatchString
)

func (d *draft) delta() bool {
	op, version, at := d.find("change_type"), d.find("commit_version"), d.find("commit_timestamp")
	isDeltaWord := func(text string) bool { return slices.Contains(deltaWords, text) }
	if op < 0 || d.columns[op].Type.Kind != value.Text || !d.all(op, isDeltaWord) || version < 0 && !strings.HasPrefix(d.columns[op].Name, "_") {
		return false
	}
	d.deleteWhen = identifier(d.columns[op].Name) + " IN ('delete', 'update_preimage')" // a preimage ends a key that the update changed
	d.columns[op].values = deltaWords
	switch {
	case version >= 0:
		d.asNumber(version)
		d.exclude(version)
		d.orderBy(version)
		d.showTime(at, commitSkew)
	case at >= 0:
		d.orderBy(at)
	default:
		d.demand("_commit_version", value.BigInt.Type(), "The sample does not say which commit made a row. Export table_changes(...); the files in _change_data/ also lack some changes.")
	}
	d.pairUpdates(op)
	return true
}

func (d *draft) airbyte() bool {
	deleted, at := d.find("ab_cdc_deleted_at"), d.find("ab_cdc_updated_at")
	if deleted < 0 && at < 0 {
		return false
	}
	if deleted < 0 { // JSON may leave it out until the first delete
		deleted = d.addColumn("_ab_cdc_deleted_at", value.TimestampTZ.Type())
	}
	name := identifier(d.columns[deleted].Name)
	d.deleteWhen = name + " IS NOT NULL"
	if t := &d.columns[deleted].Type; t.Kind == value.Text && !d.isEmpty(deleted) && d.all(deleted, isTimeOrEmpty) {
		d.deleteWhen = "coalesce(" + name + ", '') <> ''"
	} else if !t.IsMoment() { // as text, a word for NULL would delete every row
		*t, d.columns[deleted].guessed = value.TimestampTZ.Type(), false
	}
	// The cursor counts rows as Airbyte reads them, anew if it reads them again. So it only orders those of one position.
	offset, lsn, cursor := d.find("ab_cdc_log_pos"), d.find("ab_cdc_lsn"), d.find("ab_cdc_cursor")
	for _, i := range []int{offset, lsn, cursor} {
		if i != lsn || d.find("ab_cdc_event_serial_no") < 0 { // SQL Server's is hexadecimal, of one length
			d.asNumber(i)
		}
	}
	if d.orderBy(d.find("ab_cdc_log_file"), offset, lsn, cursor); len(d.order) > 0 {
		d.showTime(at, copySkew)
	} else if d.orderBy(at); at < 0 {
		d.demand("_ab_cdc_updated_at", value.TimestampTZ.Type(), "The sample lacks the columns by which Airbyte orders changes. Export all its _ab_cdc_ columns.")
	}
	return true
}

var (
	commitTimeNames = patterns(`^(tran_end_time|commit_(time|timestamp|ts|date))$`, `^(tran_begin_time|(lsn|change|cdc)_time)$`)
	isHexadecimal   = regexp.MustCompile(`^(0x)?[0-9A-Fa-f: ]+$`).MatchString
)

func (d *draft) sqlServer() bool {
	lsn, op := d.find("start_lsn"), d.find("operation")
	if lsn < 0 || op < 0 || !d.columns[op].Type.IsInteger() {
		return false
	}
	d.deleteWhen = identifier(d.columns[op].Name) + " IN (1, 3)" // a delete, and the row before an update
	d.columns[op].values = []string{"1", "2", "3", "4", "5"}
	// Within a commit __$command_id gives the order. __$seqval can be out of order, but is all that the query functions give.
	command, place := d.find("command_id"), d.find("seqval")
	d.asNumber(command)
	for _, i := range []int{lsn, place, command, d.find("end_lsn"), d.find("update_mask")} {
		if i < 0 {
			continue
		}
		if d.exclude(i); i != command && d.columns[i].Type.Kind != value.Blob { // hexadecimal, even where the sample has only digits
			d.columns[i].Type = value.Text.Type()
		}
	}
	if d.columns[lsn].Type.Kind == value.Blob || !d.all(lsn, isHexadecimal) {
		d.demand("lsn_text", value.Text.Type(), "The sample's LSNs are bytes or base64, which cannot order rows. Add this to the export:\n"+
			"CONCAT(CONVERT(char(22), __$start_lsn, 1), FORMAT(__$command_id, 'D10')) AS lsn_text")
	} else {
		d.orderBy(lsn, command, place)
		d.showTime(append(d.named(commitTimeNames), -1)[0], commitSkew)
	}
	d.pairUpdates(op)
	return true
}

var loadNames = patterns(`(^|_)(load(ed)?|consumed?|extract(ed)?|export(ed)?|captured?|ingest(ed)?|stream|batch|etl|cdc)(_(at|on|ts|time|timestamp|id|no|seq))$`)

// snowflake needs a column that the export adds, since a stream has no order of its own.
func (d *draft) snowflake() bool {
	op := d.find("metadata_action")
	if op < 0 || d.columns[op].Type.Kind != value.Text {
		return false
	}
	d.deleteWhen = identifier(d.columns[op].Name) + " = 'DELETE'"
	d.columns[op].values = []string{"INSERT", "DELETE"}
	added := slices.Concat(d.named(loadNames), d.named(positionNames))
	for i, c := range d.columns {
		if i > op && op > 0 && c.Type.IsMoment() { // SELECT *, ... puts it after the stream's own columns
			added = append(added, i)
		}
	}
	candidates := slices.DeleteFunc(slices.Concat(added, d.named(timeNames)), func(i int) bool {
		t := d.columns[i].Type
		agreeing, differing := d.compareUpdates(op, i)
		return !t.IsMoment() && !t.IsInteger() || d.hasNull(i) || differing > 0 || agreeing == 0 && !slices.Contains(added, i)
	})
	if len(candidates) == 0 {
		d.demand("consumed_at", value.TimestampTZ.Type(), "A Snowflake stream has no order of its own, and a DELETE row has the times of the old row.\n"+
			"Add CURRENT_TIMESTAMP() AS consumed_at to the query that reads the stream.")
	} else {
		d.orderBy(candidates[0])
		d.notef("A Snowflake stream has no order of its own, and %s is a guess at one. It must be set when the stream is read,\n"+
			"as CURRENT_TIMESTAMP() is. A column of the table will not do, since a DELETE row has the old row's value.", d.columns[candidates[0]].Name)
	}
	d.pairUpdates(op)
	return true
}

// compareUpdates counts the updates in a stream whose two rows have the same value in a column, and those whose rows do not.
func (d *draft) compareUpdates(op, column int) (agreeing, differing int) {
	isUpdate, id := d.find("metadata_isupdate"), d.find("metadata_row_id")
	inserted := map[string][]string{} // by the row's id
	var deleted [][2]string
	for _, row := range d.rows {
		if isUpdate < 0 || !strings.EqualFold(row[isUpdate].Text, "true") {
			continue
		}
		rowID := ""
		if id >= 0 {
			rowID = row[id].Text
		}
		if row[op].Text == "DELETE" {
			deleted = append(deleted, [2]string{rowID, row[column].Text})
		} else {
			inserted[rowID] = append(inserted[rowID], row[column].Text)
		}
	}
	for _, old := range deleted {
		if values := inserted[old[0]]; slices.Contains(values, old[1]) {
			agreeing++
		} else if len(values) > 0 { // else the sample ends between the two
			differing++
		}
	}
	return agreeing, differing
}
