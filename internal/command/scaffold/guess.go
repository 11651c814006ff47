package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
)

// guess fills in the draft from its sample: the deletes, then the order, and then the keys.
func (d *draft) guess() {
	if slices.ContainsFunc(d.keys, func(key string) bool { return d.called(key) == nil }) {
		d.keys = nil
	}
	wasOfType := d.takeAsDates()
	if !d.source.Format.HasEnvelope() {
		d.excludeProducerColumns()
		if !d.followRecipe() {
			d.guessOrder(d.guessDeletes())
		}
		taken := slices.Concat(d.order, d.except)
		d.keys = slices.DeleteFunc(d.keys, func(key string) bool { return taken.called(key) != nil })
	}
	d.keysAreKnown = len(d.keys) > 0
	if !d.keysAreKnown {
		d.guessKeys()
	}
	for c, t := range wasOfType { // they lose nothing so, unless they order rows
		if !d.order.has(c) && c.Name != d.validTime {
			c.Type = t
		}
	}
	d.excludeExportColumns()
	d.addFolders()
	d.noteDoubts()
}

// exclude keeps columns out of the target.
func (d *draft) exclude(cs ...*column) {
	d.except = append(d.except, columns(cs).without(d.except...)...)
}

// addColumn adds one that the sample lacks and the target does not keep.
func (d *draft) addColumn(name string, kind value.Kind) *column {
	c := &column{Column: value.Column{Name: name, Type: kind.Type()}, cells: make([]value.Value, d.rows)}
	d.columns, d.except = append(d.columns, c), append(d.except, c)
	return c
}

var exportTimeNames = patterns(`^(etl_|dw_|dwh_)?(extract|export|load|ingest|snapshot|dump)(ed|ion)?` +
	`_(at|on|date|dt|time|ts|timestamp|datetime)$`)

// excludeExportColumns leaves out of snapshots what describes the export, and would open a version in each of them.
func (d *draft) excludeExportColumns() {
	if !d.source.Snapshots || d.isTable() {
		return
	}
	version, _ := source.VersionOf(d.sampleName, "") // zero if it tells none
	day, _, _ := strings.Cut(version.String(), "T")
	isOfDay := func(text string) bool { return day != "" && strings.HasPrefix(text, day) }
	for _, c := range d.without(d.order...) {
		isTime := c.isMoment() && !c.hasNull() && d.rows > 1
		isNamed, isConstant := c.isNamed(exportTimeNames), isTime && columns{c}.count() == 1
		isStamp := isTime && (c.all(isOfDay) && (isNamed || isConstant) || isNamed && isConstant)
		if (isStamp || c.isRowNumber()) && !slices.Contains(d.keys, c.Name) {
			d.exclude(c)
			d.notef("%s seems to describe the export, and would open false versions. "+
				"To keep it, take it out of except.", c.Name)
		}
	}
}

var isDateNumber = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$`).MatchString

// takeAsDates makes dates of 20250304, and of 03/04/2025, which is text only for want of a date_order.
// It returns the types that those columns had.
func (d *draft) takeAsDates() map[*column]value.Type {
	wasOfType := map[*column]value.Type{}
	for _, c := range d.columns {
		isNumber := c.Type.IsInteger() && c.all(isDateNumber) && !c.isNamed(idNames)
		isText := c.isText() && c.all(yearLastDate.MatchString)
		if d.isTable() || c.isEmpty() || !isNumber && !isText {
			continue
		}
		wasOfType[c], c.Type = c.Type, value.Timestamp.Type()
		if c.all(func(text string) bool { return !strings.Contains(text, ":") }) {
			c.Type = value.Date.Type()
		}
	}
	return wasOfType
}

// guesses names, as key: value, those that would give a wrong history without any error.
func (d *draft) guesses() (guesses []string) {
	add := func(guessed bool, key, text string) {
		if guessed && text != "" {
			guesses = append(guesses, key+": "+text)
		}
	}
	s := d.source
	add(!d.keysAreKnown, "keys", list(d.keys))
	add(d.producer == "" && len(d.sequence) > 0, "sequence_by", list(d.sequence))
	add(d.producer == "", "delete_when", d.deleteWhen)
	add(true, "truncate_when", d.truncateWhen)
	add(s.Snapshots, "source.snapshots", "true (each input is the whole table, and a key that it lacks is deleted)")
	add(true, "source.version_from", d.versionFrom)
	add(len(d.scope) > 0, "source.scope", list(d.scope))
	add(true, "source.date_order", s.DateOrder)
	add(true, "source.only_table", s.OnlyTable)
	add(true, "source.encoding", s.Encoding)
	add(true, "source.decimal_mark", s.DecimalMark)
	add(s.Headerless, "source.header", "false")
	add(s.Rows != "", "source.rows", scalar(s.Rows))
	return guesses
}

func (d *draft) noteDoubts() {
	endsByTombstone := d.topic.Name != "" && d.inArrivalOrder // which gives a tombstone an order too
	if d.deleteWhen == "" && !d.source.Snapshots && !d.source.Format.HasEnvelope() && !endsByTombstone {
		d.notef("No column seems to mark deletes, so no key will ever end. If one does, write delete_when.\n" +
			"If each input is the whole table, write source.snapshots: true in place of sequence_by, " +
			"and a key that it lacks is deleted.")
	}
	if d.startsLate {
		d.notef("The topic no longer has its first messages, so the history may lack keys. " +
			"To accept that, begin with scd2c run --from-start.")
	}
	if pattern := laterFiles(d.source.Files); pattern != "" {
		d.notef("source.files names only the sample. To take the files of other dates too, write %s.", scalar(pattern))
	}
	empty := d.without(d.except...).where((*column).isText).where((*column).isEmpty)
	if len(empty) > 0 && !d.isTable() {
		d.notef("The sample has no value in %s, so the type text is a guess.", record.QuoteAll(empty.names()))
	}
}
