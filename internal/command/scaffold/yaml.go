package scaffold

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/flow"
)

var (
	simpleName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	simpleText  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_./*=<>'() -]*[A-Za-z0-9_*')]$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
	sqlKeyword  = regexp.MustCompile(`(?i)^change$`) // the only reserved word among the names that a guess can use
)

// scalar spells text so that the spec reads it back as that text.
func scalar(text string) string {
	if (simpleName.MatchString(text) || simpleText.MatchString(text)) && !yamlKeyword.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${")) // YAML's escapes include Go's
}

// block is scalar for a long text, such as SQL, that stands after its key.
func block(text, indent string) string {
	isOdd := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' } // the parser may read a tab as a space
	if strings.ContainsFunc(text, isOdd) || strings.TrimSpace(text) != text || !strings.Contains(text, "\n") {
		return scalar(text)
	}
	return "|-" + strings.NewReplacer("\n", "\n"+indent, "${", "$${").Replace("\n"+text)
}

func list(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = scalar(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func pick(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// identifier spells a name inside an expression.
func identifier(name string) string {
	if simpleName.MatchString(name) && !sqlKeyword.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// writer builds a YAML file.
type writer struct{ strings.Builder }

func (w *writer) comment(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		printable := strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return ' '
		}, line)
		w.WriteString("# " + printable + "\n")
	}
}

// setting writes a key with its comment, unless it has no value.
func (w *writer) setting(key, yaml, why string) {
	switch {
	case yaml == "" || yaml == `""` || yaml == "[]":
	case why == "":
		fmt.Fprintf(w, "%s: %s\n", key, yaml)
	default:
		fmt.Fprintf(w, "%-34s # %s\n", key+": "+yaml, why)
	}
}

func (d *draft) yaml() string {
	var w writer
	w.comment("yaml-language-server: $schema=flow.schema.json")
	w.comment("Written from a sample. Check the guesses before the first run.")
	for _, note := range d.notes {
		w.WriteString("#\n")
		w.comment(note)
	}
	w.WriteString("\n")
	d.writeMeaning(&w)
	d.writeColumns(&w)
	d.writeSource(&w)
	return w.String()
}

func targetFor(sourceName string) string {
	name := underscored(sourceName)
	return strings.TrimPrefix(name[:min(len(name), 30)]+"_history", "_")
}

func (d *draft) writeMeaning(w *writer) {
	keys := pick(d.keysAreKnown, "the source's primary key", "a guess: what stays the same through a row's life")
	order, deletes := "a guess: what orders the changes of one key", "a guess: every other row is an upsert"
	if d.producer != "" {
		order, deletes = "the order of "+d.producer, "every other row is an upsert"
	}
	w.setting("target", scalar(targetFor(d.sourceName)), "the table that keeps the history")
	w.setting("keys", list(d.keys), keys)
	w.setting("sequence_by", list(d.sequence), order)
	w.setting("valid_time", scalar(d.validTime), "the time that each version shows")
	w.setting("delete_when", scalar(d.deleteWhen), deletes)
	w.setting("on_delete_tie", pick(d.upsertWins, "upsert", ""), "a delete and an insert of one commit are an update")
	w.setting("truncate_when", scalar(d.truncateWhen), "a guess: such a row deletes every key")
	w.setting("on_new_column", pick(d.ignoresNew, "ignore", ""), "the rest of each message is not read")
	w.setting("except", list(d.except.names()), "read, but not kept in the target")
	w.setting("scd", "2", "1 keeps only the current rows")
}

func (d *draft) writeColumns(w *writer) {
	w.WriteString("\n")
	switch {
	case d.source.Headerless:
		w.comment("The sample has no header. Rename the columns, here and above, but keep their order.")
	case d.source.Format == flow.Debezium:
		w.comment("Without its schema, Debezium writes a date or a time as a number and a decimal as\n" +
			"base64 text. Give such a column its real type, and its values are converted.")
	}
	if slices.ContainsFunc(d.columns, d.isMarked) {
		w.comment("Input that contradicts a guessed type is refused: 0123 in a column of numbers may be a code.\n" +
			"Take " + flow.GuessMark + " out to confirm a type.")
	}
	w.WriteString("columns:\n")
	for _, c := range d.columns {
		w.setting("  "+scalar(c.Name), d.entry(c), pick(c.values != nil, "any other value is refused", ""))
	}
}

// isMarked holds for a guessed type that a run would check further than a declared one.
func (d *draft) isMarked(c *column) bool {
	isChecked := c.Type.IsNumber() || c.Type.IsTimestamp() || c.isText() && d.order.has(c)
	return c.guessed && c.values == nil && isChecked
}

// entry is a column's type, or its long form.
func (d *draft) entry(c *column) string {
	t := c.Type.String() + pick(d.isMarked(c), " "+flow.GuessMark, "")
	long := field("from", c.from) + pick(c.optional, ", default: null", "") +
		pick(c.values != nil, ", values: "+list(c.values), "")
	if long == "" {
		return t
	}
	return "{type: " + scalar(t) + long + "}"
}

// field continues a mapping in braces, unless it has no value.
func field(key, text string) string { return pick(text == "", "", ", "+key+": "+scalar(text)) }

// Topic is how the command line names one.
type Topic struct {
	Name, Brokers, Registry, SASL string
	TLS                           *bool // nil for the default
}

func (t Topic) yaml() string {
	text := "{brokers: " + list(strings.Split(t.Brokers, ",")) +
		field("topic", t.Name) + field("registry", t.Registry) + field("sasl", t.SASL)
	if t.TLS != nil {
		text += ", tls: " + strconv.FormatBool(*t.TLS)
	}
	return text + "}"
}

func (d *draft) writeSnapshots(w *writer) {
	const byName, deletes = " is the whole table, as of the date in its name or --at", ", and a missing key is deleted"
	why, marker := "each file"+byName, ""
	switch {
	case d.versionFrom != "":
		why = "the rows are copies of the whole table" + deletes
	case d.isTable():
		why = "each read is the whole table" + deletes
	case d.source.Marker != "":
		why, marker = "each folder"+byName, d.source.Marker
	}
	w.setting("  snapshots", "true", "a guess: "+why)
	w.setting("  version_from", scalar(d.versionFrom), "each of its values is one copy")
	w.setting("  complete_marker", scalar(marker), "a folder is applied only once this file is there")
	w.setting("  scope", list(d.scope), "a guess: a folder's files speak only for that folder's rows")
	w.setting("  max_deletes", "50%", "a snapshot that deletes more of the rows needs --allow-deletes")
}

func (d *draft) writeSource(w *writer) {
	var body writer
	s := d.source
	body.setting("  files", scalar(strings.Join(s.Files, "")), "")
	body.setting("  kafka", pick(d.topic.Name != "", d.topic.yaml(), ""), "")
	body.setting("  table", pick(s.Table.Query == "", scalar(s.Table.String()), ""), "")
	body.setting("  query", block(s.Table.Query, "    "), "")
	body.setting("  db", scalar(s.DB), "")
	body.setting("  db_env", scalar(s.DBEnv), "the variable that holds the address of its database")
	body.setting("  format", scalar(string(s.Format)), "its messages give the order, the time and the deletes")
	body.setting("  rows", scalar(s.Rows), "a guess: the document's longest array of objects")
	body.setting("  sheet", scalar(s.Sheet), "a guess: the first sheet with several columns")
	body.setting("  escape", scalar(s.Escape), "the sample escapes its quotes")
	body.setting("  only_table", scalar(s.OnlyTable), "the first of several tables in the sample")
	body.setting("  encoding", scalar(s.Encoding), "a guess: the sample is not UTF-8")
	body.setting("  decimal_mark", scalar(s.DecimalMark), "a guess: with it, 1.234 is over a thousand")
	body.setting("  date_order", scalar(s.DateOrder), "some dates of the sample can be read only so")
	body.setting("  clock_skew", d.clockSkew, "a time that steps back further along the order is refused as a restart")
	body.setting("  header", pick(s.Headerless, "false", ""), "")
	if s.Null != nil {
		body.setting("  null", "'"+*s.Null+"'", "")
	}
	if d.unavailable && s.Format != flow.Debezium {
		body.setting("  unavailable", flow.DebeziumUnavailable, `means "as before"`)
	}
	if s.Snapshots {
		d.writeSnapshots(&body)
	} else if d.isTable() {
		body.WriteString("  # Each run reads the whole table. " +
			"To read only new rows, add cursor: and a column that grows.\n")
	}
	if body.Len() > 0 {
		w.WriteString("\nsource:\n" + body.String())
	}
}
