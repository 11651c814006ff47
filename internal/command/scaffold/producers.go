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

func (d *draft) excludeProducerColumns() {
	d.exclude(d.where(func(c *column) bool { return addedByProducer.MatchString(c.Name) })...)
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

// showTime has versions show a column's time, if every row has one. skew is how far it may step back along the order.
func (d *draft) showTime(c *column, skew string) {
	if c == nil || !c.isMoment() || c.hasNull() {
		d.notef("The sample has no usable time of the commit, so versions start and end at values of %s. "+
			"To show times, name a column of them in valid_time.", d.order[0].Name)
		return
	}
	d.validTime, d.clockSkew = c.Name, skew
	d.exclude(c)
}

// readKnownOps is for a column whose words are known. deletes is the test, after its name, of those for a delete.
func (d *draft) readKnownOps(op *column, deletes string, words ...string) {
	d.deleteWhen, op.values = identifier(op.Name)+" "+deletes, words
}

func (d *draft) delta() bool {
	op, version, at := d.find("change_type"), d.find("commit_version"), d.find("commit_timestamp")
	words := []string{"insert", "delete", "update_preimage", "update_postimage"}
	isWord := func(text string) bool { return slices.Contains(words, text) }
	if op == nil || !op.isText() || !op.all(isWord) || version == nil && !strings.HasPrefix(op.Name, "_") {
		return false
	}
	d.readKnownOps(op, "IN ('delete', 'update_preimage')", words...) // a preimage ends a key that the update changed
	switch {
	case version != nil:
		version.asNumber()
		d.exclude(version)
		d.orderBy(version)
		d.showTime(at, commitSkew)
	case at != nil:
		d.orderBy(at)
	default:
		d.demand("_commit_version", value.BigInt, "The sample does not say which commit made a row. "+
			"Export table_changes(...); the files in _change_data/ also lack some changes.")
	}
	d.pairUpdates(op)
	return true
}

var isTimeOrEmpty = regexp.MustCompile(`^(\d{4}-|$)`).MatchString

func (d *draft) airbyte() bool {
	deleted, at := d.find("ab_cdc_deleted_at"), d.find("ab_cdc_updated_at")
	if deleted == nil && at == nil {
		return false
	}
	if deleted == nil { // JSON may leave it out until the first delete
		deleted = d.addColumn("_ab_cdc_deleted_at", value.TimestampTZ)
	}
	d.deleteWhen = identifier(deleted.Name) + " IS NOT NULL"
	if deleted.isText() && !deleted.isEmpty() && deleted.all(isTimeOrEmpty) {
		d.deleteWhen = "coalesce(" + identifier(deleted.Name) + ", '') <> ''"
	} else if !deleted.isMoment() { // as text, a word for NULL would delete every row
		deleted.Type, deleted.guessed = value.TimestampTZ.Type(), false
	}
	// The cursor counts rows as Airbyte reads them, anew if it reads them again. So it only orders within a position.
	offset, lsn, cursor := d.find("ab_cdc_log_pos"), d.find("ab_cdc_lsn"), d.find("ab_cdc_cursor")
	offset.asNumber()
	cursor.asNumber()
	if d.find("ab_cdc_event_serial_no") == nil { // SQL Server's is hexadecimal, of one length
		lsn.asNumber()
	}
	d.orderBy(d.find("ab_cdc_log_file"), offset, lsn, cursor)
	switch {
	case len(d.order) > 0:
		d.showTime(at, copySkew)
	case at != nil:
		d.orderBy(at)
	default:
		d.demand("_ab_cdc_updated_at", value.TimestampTZ,
			"The sample lacks the columns by which Airbyte orders changes. Export all its _ab_cdc_ columns.")
	}
	return true
}

var (
	commitTimeNames = patterns(`^(tran_end_time|commit_(time|timestamp|ts|date))$`,
		`^(tran_begin_time|(lsn|change|cdc)_time)$`)
	isHexadecimal = regexp.MustCompile(`^(0x)?[0-9A-Fa-f: ]+$`).MatchString
)

func (d *draft) sqlServer() bool {
	lsn, op := d.find("start_lsn"), d.find("operation")
	if lsn == nil || op == nil || !op.Type.IsInteger() {
		return false
	}
	d.readKnownOps(op, "IN (1, 3)", "1", "2", "3", "4", "5") // a delete, and the row before an update
	// __$command_id gives the order in a commit. __$seqval can be out of order, but the query functions give no other.
	command, place := d.find("command_id"), d.find("seqval")
	command.asNumber()
	for _, c := range (columns{lsn, place, command, d.find("end_lsn"), d.find("update_mask")}).without(nil) {
		d.exclude(c)
		if c != command && c.Type.Kind != value.Blob { // hexadecimal, even where the sample has only digits
			c.Type = value.Text.Type()
		}
	}
	if lsn.Type.Kind == value.Blob || !lsn.all(isHexadecimal) {
		d.demand("lsn_text", value.Text,
			"The sample's LSNs are bytes or base64, which cannot order rows. Add this to the export:\n"+
				"CONCAT(CONVERT(char(22), __$start_lsn, 1), FORMAT(__$command_id, 'D10')) AS lsn_text")
	} else {
		d.orderBy(lsn, command, place)
		d.showTime(d.named(commitTimeNames).first(), commitSkew)
	}
	d.pairUpdates(op)
	return true
}

var loadNames = patterns(`(^|_)(load(ed)?|consumed?|extract(ed)?|export(ed)?|captured?|ingest(ed)?` +
	`|stream|batch|etl|cdc)(_(at|on|ts|time|timestamp|id|no|seq))$`)

// snowflake needs a column that the export adds, since a stream has no order of its own.
func (d *draft) snowflake() bool {
	op := d.find("metadata_action")
	if op == nil || !op.isText() {
		return false
	}
	d.readKnownOps(op, "= 'DELETE'", "INSERT", "DELETE")
	added := d.named(slices.Concat(loadNames, positionNames))
	if i := slices.Index(d.columns, op); i > 0 { // SELECT *, ... puts it after the stream's own columns
		added = append(added, d.columns[i+1:].where((*column).isMoment)...)
	}
	order := slices.Concat(added, d.named(timeNames)).where(func(c *column) bool {
		agreeing, differing := d.compareUpdates(op, c)
		return c.canBeTime() && !c.hasNull() && differing == 0 && (agreeing > 0 || added.has(c))
	}).first()
	if order == nil {
		d.demand("consumed_at", value.TimestampTZ,
			"A Snowflake stream has no order of its own, and a DELETE row has the times of the old row.\n"+
				"Add CURRENT_TIMESTAMP() AS consumed_at to the query that reads the stream.")
	} else {
		d.orderBy(order)
		d.notef("A Snowflake stream has no order of its own, and %s is a guess at one. "+
			"It must be set when the stream is read,\nas CURRENT_TIMESTAMP() is. "+
			"A column of the table will not do, since a DELETE row has the old row's value.", order.Name)
	}
	d.pairUpdates(op)
	return true
}

// compareUpdates counts the updates in a stream whose two rows have the same value in a column, and the others.
func (d *draft) compareUpdates(op, c *column) (agreeing, differing int) {
	isUpdate, id := d.find("metadata_isupdate"), columns{d.find("metadata_row_id")}.without(nil)
	inserted := map[string][]string{} // by the row's id
	var deleted []int
	for row := range d.rows {
		switch {
		case isUpdate == nil || !strings.EqualFold(isUpdate.cells[row].Text, "true"):
		case op.cells[row].Text == "DELETE":
			deleted = append(deleted, row)
		default:
			inserted[id.textAt(row)] = append(inserted[id.textAt(row)], c.cells[row].Text)
		}
	}
	for _, row := range deleted {
		if values := inserted[id.textAt(row)]; slices.Contains(values, c.cells[row].Text) {
			agreeing++
		} else if len(values) > 0 { // else the sample ends between the two
			differing++
		}
	}
	return agreeing, differing
}
