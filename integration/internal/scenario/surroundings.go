package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/carrier"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// The features that leave the history as it is. The name of each format of package carrier is one too.
const (
	piped      = "from standard input"
	inTable    = "source.table"
	inTopic    = "source.kafka"
	asQuery    = "source.query"
	elsewhere  = "source.db"
	marked     = "complete_marker"
	secret     = "secret"
	tagged     = "a column that tells whose row it is"
	otherWords = "store and track_except"
	mapped     = "from, default and values"
	noisy      = "on_new_column: ignore"
	variables  = "vars"
	spelledOut = "more settings of source"
	epochTimes = "time_unit"
	mirrored   = "a table sink"
	published  = "a kafka sink"
)

// ways are those in which input can come, of which a flow has one at most.
func ways() []feature {
	isFlat := func(f flow) bool { return !f.isEnvelope() && !f.has(absentFields) }
	all := []feature{
		{name: piped, appliesTo: func(f flow) bool { return !f.has(lastWins) }}, // under which a file's path counts
		{name: inTable, appliesTo: isFlat},
		{name: inTopic, appliesTo: func(f flow) bool { return f.format == plain }},
	}
	for _, c := range carrier.Others {
		all = append(all, feature{name: c.Name, appliesTo: func(f flow) bool {
			return c.Packs || c.Sparse && !f.isEnvelope() || isFlat(f)
		}})
	}
	return all
}

func surroundings() []feature {
	needs := func(name string) func(flow) bool { return func(f flow) bool { return f.has(name) } }
	isJSON := func(f flow) bool { return f.format == plain && f.carrier().Sparse && !f.has(inTable) }
	return []feature{
		{name: asQuery, appliesTo: needs(inTable)},
		{name: elsewhere, appliesTo: needs(inTable)},
		{name: marked, appliesTo: func(f flow) bool { return f.format == snapshots && f.readsFiles() }},
		{name: secret},
		{name: tagged},
		{name: otherWords, appliesTo: needs(tagged)}, // so that track_except has a column
		{name: mapped, appliesTo: isJSON},
		{name: noisy, appliesTo: func(f flow) bool { return !f.carrier().Headless }},
		{name: variables},
		{name: spelledOut},
		{name: epochTimes, appliesTo: isJSON},
		{name: mirrored, appliesTo: needs(sinks)},
		{name: published, appliesTo: needs(sinks)},
	}
}

// surround draws the surroundings, and puts in commands that change nothing.
func (s *scenario) surround(seed uint64) {
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 1))}
	if way := pick(d, inTable, inTable, inTopic, "", pick(d, ways()...).name, pick(d, ways()...).name); way != "" {
		s.features = append(s.features, way)
	}
	for _, f := range surroundings() {
		if d.oneIn(2) {
			s.features = append(s.features, f.name)
		}
	}
	for _, kind := range []*actionKind{comparison, glance, glance} {
		s.actions = slices.Insert(s.actions, 1+d.IntN(len(s.actions)), action{kind: kind, number: d.IntN(1000)})
	}
}

func (f flow) carrier() carrier.Format {
	i := slices.IndexFunc(carrier.Others, func(c carrier.Format) bool { return f.has(c.Name) })
	if i < 0 {
		return carrier.Lines
	}
	return carrier.Others[i]
}

func (f flow) readsFiles() bool { return !f.has(piped) && !f.has(inTable) && !f.has(inTopic) }

// isStream reports whether the flow reads on from a position. It could not get past a batch that it refuses.
func (f flow) isStream() bool { return f.has(inTopic) || f.has(inTable) && f.format == plain }

// hasFixedColumns reports whether the column extra must stay away.
func (f flow) hasFixedColumns() bool { return f.has(inTable) || f.has(inTopic) || f.has(otherWords) }

const (
	secretValue = "hush-4711"
	sourceTable = "dim" + script.UserTable
	mirrorTable = "dim_copy"
)

// tagOf is a value that only the key's rows have.
func tagOf(key string) string { return fmt.Sprintf("(dim#%x)", key) }

func (w *world) hidden() (texts []string) {
	if w.has(secret) { // a malformed row can put a secret into any column
		texts = append(texts, secretValue, badValue)
	}
	for _, key := range choose(w.has(tagged), w.forgotten, nil) {
		texts = append(texts, tagOf(key))
	}
	return texts
}

// sourceSettings are the keys of source that the surroundings add.
func (f flow) sourceSettings() []string {
	settings := slices.Clone(f.carrier().Settings)
	add := func(wanted bool, more ...string) { settings = append(settings, choose(wanted, more, nil)...) }
	add(f.has(inTable), choose(f.has(asQuery), "query: SELECT * FROM ", "table: ")+sourceTable)
	add(f.has(inTable) && f.isStream(), "cursor: n", "overlap: 1h")
	add(f.has(elsewhere), f.sourceDatabase())
	add(f.has(inTopic), "kafka: {"+script.InTopic+", group: dim, tls: false}")
	add(f.has(marked), "complete_marker: _SUCCESS")
	add(f.has(epochTimes), "time_unit: s")
	if f.has(spelledOut) {
		add(f.has(inTable), "row_security: true")
		add(!f.has(inTable), "time_zone: UTC", "sub_microseconds: cut", "out_of_range: clamp")
		add(f.format == snapshots, "max_deletes: 100%")
		add(f.isEnvelope(), "only_table: shop.dim", "epoch: 0", "clock_skew: 10m")
		add(f.format.envelope == "debezium", "decimals: text", "trust_defaults: true")
	}
	return settings
}

func (f flow) sourceDatabase() string {
	return choose(f.has(variables), "db_env: "+script.SourceEnv, `db: "`+script.Source+`"`)
}

// header names the columns of a file or a table.
func (f flow) header() (names []string) {
	for _, c := range f.columns() {
		names = append(names, f.withNames(c.name))
	}
	return append(names, choose(f.has(noisy), []string{"noise"}, nil)...)
}

// file spells a batch's lines as they are sent. A table's rows have no order.
func (w *world) file(number int, lines string) script.File {
	name, lines := fmt.Sprintf("%d%c", len(w.steps), 'a'+number), w.withNames(lines)
	if w.has(inTable) && !w.isStream() {
		lines = strings.Join(slices.Sorted(strings.Lines(lines)), "")
	}
	name += choose(w.has(marked), "/rows", "") + w.carrier().Extension
	return script.File{Name: name, Text: w.carrier().Write(w.header(), lines)}
}

// send puts a step's inputs where the flow reads them.
func (w *world) send(step *script.Step) {
	first := step.Inputs[0]
	switch {
	case w.has(marked):
		step.Inbox = []script.File{{Name: strings.Split(first.Name, "/")[0] + "/_SUCCESS"}}
	case w.has(piped) && len(step.Inputs) == 1:
		step.Args, step.Stdin, step.Inputs = append(step.Args, "-"), first.Text, nil
	case w.has(inTopic):
		step.Messages, step.Inputs = strings.Split(strings.TrimSpace(first.Text), "\n"), nil
	case w.has(inTable):
		if step.Inputs = nil; !w.isStream() {
			w.inSource(step, "DELETE FROM "+sourceTable)
		}
		var rows []string
		for _, row := range carrier.Rows(first.Text) {
			w.sent++
			row["n"] = strconv.Itoa(w.sent)
			cells := carrier.Cells(row, w.header(), "NULL", func(text string) string { return "'" + text + "'" })
			rows = append(rows, "("+strings.Join(cells, ", ")+")")
		}
		if len(rows) > 0 {
			w.inSource(step, "INSERT INTO "+sourceTable+" VALUES "+strings.Join(rows, ", "))
		}
	}
}

// inSource adds a statement for the source table's database. Its columns are text, which every engine spells alike.
func (w *world) inSource(step *script.Step, statements ...string) {
	if !w.hasTable {
		create := fmt.Sprintf(`CREATE TABLE %s ("%s" VARCHAR(40))`,
			sourceTable, strings.Join(w.header(), `" VARCHAR(40), "`))
		statements = slices.Insert(statements, 0, strings.Replace(create, `"n" VARCHAR(40)`, `"n" BIGINT`, 1))
		w.hasTable = true
	}
	list := choose(w.has(elsewhere), &step.SourceSQL, &step.SQL)
	*list = append(*list, statements...)
}
