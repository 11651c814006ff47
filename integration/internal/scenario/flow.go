package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// The features. The last two are followed by a column's name.
const (
	scd1           = "scd 1"
	textKey        = "text key"
	varchars       = "varchar for text"
	compositeKey   = "composite key"
	dateSequence   = "date sequence"
	twoColumnOrder = "sequence of two columns"
	storedSequence = "stored sequence"
	validTime      = "valid_time"
	lastWins       = "on_tie: last"
	upsertWins     = "on_delete_tie: upsert"
	deleteWins     = "on_delete_tie: delete"
	truncates      = "truncates"
	skips          = "skip_when"
	filter         = "where"
	filterTakesNil = "where passes NULL"
	unavailable    = "unavailable"
	absentFields   = "absent_fields: unchanged"
	derives        = "derive"
	labels         = "derive from two columns"
	filterDerived  = "where reads a derived column"
	quarantine     = "quarantine"
	versionFrom    = "version_from"
	scoped         = "scope"
	keepsAbsent    = "absent_keys: keep"
	markers        = "output.deleted"
	view           = "output.view"
	changedAt      = "output.changed_at"
	stateSchema    = "state_schema"
	otherSchema    = "another state_schema"
	noUndo         = "keep_undo: 0"
	aggregates     = "aggregates"
	emitEvery      = "emit_every"
	sinks          = "sinks"
	renamed        = "weight is called mass"
	intervalNames  = "own interval names"
	openEnd        = "open_end"
	currentFlag    = "current"
	surrogateKey   = "surrogate_key"
	tracked        = "track "
	asBefore       = "ignore_null_updates "
)

type feature struct {
	name      string
	oneIn     int               // how rarely a flow starts with it; 0 is never
	appliesTo func(flow) bool   // nil for every flow
	canChange func(*world) bool // whether migrate may switch it now; nil for never
}

var valueColumns = []string{"name", "city", "spend", "weight"}

var features []feature

func init() { // a plain initializer would refer to itself, through flow.has
	always := func(*world) bool { return true }
	isPlain := func(f flow) bool { return f.format == plain }
	isFeed := func(f flow) bool { return f.format != snapshots }
	isSnapshots := func(f flow) bool { return f.format == snapshots }
	isHistory := func(f flow) bool { return !f.has(scd1) }
	features = []feature{
		{scd1, 4, nil, nil},
		{textKey, 2, nil, nil},
		{varchars, 2, nil, nil},
		{compositeKey, 3, nil, nil},
		{dateSequence, 4, func(f flow) bool { return !f.isEnvelope() }, nil},
		{twoColumnOrder, 3, isFeed, nil},
		{storedSequence, 4, isPlain, nil},
		{validTime, 2, func(f flow) bool { return !f.isEnvelope() }, nil},
		{versionFrom, 2, isSnapshots, nil},
		{scoped, 1, func(f flow) bool { return isSnapshots(f) && f.has(compositeKey) }, nil},
		{keepsAbsent, 3, isSnapshots, nil},
		{markers, 3, isHistory, func(w *world) bool { return w.horizon == 0 || w.has(markers) }},
		{view, 4, nil, always},
		{changedAt, 2, nil, always},
		{lastWins, 3, isFeed, nil},
		{upsertWins, 3, isFeed, nil},
		{deleteWins, 4, func(f flow) bool { return isFeed(f) && !f.has(upsertWins) }, nil},
		{truncates, 2, func(f flow) bool { return f.format.truncates }, nil},
		{skips, 4, isPlain, nil},
		{filter, 3, nil, nil},
		{filterTakesNil, 2, nil, nil},
		{unavailable, 4, nil, nil},
		{absentFields, 3, isPlain, nil},
		{derives, 3, nil, always},
		{labels, 2, nil, nil},
		{tracked + "label", 2, func(f flow) bool { return isHistory(f) && f.has(labels) }, (*world).canRecompute},
		{filterDerived, 2, func(f flow) bool { return f.has(filter) }, nil},
		{quarantine, 2, nil, nil},
		{noUndo, 8, nil, nil},
		{stateSchema, 3, nil, always},
		{otherSchema, 2, nil, always},
		{aggregates, 2, nil, always},
		{emitEvery, 4, nil, always},
		{sinks, 2, nil, always},
		{renamed, 0, nil, func(w *world) bool { return !w.has(inTable) }},
		{intervalNames, 2, isHistory, always},
		{openEnd, 2, isHistory, always},
		{currentFlag, 2, isHistory, always},
		// The docs do not spell out the sequence of a change-capture message, which the key is made from.
		{surrogateKey, 2, func(f flow) bool { return isHistory(f) && !f.isEnvelope() }, always},
	}
	for _, column := range valueColumns {
		features = append(features,
			feature{tracked + column, 2, isHistory, (*world).canRecompute},
			feature{asBefore + column, 6, nil, func(w *world) bool { return w.canChangeAsBefore(column) }})
	}
	features = slices.Concat(features, ways(), surroundings())
}

func featureNamed(name string) feature {
	return features[slices.IndexFunc(features, func(f feature) bool { return f.name == name })]
}

// The stages in the life of the column extra.
const (
	extraAbsent = iota
	extraAdded
	extraWidened
	extraRetired
)

// flow is the choices that a spec makes.
type flow struct {
	format   *format
	features []string
	extra    int
}

func (f flow) has(name string) bool {
	if !slices.Contains(f.features, name) {
		return false
	}
	applies := featureNamed(name).appliesTo
	return applies == nil || applies(f)
}

// columnsWith returns the columns for which the flow has tracked or asBefore.
func (f flow) columnsWith(prefix string) []string {
	return slices.DeleteFunc(slices.Clone(valueColumns), func(column string) bool { return !f.has(prefix + column) })
}

func (f flow) isEnvelope() bool { return f.format.envelope != "" }
func (f flow) isTimed() bool    { return f.isEnvelope() || f.has(validTime) }
func (f flow) readsExtra() bool { return f.extra == extraAdded || f.extra == extraWidened }

// inherits reports whether an event can leave any value as before.
func (f flow) inherits() bool {
	return len(f.columnsWith(asBefore)) > 0 || f.has(unavailable) || f.has(absentFields) ||
		f.format.envelope == "debezium"
}

func (f flow) trackedColumns() []string {
	return append(f.columnsWith(tracked), choose(f.has(tracked+"label"), []string{"label"}, nil)...)
}

// label is the model of the derived column of that name.
func label(row model.Row) {
	name, named := row["name"]
	if city, placed := row["city"]; placed {
		row["label"] = choose(named, name, "nobody") + "@" + city
	}
}

func (f flow) deleteTie() string {
	return choose(f.has(upsertWins), "upsert", choose(f.has(deleteWins), "delete", ""))
}

func choose[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

func list(names []string) string { return "[" + strings.Join(names, ", ") + "]" }

// key spells the nth key as --key takes it. Neighbouring text keys are ones that a server's collation would confuse.
func (f flow) key(n int) string {
	region := ""
	if f.has(compositeKey) {
		n, region = n/2, fmt.Sprint(",", n%2)
	}
	if f.has(textKey) {
		return strings.Repeat("k", n/4) + []string{"a", "A", "á", "a "}[n%4] + region
	}
	return strconv.Itoa(n-1) + region
}

// scopeOf is the region, if snapshots speak only for theirs.
func (f flow) scopeOf(key string) string { return choose(f.has(scoped), f.keyRow(key)["region"], "") }

func (f flow) hasParts() bool { return f.has(scoped) || f.has(versionFrom) }

func (f flow) keyRow(key string) model.Row {
	row := model.Row{}
	for i, cell := range strings.Split(key, ",") {
		row[[]string{"id", "region"}[i]] = cell
	}
	return row
}

const (
	placeholder = "n/a"
	farFuture   = 9000 // the open_end
)

// Sequences count days from here if they are dates, and times count seconds.
var firstMoment = time.Date(2025, 2, 20, 23, 59, 50, 0, time.UTC)

func moment(n int64) time.Time { return firstMoment.Add(time.Duration(n) * time.Second) }

func (f flow) sequenceText(n int64) string {
	if f.has(dateSequence) {
		return firstMoment.AddDate(0, 0, int(n)).Format(time.DateOnly)
	}
	return strconv.FormatInt(n, 10)
}

func (f flow) intervalText(n int64) string {
	if f.isTimed() && f.format != snapshots {
		return moment(n).Format("2006-01-02T15:04:05") + choose(f.isEnvelope(), "Z", "")
	}
	return f.sequenceText(n)
}

func (f flow) intervalColumns() (start, end string) {
	if f.has(intervalNames) {
		return "valid_from", "valid_to"
	}
	return "__START_AT", "__END_AT"
}

// withNames gives the columns in a spec or a file the names that they have now. The model knows only the first ones.
func (f flow) withNames(text string) string {
	return strings.ReplaceAll(text, "weight", choose(f.has(renamed), "mass", "weight"))
}

// column is an entry of columns.
type column struct {
	name, kind string
	unstored   bool
}

func (f flow) columns() (all []column) {
	add := func(wanted bool, more ...column) { all = append(all, choose(wanted, more, nil)...) }
	sequence, text := choose(f.has(dateSequence), "date", "bigint"), choose(f.has(varchars), "varchar(20)", "text")
	long := func(kind, more string) string { return choose(f.has(mapped), "{type: "+kind+", "+more+"}", kind) }
	add(true, column{"id", choose(f.has(textKey), text, "int"), false})
	add(f.has(compositeKey), column{"region", "int", false})
	add(true, column{"name", text, false}, column{"city", "varchar(9)", false},
		column{"spend", "decimal(8,2)", false}, column{"weight", "double", false})
	add(f.readsExtra(), column{"extra", choose(f.extra == extraAdded, "int", "bigint"), false})
	add(f.has(tagged), column{"tag", "text", false})
	add(f.format == snapshots && f.has(validTime), column{"at", sequence, true})
	add(f.format == plain,
		column{"seq", long(sequence, "from: [position, log.place]"), !f.has(storedSequence)},
		column{"ordinal", long("int", fmt.Sprint("default: ", firstOrdinal)), true},
		column{"at", "timestamp", true}, column{"op", long(text, "values: [U, D, T, S]"), true})
	add(f.has(inTable) && f.isStream(), column{"n", "bigint", true})
	add(f.has(versionFrom), column{"day", sequence, false})
	add(f.has(secret), column{"pin", "text", false})
	return all
}

func (f flow) spec() string {
	var text strings.Builder
	line := func(wanted bool, format string, args ...any) {
		if wanted {
			fmt.Fprintf(&text, format+"\n", args...)
		}
	}
	line(true, choose(f.has(variables), "vars: {table: dim}\ntarget: ${table}", "target: dim"))
	line(true, "keys: %s", choose(f.has(compositeKey), "[id, region]", "id"))
	line(f.has(stateSchema), "state_schema: %s", choose(f.has(otherSchema), "other", "state"))
	line(f.has(scd1), "scd: 1")
	line(true, "columns:")
	unstored := choose(f.has(filterDerived), []string{"wanted"}, nil)
	for _, c := range f.columns() {
		line(true, "  %s: %s", c.name, c.kind)
		if c.unstored {
			unstored = append(unstored, c.name)
		}
	}
	line(f.has(secret), "secret: pin")
	line(f.has(noisy), noisy)
	if f.format == plain {
		line(true, "sequence_by: %s\ndelete_when: op = 'D'", choose(f.has(twoColumnOrder), "[seq, ordinal]", "seq"))
		line(f.has(truncates), "truncate_when: op = 'T'")
	}
	values := slices.Concat(valueColumns, []string{"tag"}, choose(f.has(labels), []string{"label"}, nil))
	line(f.has(otherWords), "store: %s", list(append(values, choose(f.has(storedSequence), []string{"seq"}, nil)...)))
	line(!f.has(otherWords) && len(unstored) > 0, "except: %s", list(unstored))
	condition := choose(f.has(filterTakesNil), "city IS NULL OR city = 'a'", "city <> 'A'")
	line(f.has(derives) || f.has(labels) || f.has(filterDerived), "derive:")
	// These change no value, so the model need not know of them.
	// A derived key would change how a log's ties are settled.
	line(f.has(derives), "  name: coalesce(name, name)\n  weight: least(weight, weight)")
	line(f.has(derives) && !f.isEnvelope(), "  id: coalesce(id, id)")
	line(f.has(labels), "  label: concat(coalesce(name, 'nobody'), '@', city)")
	line(f.has(filterDerived), "  wanted: %s", condition)
	line(f.has(skips), "skip_when: op = 'S'")
	line(f.has(validTime), "valid_time: at")
	line(f.has(lastWins), "on_tie: last")
	line(f.deleteTie() != "", "on_delete_tie: %s", f.deleteTie())
	line(f.has(noUndo), noUndo)
	line(f.has(quarantine), "on_bad_row: quarantine")
	line(len(f.columnsWith(asBefore)) > 0, "ignore_null_updates: %s", list(f.columnsWith(asBefore)))
	line(f.has(filter), "where: %s", choose(f.has(filterDerived), "wanted", condition))
	line(true, "source:\n  snapshots: %t", f.format == snapshots)
	line(f.has(versionFrom), "  version_from: day")
	line(f.format == snapshots && !f.has(versionFrom), "  version_type: %s",
		choose(f.has(dateSequence), "date", "bigint"))
	for _, setting := range f.sourceSettings() {
		line(true, "  %s", setting)
	}
	line(f.has(scoped), "  scope: region")
	line(f.has(keepsAbsent), "  absent_keys: keep")
	line(f.has(absentFields), "  %s", absentFields)
	line(f.isEnvelope() && !f.has(absentFields), "  absent_fields: as_null") // a placeholder may come before its value
	line(f.isEnvelope(), "  format: %s", f.format.envelope)
	line(f.format.settings != "", "  %s", f.format.settings)
	line(f.has(unavailable), "  unavailable: %s", placeholder)
	if start, end := f.intervalColumns(); !f.has(scd1) {
		tracks := append(f.trackedColumns(), choose(f.readsExtra(), []string{"extra"}, nil)...)
		untracked := slices.DeleteFunc(values, func(name string) bool { return slices.Contains(tracks, name) })
		line(true, "%s", choose(f.has(otherWords), "track_except: "+list(untracked), "track: "+list(tracks)))
		line(true, "output:\n  start: %s\n  end: %s", start, end)
		line(f.has(openEnd), "  open_end: %q", f.intervalText(farFuture))
		line(f.has(currentFlag), "  current: is_current")
		line(f.has(surrogateKey), "  surrogate_key: version_id")
		line(f.has(markers), "  deleted: gone")
	}
	line(f.has(scd1) && (f.has(view) || f.has(changedAt)), "output:")
	line(f.has(view), "  view: clean")
	line(f.has(changedAt), "  changed_at: changed_at")
	if f.has(aggregates) {
		line(true, "aggregates:\n  by_city:\n    group_by: city\n    measures: &all %s", allMeasures)
		line(f.has(emitEvery), "    emit_every: 1h")
		line(true, "  spenders: {where: spend > 0, measures: *all}\n  by_pair: {group_by: [city, name], measures: %s}",
			cheapMeasures)
	}
	line(f.has(sinks), "sinks:\n  rows: {dir: out/rows, partitions: 2}")
	line(f.has(sinks) && f.has(aggregates), "  groups: {of: by_city, dir: out/groups}")
	line(f.has(mirrored), "  copy: {table: %s, %s}", mirrorTable, f.sourceDatabase())
	line(f.has(published), "  events: {kafka: {%s, tls: false}}", script.OutTopic)
	return f.withNames(text.String())
}

func (f flow) model() model.Flow {
	m := model.Flow{
		SCD1: f.has(scd1), Timed: f.isTimed(), LastWins: f.has(lastWins), DeleteTie: f.deleteTie(),
		KeepsAbsent: f.has(keepsAbsent),
		Stored:      append(slices.Clone(valueColumns), "extra", "seq"), Tracked: append(f.trackedColumns(), "extra"),
		Inherits: f.inherits(), Snapshots: f.format == snapshots, Days: f.has(dateSequence),
		Derive:     choose(f.has(labels), label, nil),
		IgnoreNull: f.columnsWith(asBefore), Unavailable: choose(f.has(unavailable), placeholder, ""),
	}
	if takesNull := f.has(filterTakesNil); f.has(filter) {
		m.Where = func(r model.Row) bool {
			city, present := r["city"]
			return choose(takesNull, !present || city == "a", present && city != "A")
		}
	}
	return m
}
