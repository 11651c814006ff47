package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
)

// Names of columns by their likely role, the likeliest first. They are matched against snakeCase(name).
var (
	positionNames = patterns(`(^|_)(lsn|scn|commit_version|commit_ts|change_seq|sys_change_version)$`, `^((cdc|change|event|log)_(id|seq|sequence|offset)|seq|seq_(no|num)|sequence(_num(ber)?)?)$`, `^(row_)?(version|revision)$`)
	timeNames     = patterns(`^(commit_(timestamp|time)|source_ts_[mun]s)$`, `(^|_)(updated?|modified|changed?)(_(at|on|ts|time|date|timestamp))?$`, `^(event|op|cdc|dms|transact)_(time|ts|timestamp)$`, `^(ts|ts_[mun]s|timestamp|at|as_of|valid_from)$`)
)

// eventTimeNames say when a change happened, and not when its row was last written.
var eventTimeNames = patterns(`^(commit|source|event|op|cdc|dms|transact|change)(ted|d)?_(at|time|timestamp|ts`+
	`|ts_[mun]s)$`, `^(ts|timestamp)$`)

func patterns(sources ...string) (compiled []*regexp.Regexp) {
	for _, source := range sources {
		compiled = append(compiled, regexp.MustCompile(source))
	}
	return compiled
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// snakeCase turns customerId, "Customer ID" and _customer_id all into customer_id.
func snakeCase(name string) string {
	return strings.Trim(notInAName.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")), "_"), "_")
}

// named returns the columns whose names match, in the order of the patterns.
func (d *draft) named(likely []*regexp.Regexp) (found []int) {
	for _, pattern := range likely {
		for i, c := range d.columns {
			if pattern.MatchString(snakeCase(c.Name)) && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
	}
	return found
}

func (d *draft) index(name string) int {
	return slices.IndexFunc(d.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

func (d *draft) hasNull(i int) bool {
	return slices.ContainsFunc(d.rows, func(row []value.Value) bool { return !row[i].Valid })
}

func (d *draft) isEmpty(i int) bool { return d.all(i, func(string) bool { return false }) }

// all reports whether every value of a column that is not NULL passes.
func (d *draft) all(i int, passes func(string) bool) bool {
	return !slices.ContainsFunc(d.rows, func(row []value.Value) bool { return row[i].Valid && !passes(row[i].Text) })
}

func textOf(row []value.Value, columns []int) string {
	var joined strings.Builder
	for _, i := range columns {
		joined.WriteString(row[i].Text + "\x00")
	}
	return joined.String()
}

// unique reports whether rows that agree in all these columns are exact repeats.
func (d *draft) unique(columns []int) bool {
	seen := map[string][]value.Value{}
	for _, row := range d.rows {
		key := textOf(row, columns)
		if first, repeats := seen[key]; repeats && !slices.Equal(first, row) {
			return false
		}
		seen[key] = row
	}
	return true
}

// count is the number of distinct values of these columns.
func (d *draft) count(columns ...int) int {
	seen := map[string]bool{}
	for _, row := range d.rows {
		seen[textOf(row, columns)] = true
	}
	return len(seen)
}

func (d *draft) guess() {
	if slices.ContainsFunc(d.keys, func(key string) bool { return d.index(key) < 0 }) {
		d.keys = nil
	}
	d.op = -1
	wasOfType := d.takeAsDates()
	if !d.source.Format.HasEnvelope() {
		if d.excludeProducerColumns(); !d.followRecipe() {
			d.guessOrder(d.guessDeletes())
		}
		d.keys = slices.DeleteFunc(d.keys, func(key string) bool { return slices.Contains(d.order, d.index(key)) || slices.Contains(d.except, key) })
	}
	d.keysAreKnown = len(d.keys) > 0
	if !d.keysAreKnown {
		d.guessKeys()
	}
	for i, t := range wasOfType { // they lose nothing so, unless they order rows
		if !slices.Contains(d.order, i) && d.columns[i].Name != d.validTime {
			d.columns[i].Type = t
		}
	}
	d.excludeExportColumns()
	d.addFolders()
	d.noteDoubts()
}

var exportTimeNames = patterns(`^(etl_|dw_|dwh_)?(extract|export|load|ingest|snapshot|dump)(ed|ion)?` +
	`_(at|on|date|dt|time|ts|timestamp|datetime)$`)

// excludeExportColumns leaves out of snapshots what describes the export, and would open a version in each of them.
func (d *draft) excludeExportColumns() {
	if !d.source.Snapshots || d.source.Table.Name != "" {
		return
	}
	version, _ := source.VersionOf(d.sampleName, "") // zero if it tells none
	day, _, _ := strings.Cut(version.String(), "T")
	for i, c := range d.columns {
		isOfDay := func(text string) bool { return day != "" && strings.HasPrefix(text, day) }
		isNamed := slices.Contains(d.named(exportTimeNames), i)
		isStamp := c.Type.IsMoment() && !d.hasNull(i) && len(d.rows) > 1 &&
			(d.all(i, isOfDay) && (isNamed || d.count(i) == 1) || isNamed && d.count(i) == 1)
		isCount := slices.Contains(d.named(rowNumberNames), i) && d.countsRows(i)
		if (isStamp || isCount) && !slices.Contains(d.keys, c.Name) && !slices.Contains(d.order, i) {
			d.exclude(i)
			d.notef("%s seems to describe the export, and would open false versions. To keep it, take it out of except.",
				c.Name)
		}
	}
}

var isDateNumber = regexp.MustCompile(`^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$`).MatchString

// takeAsDates makes dates of 20250304, and of 03/04/2025, which is text only for want of a date_order.
// It returns the types that those columns had.
func (d *draft) takeAsDates() map[int]value.Type {
	wasOfType := map[int]value.Type{}
	for i, c := range d.columns {
		isNumber := c.Type.IsInteger() && d.all(i, isDateNumber) && !slices.Contains(d.named(keyNames[:1]), i)
		isText := c.Type.Kind == value.Text && d.all(i, yearLastDate.MatchString)
		if d.source.Table.Name != "" || d.isEmpty(i) || !isNumber && !isText {
			continue
		}
		wasOfType[i], d.columns[i].Type = c.Type, value.Timestamp.Type()
		if d.all(i, func(text string) bool { return !strings.Contains(text, ":") }) {
			d.columns[i].Type = value.Date.Type()
		}
	}
	return wasOfType
}

// noteDoubts names the guesses that would give a wrong history without any error.
func (d *draft) noteDoubts() {
	add := func(guessed bool, key, text string) {
		if guessed && text != "" {
			d.guesses = append(d.guesses, key+": "+text)
		}
	}
	add(!d.keysAreKnown, "keys", list(d.keys))
	add(d.producer == "" && len(d.sequence) > 0, "sequence_by", list(d.sequence))
	add(d.producer == "", "delete_when", d.deleteWhen)
	add(true, "truncate_when", d.truncateWhen)
	add(d.source.Snapshots, "source.snapshots", "true (each input is the whole table, and a key that it lacks is deleted)")
	add(true, "source.version_from", d.versionFrom)
	add(len(d.scope) > 0, "source.scope", list(d.scope))
	add(true, "source.date_order", d.source.DateOrder)
	add(true, "source.only_table", d.source.OnlyTable)
	add(true, "source.encoding", d.source.Encoding)
	add(true, "source.decimal_mark", d.source.DecimalMark)
	add(d.source.Headerless, "source.header", "false")
	if d.deleteWhen == "" && !d.source.Snapshots && !d.source.Format.HasEnvelope() && !d.endsByTombstone() {
		d.notef("No column seems to mark deletes, so no key will ever end. If one does, write delete_when.\n" +
			"If each input is the whole table, write source.snapshots: true in place of sequence_by, and a key that it lacks is deleted.")
	}
	if d.startsLate {
		d.notef("The topic no longer has its first messages, so the history may lack keys. To accept that, " +
			"begin with scd2c run --from-start.")
	}
	if pattern := laterFiles(d.source.Files); pattern != "" {
		d.notef("source.files names only the sample. To take the files of other dates too, write %s.", scalar(pattern))
	}
	var empty []string
	for i, c := range d.columns {
		if d.source.Table.Name == "" && c.Type.Kind == value.Text && d.isEmpty(i) && !slices.Contains(d.except, c.Name) {
			empty = append(empty, c.Name)
		}
	}
	if len(empty) > 0 {
		d.notef("The sample has no value in %s, so the type text is a guess.", record.QuoteAll(empty))
	}
}

// endsByTombstone reports whether the spec orders a topic's messages by their place alone, so that a tombstone has an
// order too.
func (d *draft) endsByTombstone() bool { return d.source.Kafka != nil && d.inArrivalOrder }

// guessOrder chooses a sequence, or else snapshots. marker is the column that marks deletes, or -1.
func (d *draft) guessOrder(marker int) {
	position, times := d.likelyPosition(marker), d.likelyTimes()
	isMoment := func(c column) bool { return c.Type.IsMoment() }
	first := slices.IndexFunc(d.columns, isMoment)
	if len(times)+len(position) == 0 && marker >= 0 && first >= 0 && !d.hasNull(first) {
		times = []int{first}
	}
	isTopic := d.source.Kafka != nil
	switch {
	case isTopic && (len(times)+len(position) == 0 || marker < 0 && (d.hasTombstones || len(d.keys) > 0)):
		d.orderByArrival()
	case !isTopic && d.op < 0 && d.guessCopies(position, times):
	case marker < 0 && d.keepsOneRowPerKey(position, times):
		// A delete leaves no row in such a table, so only comparing whole reads finds it.
		d.becomeSnapshots()
	case len(position) > 0:
		d.orderByPosition(position, times, marker)
	case len(times) > 0:
		d.orderByTime(times[0], marker)
	case d.op >= 0 && d.orderByArrival():
		d.notef("No column seems to order the changes, so they go by the names of their files and then by their " +
			"rows.\n" +
			"If the producer can add a position or a time, name that in sequence_by.")
	case d.op >= 0 || d.hasTombstones:
		d.demand("change_position", value.BigInt.Type(),
			"The sample is a feed of changes, but no column seems to order its rows. "+
				"Have the producer add a position or a time,\n"+
				"and name it in sequence_by. For a topic's messages, scd2c init --kafka takes their offsets.")
	default:
		d.becomeSnapshots()
	}
}

func (d *draft) likelyTimes() []int {
	times := slices.DeleteFunc(d.named(timeNames), func(i int) bool {
		t := d.columns[i].Type
		return d.hasNull(i) || !t.IsMoment() && !t.IsInteger()
	})
	if len(times) > 0 && strings.HasPrefix(d.columns[times[0]].Name, "__") { // Debezium's __source_ts_ms and the like are numbers, but mean times
		d.columns[times[0]].Type = value.TimestampTZ.Type()
	}
	return times
}

// guessCopies reports whether a column of times tells a key's rows apart, where no likelier one does.
// It is the version, if the rows are copies of a table, and otherwise their sequence.
func (d *draft) guessCopies(position, times []int) bool {
	version := slices.IndexFunc(d.columns, func(c column) bool {
		return versionNames[0].MatchString(snakeCase(c.Name)) && (c.Type.IsMoment() || c.Type.IsInteger())
	})
	own := slices.DeleteFunc(slices.Concat(position, times), func(i int) bool { return i == d.find("as_of") })
	if version < 0 && d.source.Table.Name == "" {
		moments := slices.DeleteFunc(indexes(len(d.columns)), func(i int) bool { return !d.columns[i].Type.IsMoment() })
		switch at, areCopies := d.findCopies(moments, own); {
		case areCopies:
			version = at
		case at >= 0 && len(own) == 0:
			d.orderBy(at)
			return true
		}
	}
	if version < 0 {
		return false
	}
	d.becomeSnapshots()
	d.versionFrom, d.order = d.columns[version].Name, []int{version}
	return true
}

func (d *draft) orderByPosition(position, times []int, marker int) {
	d.orderBy(position...)
	d.pairCommits(marker)
	if len(times) == 0 || !d.columns[times[0]].Type.IsMoment() {
		return
	}
	at := d.columns[times[0]]
	d.validTime = at.Name
	// A log's times follow its positions, unless it has started again. A business date may go either way.
	switch isLog := slices.Contains(d.named(positionNames[:1]), position[0]); {
	case strings.HasPrefix(at.Name, "__"):
		d.clockSkew = copySkew
	case (isLog || d.op >= 0) && slices.Contains(d.named(eventTimeNames), times[0]):
		d.clockSkew = commitSkew
	case slices.Contains(d.named(timeNames[1:2]), times[0]): // when the row was written
		d.clockSkew = copySkew
	}
}

// orderByTime lets the files decide between the changes of one instant, such as a delete and an insert.
// That would not do for a row's own updated_at, which its delete repeats from any file.
func (d *draft) orderByTime(at, marker int) {
	d.orderBy(at)
	isOfRow := slices.Contains(d.named(timeNames[1:2]), at) && !slices.Contains(d.named(eventTimeNames), at)
	if d.op < 0 || isOfRow || !d.orderByArrival() {
		d.pairCommits(marker)
	}
}

// pairCommits is for an order by commit: one can delete a key and insert it again, and the insert must win.
func (d *draft) pairCommits(marker int) {
	if marker >= 0 && strings.Contains(snakeCase(d.columns[d.order[0]].Name), "commit") {
		d.pairUpdates(marker)
	}
}

// keepsOneRowPerKey reports whether the source is a table whose primary key has no part that could order changes.
func (d *draft) keepsOneRowPerKey(position, times []int) bool {
	orders := func(key string) bool { return slices.Contains(slices.Concat(position, times), d.index(key)) }
	return d.source.Table.Name != "" && len(d.keys) > 0 && !slices.ContainsFunc(d.keys, orders)
}

func (d *draft) likelyPosition(op int) []int {
	for _, prefix := range []string{"__", "__source_"} {
		if binlog := []int{d.index(prefix + "file"), d.index(prefix + "pos"), d.index(prefix + "row")}; !slices.Contains(binlog, -1) {
			return binlog
		}
	}
	for _, i := range d.named(positionNames) {
		if !d.isEmpty(i) {
			d.asNumber(i)
		}
		t := d.columns[i].Type
		if (t.IsInteger() || t.Kind == value.Decimal && t.Scale == 0) && (op >= 0 || !d.hasNull(i)) || t.Kind == value.Text && op >= 0 && d.all(i, isChangeNumber) {
			return []int{i}
		}
	}
	// In a table of changes, an integer primary key numbers the changes.
	if len(d.keys) == 1 && op >= 0 && d.columns[d.index(d.keys[0])].Type.IsInteger() && len(d.named(keyNames)) > 1 {
		return []int{d.index(d.keys[0])}
	}
	return nil
}

// sequencePart returns the entry of sequence_by for a column. Rows of an initial load have NULL there, and must sort first.
func (d *draft) sequencePart(i int, mayBeNull bool) string {
	switch c := d.columns[i]; {
	case !mayBeNull:
		return c.Name
	case c.Type.Kind == value.Text:
		return "coalesce(" + identifier(c.Name) + ", '')"
	default:
		return "coalesce(" + identifier(c.Name) + ", 0)"
	}
}

func (d *draft) becomeSnapshots() {
	if d.deleteWhen != "" {
		d.notef("The sample marks deletes (%s), but is taken for the whole table.\n"+
			"If it is a feed of changes, have the producer add a position or a time, "+
			"and name that in sequence_by instead of source.snapshots.", d.deleteWhen)
	}
	d.source.Snapshots, d.deleteWhen, d.truncateWhen, d.except = true, "", "", nil
	d.excludeProducerColumns() // they differ in every export
}
