package scaffold

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/spec"
)

// sampleRows is how many rows the guesses are based on. A file's types are based on all of its rows.
const sampleRows = 10_000

// draft is a spec in the making.
type draft struct {
	columns
	rows       int
	sourceName string // the name of the table, the file or the topic, after which the target is named
	source     flow.Source
	notes      []string // what the user should look at

	keys         []string
	keysAreKnown bool   // the source states them
	producer     string // whose recipe gave the order and the deletes
	sequence     []string
	order        columns // those that tell a key's rows apart
	upsertWins   bool
	validTime    string
	deleteWhen   string
	truncateWhen string
	except       columns
	unavailable  bool

	op             *column // the words for what happened to a row, or nil
	inArrivalOrder bool    // the sequence ends in where a row was found
	versionFrom    string
	scope          []string
	clockSkew      string
	ignoresNew     bool // the input has fields that the spec does not read

	topic         Topic
	sampleName    string
	hasTombstones bool
	startsLate    bool // the topic has lost its first messages
}

func (d *draft) isTable() bool { return d.source.Table.Name != "" }

func (d *draft) notef(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// Spec is a first spec, and what its reader must be told.
type Spec struct {
	YAML    string
	Guesses []string // as key: value
	Notes   []string // each is a comment in the YAML too
}

func (d *draft) spec() Spec { return Spec{d.yaml(), d.guesses(), d.notes} }

const setPassword = "The source's address holds a password, so it is not in the spec. Set %s to it before each run."

// FromTable returns a spec that reads a table, given its primary key, if any, and some of its rows.
// The target has no schema: the source's may be another team's, or read-only.
func FromTable(source flow.Source, columns []value.Column, primaryKey []string, sample [][]value.Value) Spec {
	d := &draft{sourceName: source.Table.Name, source: source, keys: slices.Clone(primaryKey), rows: len(sample)}
	for i, c := range columns {
		d.columns = append(d.columns, &column{Column: c})
		for _, row := range sample {
			d.columns[i].cells = append(d.columns[i].cells, row[i])
		}
	}
	if source.DBEnv != "" {
		d.notef(setPassword, source.DBEnv)
	}
	d.guess()
	return d.spec()
}

// FromFile returns a spec for files like src. filesGlob becomes source.files, unless it is empty.
func FromFile(ctx context.Context, src format.Source, filesGlob string) (Spec, error) {
	d := &draft{sourceName: fileStem(src.Name)}
	if filesGlob != "" {
		d.source.Files = []string{allPartitions(filesGlob)}
	}
	return d.fromFile(ctx, src)
}

func (d *draft) fromFile(ctx context.Context, src format.Source) (Spec, error) {
	d.sampleName = src.Name
	sheets := format.Sheets(src)
	d.source.Sheet = d.sheetWithRows(ctx, src, sheets)
	if err := d.sampleAdjusting(ctx, src); err != nil {
		return Spec{}, err
	}
	if len(sheets) > 1 {
		d.notef("Of the sheets %s, the spec reads %q. source.sheet picks another.", record.QuoteAll(sheets),
			cmp.Or(d.source.Sheet, sheets[0]))
	}
	if len(d.columns) == 0 {
		return Spec{}, diag.Data.Errorf("%s: there are no rows to take columns from", src.Name).
			WithHint("give a sample with at least one good row")
	}
	if d.source.Headerless {
		d.nameColumns()
	}
	d.guess()
	d.checkAgainst(ctx, src)
	return d.spec(), ctx.Err()
}

// sheetWithRows passes over sheets that are only a cover. It returns "" for the first sheet, which needs no name.
func (d *draft) sheetWithRows(ctx context.Context, src format.Source, sheets []string) string {
	if len(sheets) < 2 {
		return ""
	}
	for _, sheet := range slices.Concat([]string{""}, sheets[1:]) {
		trial := draft{source: d.source}
		trial.source.Sheet = sheet
		// A sheet that cannot be read is taken too, so that its error is told.
		if err := trial.sampleAdjusting(ctx, src); err != nil || len(trial.columns) > 1 {
			return sheet
		}
	}
	return ""
}

func (d *draft) sampleAdjusting(ctx context.Context, src format.Source) error {
	for {
		if err := d.sample(ctx, src); err == nil || !d.adjustReading(err) {
			return err
		}
	}
}

// adjustReading changes the setting that would cure err, and reports whether there was one.
func (d *draft) adjustReading(err error) bool {
	tables, several := errors.AsType[*format.SeveralTablesError](err)
	switch reading := &d.source.Reading; {
	case errors.Is(err, record.ErrEncoding) && reading.Encoding == "":
		reading.Encoding = "windows-1252"
	case errors.Is(err, record.ErrNoHeader) && !reading.Headerless:
		reading.Headerless = true
	case errors.Is(err, errNullWord):
		reading.Null = new("NULL")
	case errors.Is(err, record.ErrDecimalMark) && reading.DecimalMark == "":
		reading.DecimalMark = ","
	case errors.Is(err, record.ErrEscape) && reading.Escape == "":
		reading.Escape = `\`
	case several && reading.OnlyTable == "":
		reading.OnlyTable = tables.First
	default:
		return false
	}
	return true
}

var (
	errNullWord = errors.New("the sample's producer writes NULL as that word")
	errEnough   = errors.New("the sample is full")
)

// sample reads the file's columns and its first rows.
func (d *draft) sample(ctx context.Context, src format.Source) error {
	d.source.Format, d.rows, d.notes = "", 0, nil
	if d.source.Rows == "" {
		d.source.Rows = format.FindRows(src, d.source.Reading)
	}
	kind, err := format.Detect(src, d.source.Reading)
	if err != nil {
		return err
	}
	if kind.HasEnvelope() {
		d.source.Format = kind
	}
	cfg, err := d.findColumns(ctx, src, kind)
	if err != nil {
		return err
	}
	err = format.Read(ctx, src, cfg, func(row *format.Row) error {
		switch {
		case d.rows == sampleRows:
			return errEnough
		case row.Problem != nil && len(d.columns) == 0:
			return row.Problem
		case row.Problem == nil && (row.Event.Action == "" || row.Event.Action == format.Upsert):
			if len(d.keys) == 0 && src.Message != nil {
				d.keys = memberNames(string(src.Message(row.Line).Key))
			}
			d.addSample(row)
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errEnough):
		return err
	case kind == flow.CSV && d.source.Null == nil && d.isDMS():
		return errNullWord
	}
	return nil
}

// findColumns infers the columns, under the settings that the sample proves, and says how to read them.
func (d *draft) findColumns(ctx context.Context, src format.Source, kind flow.Format) (format.Config, error) {
	seen := takeSurvey(ctx, src, d.source.Reading)
	d.source.DateOrder, d.hasTombstones = seen.dateOrder(), seen.hasTombstone
	if seen.hasNullMarker && d.source.Null == nil { // with it, an empty cell is the empty text
		d.source.Null = new(`\N`)
	}
	cfg := format.Config{Reading: d.source.Reading, AmbiguousAsText: true, Unavailable: flow.DebeziumUnavailable}
	cfg.Warn = func(warning *diag.Error) { d.notef("%s", warning) }
	if len(seen.payload) > 0 {
		d.readDatastream(seen, &cfg)
	}
	inferred, err := infer.Columns(ctx, []format.Source{src}, cfg)
	d.columns, cfg.Columns, cfg.IgnoreUnknown = nil, nil, true
	for _, c := range inferred {
		next := &column{Column: c, guessed: kind != flow.Parquet && kind != flow.Avro}
		if cfg.Mappings.Has(c.Name) {
			next.from = cfg.Mappings.Of(c.Name).From[0]
		} else if d.ignoresNew {
			continue
		}
		d.columns = append(d.columns, next)
		cfg.Columns = append(cfg.Columns, format.Column{Column: c, Placeholder: true})
	}
	return cfg, err
}

func (d *draft) addSample(row *format.Row) {
	if d.rows == 0 && d.source.Format.HasEnvelope() {
		var stated struct {
			Canal   []string `json:"pkNames"`
			Maxwell []string `json:"primary_key_columns"`
		}
		if json.Unmarshal([]byte(row.Record()), &stated) == nil && len(d.keys) == 0 {
			d.keys = append(stated.Canal, stated.Maxwell...)
		}
		d.sourceName = cmp.Or(lastName(row.Event.Table), d.sourceName)
	}
	for i, v := range row.Values {
		d.unavailable = d.unavailable || strings.Trim(v.Text, `"`) == flow.DebeziumUnavailable
		const enough = 200 // bytes: enough to tell keys apart, while a sample of long rows stays small
		v.Text = strings.Clone(v.Text[:min(len(v.Text), enough)])
		d.columns[i].cells = append(d.columns[i].cells, v)
	}
	d.rows++
}

func lastName(dotted string) string { return dotted[strings.LastIndexByte(dotted, '.')+1:] }

// fileStem returns a file's name without its extensions, date or number: customers for customers_2025-03-04.csv.gz.
func fileStem(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.Trim(stem, "0123456789-_ ")
}

// checkAgainst reads the sample as the spec says to, and notes the first thing that a run would refuse.
func (d *draft) checkAgainst(ctx context.Context, src format.Source) {
	if err := d.readAsWritten(ctx, src); err != nil && ctx.Err() == nil {
		d.notef("As it stands, scd2c run refuses the sample:\n%v", err)
	}
}

func (d *draft) readAsWritten(ctx context.Context, src format.Source) error {
	parsed, err := spec.Parse("the spec", []byte(d.yaml()))
	if err != nil {
		return err
	}
	f, err := parsed.Resolve(spec.Known{})
	if err != nil {
		return err
	}
	spellings := format.Spellings{}
	cfg := source.Reading(parsed, f)
	cfg.Tombstones = f.Source.HasTombstones()
	cfg.Spelled = func(c format.Column, s record.Spelling) error { return spellings.Note(c, s, "") }
	return format.Read(ctx, src, cfg, func(row *format.Row) error {
		if row.Problem != nil {
			return row.Problem.WithHint("%s, or set on_bad_row: quarantine", cmp.Or(row.Problem.Hint, "correct it"))
		}
		return nil
	})
}
