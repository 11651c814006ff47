package spec

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

const minimal = "target: t\nkeys: id\nsequence_by: seq\n"

const full = `target: mart.dim
keys: [ID]
sequence_by: [lsn, op <> 'D']
columns: {id: bigint, Name: text, city: varchar(40), spend: "decimal(12,2)", lsn: bigint, at: timestamp, op: text}
except: [op]
track: [name, city]
delete_when: op = 'D'
truncate_when: op = 'T'
skip_when: op = 'B'
where: >-
  city <> 'tëst'
  and name is not null
valid_time: AT
ignore_null_updates: city
on_tie: last
on_bad_row: quarantine
on_new_column: ignore
output: {start: valid_from, end: valid_to, open_end: 9999-12-31, current: is_current, surrogate_key: version_id}
source:
  kafka: &kafka {brokers: ["a:9092", "b:9092"], topic: in, ca_file: ca.pem, sasl: plain}
  format: csv
  null: NULL
  delimiter: "\t"
aggregates:
  by_city:
    group_by: [CITY, lower(name), year(at) AS "The Year"]
    where: spend > 0
    measures: {customers: count(*), spend: sum(spend), names: count(distinct name)}
    emit_every: 10s
  all: {group_by: {big: spend > 100}, measures: {top: max(spend)}}
sinks:
  audit: {dir: out/audit, partitions: 4}
  totals: {of: BY_CITY, table: m.totals, db: mirror.duckdb}
  topic: {kafka: {<<: *kafka, topic: out}}
  remote: {table: dim, db: "mysql://app@db:3306/mart"}
  own: {program: true}
`

var inferred = []value.Column{
	{Name: "Id", Type: value.Int.Type()}, {Name: "seq", Type: value.BigInt.Type()},
	{Name: "Start Date", Type: value.Date.Type()}, {Name: "v", Type: value.Text.Type()},
}

func mustParse(t *testing.T, text string) *Spec {
	t.Helper()
	s, err := Parse(filepath.Join("flows", "flow.yaml"), []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func mustResolve(t *testing.T, text string, known Known) *flow.Flow {
	t.Helper()
	f, err := mustParse(t, text).Resolve(known)
	if err != nil {
		t.Fatal(err)
	}
	checkRestores(t, f.Meaning)
	return f
}

func checkRestores(t *testing.T, m flow.Meaning) {
	t.Helper()
	stored, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	if restored, err := Restore(stored); err != nil || !reflect.DeepEqual(*restored, m) {
		t.Fatalf("%s\nrestores as %+v, %v", stored, restored, err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// roles lists the columns, with s for stored, t for tracked, i for ignoring NULL and f for found.
func roles(f *flow.Flow) string {
	var words []string
	for _, c := range f.Columns {
		word := c.Name + ":"
		for i, has := range []bool{c.Stored, c.Tracked, c.IgnoreNull, c.Found} {
			if has {
				word += "stif"[i : i+1]
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestFullMeaning(t *testing.T) {
	f := mustResolve(t, full, Known{})
	equal(t, roles(f), "id:s Name:st city:sti spend:s lsn:s at:s op:")
	equal(t, f.Target, flow.TableName{Schema: "mart", Name: "dim"})
	equal(t, []string{f.Keys[0], f.ValidTime}, []string{"id", "at"})
	equal(
		t,
		f.Output,
		flow.Output{
			Start:        "valid_from",
			End:          "valid_to",
			OpenEnd:      "9999-12-31T00:00:00",
			Current:      "is_current",
			SurrogateKey: "version_id",
		},
	)
	equal(
		t,
		[]bool{f.LastWins, f.Logged, f.Aggregates[0].Logged, f.Aggregates[1].Logged},
		[]bool{true, true, true, false},
	)
	var texts, names []string
	conditions, values := f.Expressions()
	for _, e := range append(conditions, values...) {
		texts = append(texts, e.Label())
	}
	equal(t, texts, []string{
		`"op" = 'D'`, `"op" = 'T'`, `"op" = 'B'`, `"city" <> 'tëst' AND "Name" IS NOT NULL`, `"spend" > 0`,
		"lsn", `"op" <> 'D'`, "city", `LOWER("Name")`, `YEAR("at")`, "spend", "Name", `"spend" > 100`, "spend",
	})
	for _, group := range append(f.Aggregates[0].Groups, f.Aggregates[1].Groups...) {
		names = append(names, group.Name)
	}
	equal(t, names, []string{"city", "lower_name", "The Year", "big"})
}

func TestFullSettings(t *testing.T) {
	in := flow.Kafka{
		Brokers: []string{"a:9092", "b:9092"}, Topic: "in", TLS: true, CAFile: filepath.Join("flows", "ca.pem"),
		SASL: "plain", UserEnv: "SCD2C_KAFKA_USER", PasswordEnv: "SCD2C_KAFKA_PASSWORD",
	}
	out := in
	out.Topic = "out"
	equal(t, mustParse(t, full).Settings, flow.Settings{
		KeepUndo: flow.DefaultKeepUndo,
		SpecPath: filepath.Join("flows", "flow.yaml"), Quarantine: true, OnNewColumn: flow.IgnoreNewColumns,
		Source: flow.Source{
			Kafka: &in, Overlap: flow.DefaultOverlap, ClockSkew: flow.DefaultClockSkew,
			Written: []string{
				"delimiter: \t", "format: csv", "kafka.brokers: [a:9092, b:9092]", "kafka.ca_file: ca.pem",
				"kafka.sasl: plain", "kafka.topic: in", "null: NULL",
			},
			Reading: flow.Reading{Format: flow.CSV, Delimiter: "\t", Null: new("NULL")},
		},
		EmitEvery: map[string]time.Duration{"by_city": 10 * time.Second},
		Sinks: []flow.Sink{
			{Name: "audit", Partitions: 4, Dir: filepath.Join("flows", "out", "audit"), RawDir: "out/audit"},
			{
				Name:       "totals",
				Partitions: 1,
				Of:         "by_city",
				Table:      flow.TableName{Schema: "m", Name: "totals"},
				DB:         filepath.Join("flows", "mirror.duckdb"),
			},
			{Name: "topic", Partitions: 1, Kafka: &out},
			{Name: "remote", Partitions: 1, Table: flow.TableName{Name: "dim"}, DB: "mysql://app@db:3306/mart"},
			{Name: "own", Partitions: 1, Program: true},
		},
	})
}

func TestRoles(t *testing.T) {
	for lines, want := range map[string]string{
		"":                                  "Id:s seq:s Start Date:st v:st",
		"track: null":                       "Id:s seq:s Start Date:st v:st",
		"track: []":                         "Id:s seq:s Start Date:s v:s",
		"track: [SEQ]":                      "Id:s seq:st Start Date:s v:s",
		"track_except: v":                   "Id:s seq:s Start Date:st v:s",
		"store: v":                          "Id:s seq: Start Date: v:st",
		"valid_time: start date":            "Id:s seq:s Start Date:s v:st",
		"scd: 1\nignore_null_updates: true": "Id:s seq:s Start Date:si v:si",

		"on_new_column: add\ntrack: v\ncolumns: {id: int, seq: int}": "id:s seq:s Start Date:sf v:stf",
		"columns: {id: int, seq: int, no: int, 007: int, null: int, v: text, start date: date}\nexcept: [no, 007, " +
			"null]": "id:s seq:s no: 007: null: v:st start date:st",
	} {
		equal(t, roles(mustResolve(t, minimal+lines, Known{Columns: inferred})), want)
	}
}

func TestUnknownNamesWaitForTheColumns(t *testing.T) {
	for _, lines := range []string{"", "on_new_column: add\ncolumns: {id: int, seq: int}\n"} {
		_, err := mustParse(t, minimal+"where: w = 'a'\n"+lines).Resolve(Known{Columns: inferred})
		if err == nil || !strings.Contains(err.Error(), `flow.yaml:4:8: unknown column "w" in where`) {
			t.Errorf("got %v", err)
		}
	}
}

func TestInferredColumnsAreCheckedToo(t *testing.T) {
	for name, want := range map[string]string{
		"__scd2c_x": "reserved", "V": "appears twice", "__end_at": "two columns named", "": "is empty",
	} {
		_, err := mustParse(
			t,
			minimal,
		).Resolve(Known{Columns: append([]value.Column{{Name: name, Type: value.Int.Type()}}, inferred...)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestNames(t *testing.T) {
	s := mustParse(t, "target: t\nkeys: [a, b]\nsequence_by: [Start Date, commit-ts, op <> 'D', A]\nvalid_time: at")
	equal(t, s.Names(), []string{"a", "b", "Start Date", "commit-ts", "op", "at"})
	equal(t, s.HasColumns(), false)
	equal(t, mustParse(t, full).Names(), []string{"id", "lsn", "op", "at"})
}

func TestSnapshotVersion(t *testing.T) {
	const open = "target: t\nkeys: id\nsource: {snapshots: true}"
	const given = "target: t\nkeys: id\nsource: {snapshots: true, version_type: bigint}"
	date := Known{Columns: inferred, Version: value.Date.Type()}
	equal(t, mustResolve(t, open, Known{Columns: inferred}).Version, value.Timestamp.Type())
	equal(t, mustResolve(t, open+"\noutput: {open_end: 9999-12-31}", date).Output.OpenEnd, "9999-12-31")
	equal(t, mustResolve(t, given, date).Version, value.BigInt.Type())
	equal(t, mustResolve(t, minimal, date).Version, value.Type{})
	equal(
		t,
		[]value.Type{mustParse(t, open).VersionType(), mustParse(t, given).VersionType()},
		[]value.Type{{}, value.BigInt.Type()},
	)
}

func TestEnvelopes(t *testing.T) {
	for source, want := range map[string]string{
		"{format: debezium}": flow.DebeziumUnavailable, `{format: debezium, unavailable: ""}`: "",
		"{format: maxwell}": "",
	} {
		text := "target: t\nkeys: id\noutput: {open_end: 9999-12-31}\nsource: " + source
		f := mustResolve(t, text, Known{Columns: inferred})
		equal(t, f.LogOrdered(), true)
		equal(
			t,
			[]string{f.Unavailable, mustParse(t, text).Partial().Unavailable, f.Output.OpenEnd},
			[]string{want, want, "9999-12-31T00:00:00Z"},
		)
	}
}

func TestHoweverItIsSaved(t *testing.T) {
	encode := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(full)
		return text
	}
	want := mustResolve(t, full, Known{})
	for _, text := range []string{
		"\ufeff" + full, strings.ReplaceAll(full, "\n", "\r\n"), strings.ReplaceAll(full, "\n", "\r"),
		strings.TrimSpace(full),
		encode(unicode.LittleEndian, unicode.UseBOM), encode(unicode.BigEndian, unicode.UseBOM),
		"%YAML 1.2\n---\n" + full + "...\n", "# first\n---\n" + full + "---\n# nothing\n",
	} {
		equal(t, mustResolve(t, text, Known{}), want)
	}
	_, err := Parse("a.yaml", []byte(encode(unicode.LittleEndian, unicode.IgnoreBOM)))
	equal(t, err != nil && strings.Contains(err.Error(), "UTF-16 with a byte-order mark"), true)
}

func TestTabsInsideValuesAreKept(t *testing.T) {
	for _, where := range []string{
		"v\t= 'a\t b'\tor\tv = ''\t# c", "\"v =\t'a\t b' or v = ''\"", "'v = ''a\t b'' or v = '''''",
		">-\n  v = 'a\t b'\t\n  or v = ''",
	} {
		f := mustResolve(t, minimal+"\t\nwhere:\t"+where+"\nsource: {delimiter:\t\"\t\"}", Known{Columns: inferred})
		equal(t, []string{f.Where.Text, f.Source.Delimiter}, []string{"\"v\" = 'a\t b' OR \"v\" = ''", "\t"})
	}
}

func TestRestoreRefusesWhatItCannotHonour(t *testing.T) {
	stored, err := json.Marshal(mustResolve(t, full, Known{}).Meaning)
	if err != nil {
		t.Fatal(err)
	}
	for _, damaged := range []string{
		"", "{}", strings.Replace(string(stored), `"scd"`, `"later":1,"scd"`, 1),
		strings.Replace(string(stored), "LOWER", "LATER", 1), strings.Replace(string(stored), `["id"]`, `["x"]`, 1),
		strings.Replace(string(stored), `"\"lsn\""`, `""`, 1),
	} {
		if _, err := Restore([]byte(damaged)); err == nil {
			t.Errorf("accepted %s", damaged)
		}
	}
}
