package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/inspect"
	"github.com/scd2c/scd2c/internal/kafkaclient/kafkatest"
	"github.com/scd2c/scd2c/internal/runner"
)

// This file has the flow that the tests of crashes, streams and sinks share.

const peopleAggregate = `
aggregates:
  by_city:
    group_by: [city]
    measures: {people: count(*), total: sum(spend), top: max(spend)}
`

const peopleFeed = `
target: people
keys: [id]
sequence_by: seq
columns: {id: bigint, seq: bigint, name: text, city: text, spend: bigint, op: text}
except: [op]
track: [name, city]
delete_when: op = 'D'
`

const peopleSnapshots = `
target: people
keys: [id]
columns: {id: bigint, name: text, city: text, spend: bigint}
track: [name, city]
source: {snapshots: true}
`

const peopleSinks = `
sinks:
  audit: {dir: out/audit, partitions: 2}
  totals: {of: by_city, dir: out/totals}
`

const peopleHeader = "id,seq,name,city,spend,op\n"

// people is a flow together with what the model says that it must hold.
type people struct {
	*rig.Flow
	t         *testing.T
	random    *rand.Rand
	sequences []int // not used yet, in random order
	events    []model.Event
	snapshots []model.Snapshot
	files     int

	mirror *rig.Database
	topic  *kafkatest.Topic
}

func newPeople(t *testing.T, engine, spec string) *people {
	t.Parallel()
	return morePeople(t, engine, spec)
}

// morePeople is newPeople for a test that is parallel already.
func morePeople(t *testing.T, engine, spec string) *people {
	random := rand.New(rand.NewPCG(1, 2))
	return &people{Flow: rig.NewFlow(t, engine, spec), t: t, random: random, sequences: random.Perm(50_000)}
}

// everySink returns the spec's directories, a mirror on another engine, and a topic.
func (p *people) everySink() string {
	other := rig.DuckDB
	if p.Engine == rig.DuckDB && os.Getenv("SCD2C_TEST_MYSQL") != "" {
		other = rig.MySQL
	}
	p.mirror, p.topic = new(rig.NewDatabase(p.t, other)), new(kafkatest.New(p.t, 2))
	return peopleSinks + fmt.Sprintf("  copy: {table: people, db: %q, partitions: 2}\n  events: {kafka: %s, partitions: 2}\n", p.mirror.Address, topicKeys(*p.topic))
}

func topicKeys(topic kafkatest.Topic) string {
	return fmt.Sprintf(`{brokers: ["%s"], topic: %s}`, strings.Join(topic.Brokers, `", "`), topic.Topic)
}

func (p *people) values() model.Row {
	return model.Row{"name": []string{"Ann", "ann", "Bo"}[p.random.IntN(3)], "city": []string{"Oslo", "Rome", "Graz"}[p.random.IntN(3)], "spend": strconv.Itoa(p.random.IntN(50))}
}

func (p *people) sequence() int64 {
	next := p.sequences[0]
	p.sequences = p.sequences[1:]
	return int64(next + 1)
}

// lines makes up events, many of them late, and tells the model of them.
func (p *people) lines(count int) (lines []string) {
	for range count {
		seq, op := p.sequence(), "U"
		event := model.Event{Key: strconv.Itoa(p.random.IntN(12)), Sequence: []int64{seq}, Values: p.values()}
		if event.Values["seq"] = strconv.FormatInt(seq, 10); p.random.IntN(6) == 0 {
			event.Action, op = model.Delete, "D"
		}
		p.events = append(p.events, event)
		lines = append(lines, fmt.Sprintf("%s,%d,%s,%s,%s,%s\n", event.Key, seq, event.Values["name"], event.Values["city"], event.Values["spend"], op))
	}
	return lines
}

func (p *people) csv(count int) string { return peopleHeader + strings.Join(p.lines(count), "") }

// batch writes a file of new events.
func (p *people) batch() string {
	p.files++
	return p.Write(fmt.Sprintf("feed/%04d.csv", p.files), p.csv(10))
}

// snapshot writes one of ten rows, which may be late.
func (p *people) snapshot() string {
	snapshot, text := model.Snapshot{Version: p.sequence(), Rows: map[string]model.Row{}}, "id,name,city,spend\n"
	for _, id := range p.random.Perm(15)[:10] {
		row := p.values()
		snapshot.Rows[strconv.Itoa(id)] = row
		text += fmt.Sprintf("%d,%s,%s,%s\n", id, row["name"], row["city"], row["spend"])
	}
	p.snapshots = append(p.snapshots, snapshot)
	p.events = model.Events(p.snapshots)
	return p.Write(fmt.Sprintf("feed/people-%d.csv", snapshot.Version), text)
}

func (p *people) history() []model.Version {
	history, err := model.Flow{Stored: []string{"seq", "name", "city", "spend"}, Tracked: []string{"name", "city"}}.History(p.events)
	rig.Must(p.t, err)
	return history
}

// wantedRows, like every list of rows here, is sorted, and has each row as fmt prints a model.Row.
func (p *people) wantedRows() (rows []string) {
	for _, version := range p.history() {
		row := maps.Clone(version.Values)
		if row["id"], row["__START_AT"] = version.Key, fmt.Sprint(version.Start); !version.Current {
			row["__END_AT"] = fmt.Sprint(version.End)
		}
		rows = append(rows, fmt.Sprint(row))
	}
	return slices.Sorted(slices.Values(rows))
}

func (p *people) wantedGroups() (rows []string) {
	for _, g := range model.GroupBy(p.history(), nil, "city") {
		rows = append(rows, fmt.Sprint(model.Row{"city": g.By["city"], "people": fmt.Sprint(len(g.Rows)), "total": g.Sum("spend").RatString(), "top": g.Max("spend").RatString()}))
	}
	return slices.Sorted(slices.Values(rows))
}

func (p *people) printedRow(object []byte) string {
	var cells map[string]json.RawMessage
	rig.Must(p.t, json.Unmarshal(object, &cells))
	row := model.Row{}
	for name, cell := range cells {
		if string(cell) != "null" {
			row[name] = strings.Trim(string(cell), `"`)
		}
	}
	return fmt.Sprint(row)
}

// shown returns no rows for a flow that has no batch.
func (p *people) shown(args ...string) (rows []string) {
	p.t.Helper()
	r := p.Try("show", append(args, "--format", "jsonl")...)
	if r.Code != 0 && !strings.Contains(r.Stderr, "has no batch") && !strings.Contains(r.Stderr, "there is no DuckDB file") {
		p.t.Fatalf("show: %s", r.Stderr)
	}
	for line := range strings.Lines(r.Stdout) {
		rows = append(rows, p.printedRow([]byte(line)))
	}
	return slices.Sorted(slices.Values(rows))
}

func (p *people) same(what string, got, want []string) {
	p.t.Helper()
	if !slices.Equal(got, want) {
		p.t.Fatalf("%s has:\n%s\nbut should have:\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// says checks a command's exit code, and a part of its messages.
func (p *people) says(r rig.Result, code int, message string) {
	p.t.Helper()
	if r.Code != code || !strings.Contains(r.Stderr, message) {
		p.t.Fatalf("wanted exit code %d and %q, but got %d:\n%s%s", code, message, r.Code, r.Stdout, r.Stderr)
	}
}

type sinkRecord struct {
	PID      string          `json:"pid"`
	RecID    int64           `json:"rec_id"`
	Old, New json.RawMessage `json:",omitempty"`
}

func (p *people) records(lines []string) []sinkRecord {
	records := make([]sinkRecord, len(lines))
	for i, line := range lines {
		rig.Must(p.t, json.Unmarshal([]byte(line), &records[i]))
	}
	return records
}

// written returns the lines in a directory sink, in the order of their pids.
func (p *people) written(sink string) (lines []string) {
	paths, err := filepath.Glob(filepath.Join(p.Dir, "out", sink, "*.jsonl"))
	rig.Must(p.t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		rig.Must(p.t, err)
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines
}

// replayed does what docs/sinks.md tells a consumer to, and fails at a record that is missing or comes twice.
func (p *people) replayed(records []sinkRecord) (rows []string) {
	p.t.Helper()
	slices.SortStableFunc(records, func(a, b sinkRecord) int { return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.RecID, b.RecID)) })
	counts, start := map[string]int64{}, ""
	for _, r := range records {
		if r.RecID != counts[r.PID] {
			p.t.Fatalf("pid %s has record %d where %d belongs", r.PID, r.RecID, counts[r.PID])
		}
		counts[r.PID]++
		if rest, whole := strings.CutSuffix(r.PID, "-whole"); whole && rest[:strings.LastIndex(rest, "-")] != start {
			rows, start = nil, rest[:strings.LastIndex(rest, "-")]
		}
		if string(r.Old) != "null" {
			i := slices.Index(rows, p.printedRow(r.Old))
			if i < 0 {
				p.t.Fatalf("record %d of %s removes %s, which is not there", r.RecID, r.PID, r.Old)
			}
			rows = slices.Delete(rows, i, i+1)
		}
		if string(r.New) != "null" {
			rows = append(rows, p.printedRow(r.New))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func (p *people) mirrored() (rows []string) {
	columns := []string{"id", "seq", "name", "city", "spend", "__START_AT", "__END_AT"}
	for _, line := range p.mirror.Query(p.t, `SELECT "`+strings.Join(columns, `", "`)+`" FROM people`) {
		row := model.Row{}
		for i, cell := range strings.Split(line, "|") {
			if cell != "NULL" {
				row[columns[i]] = cell
			}
		}
		rows = append(rows, fmt.Sprint(row))
	}
	return slices.Sorted(slices.Values(rows))
}

func (p *people) status() (status inspect.Status) {
	p.t.Helper()
	rig.Must(p.t, json.Unmarshal([]byte(p.Do("status", "--json")), &status))
	return status
}

// check compares the target, the aggregate and every sink with the model, and expects an empty log.
func (p *people) check() {
	p.t.Helper()
	rows := p.wantedRows()
	p.same("the target", p.shown(), rows)
	p.same("the aggregate", p.shown("by_city"), p.wantedGroups())
	p.same("the sink audit", p.replayed(p.records(p.written("audit"))), rows)
	p.same("the sink totals", p.replayed(p.records(p.written("totals"))), p.wantedGroups())
	if p.mirror != nil {
		p.same("the mirror", p.mirrored(), rows)
	}
	if p.topic != nil {
		var lines []string
		for _, message := range p.topic.Committed() {
			lines = append(lines, string(message.Value))
		}
		p.same("the topic", p.replayed(p.records(lines)), rows)
	}
	if status := p.status(); status.LogRows > 0 {
		p.t.Fatalf("the log is not trimmed: %+v", status)
	}
}

// run carries out a job below the command line, and returns the summary of each batch.
func (p *people) run(options engine.Options, job runner.Job) (summaries []runner.Summary, err error) {
	options.Wait, job.Report = engine.DefaultWait, func(s runner.Summary) { summaries = append(summaries, s) }
	err = runner.Run(context.Background(), p.Config(options), job)
	return summaries, err
}
