// Package people has the flow that the tests of crashes, streams and connections share.
package people

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// StoredWrites matches the statements that change the target, the aggregate or scd2c's tables for them.
var StoredWrites = regexp.MustCompile(`^(COMMIT|(INSERT INTO|UPDATE|DELETE FROM) .(people|by_city))`)

const Aggregate = `
aggregates:
  by_city:
    group_by: [city]
    measures: {people: count(*), total: sum(spend), top: max(spend)}
`

const Feed = `
target: people
keys: [id]
sequence_by: seq
columns: {id: bigint, seq: bigint, name: text, city: text, spend: bigint, op: text}
except: [op]
track: [name, city]
delete_when: op = 'D'
`

const Snapshots = `
target: people
keys: [id]
columns: {id: bigint, name: text, city: text, spend: bigint}
track: [name, city]
source: {snapshots: true}
`

const Sinks = `
sinks:
  audit: {dir: out/audit, partitions: 2}
  totals: {of: by_city, dir: out/totals}
`

const Header = "id,seq,name,city,spend,op\n"

// Flow is a flow together with what the model says that it must hold.
type Flow struct {
	*rig.Flow
	T         *testing.T
	Random    *rand.Rand
	sequences []int // not used yet, in random order
	Events    []model.Event
	snapshots []model.Snapshot
	files     int

	Mirror *rig.Database
	Topic  *kafkatest.Topic
}

// New marks the test as parallel, and makes a flow.
func New(t *testing.T, engine, spec string) *Flow {
	t.Parallel()
	return NewSerial(t, engine, spec)
}

// NewSerial is New for a test that is not parallel, or is so already.
func NewSerial(t *testing.T, engine, spec string) *Flow {
	random := rand.New(rand.NewPCG(1, 2))
	return &Flow{Flow: rig.NewFlow(t, engine, spec), T: t, Random: random, sequences: random.Perm(50_000)}
}

// EverySink returns the spec's directories, a mirror on another engine, and a topic.
func (p *Flow) EverySink() string {
	other := rig.DuckDB
	if p.Engine == rig.DuckDB && rig.Has(rig.MySQL) {
		other = rig.MySQL
	} else if p.Engine == rig.MariaDB && rig.Has(rig.Postgres) {
		other = rig.Postgres
	}
	p.Mirror, p.Topic = new(rig.NewDatabase(p.T, other)), new(kafkatest.New(p.T, 2))
	return Sinks + fmt.Sprintf("  copy: {table: people, db: %q, partitions: 2}\n  events: {kafka: %s, partitions: 2}\n",
		p.Mirror.Address, rig.TopicKeys(*p.Topic))
}

func (p *Flow) values() model.Row {
	return model.Row{
		"name": []string{"Ann", "ann", "Bo"}[p.Random.IntN(3)],
		"city": []string{"Oslo", "Rome", "Graz"}[p.Random.IntN(3)], "spend": strconv.Itoa(p.Random.IntN(50)),
	}
}

func (p *Flow) sequence() int64 {
	next := p.sequences[0]
	p.sequences = p.sequences[1:]
	return int64(next + 1)
}

// Lines makes up events, many of them late, and tells the model of them.
func (p *Flow) Lines(count int) (lines []string) {
	for range count {
		seq, op := p.sequence(), "U"
		event := model.Event{Key: strconv.Itoa(p.Random.IntN(12)), Sequence: []int64{seq}, Values: p.values()}
		event.Values["seq"] = strconv.FormatInt(seq, 10)
		if p.Random.IntN(6) == 0 {
			event.Action, op = model.Delete, "D"
		}
		p.Events = append(p.Events, event)
		lines = append(lines, fmt.Sprintf("%s,%d,%s,%s,%s,%s\n", event.Key, seq, event.Values["name"],
			event.Values["city"], event.Values["spend"], op))
	}
	return lines
}

func (p *Flow) CSV(count int) string { return Header + strings.Join(p.Lines(count), "") }

// Batch writes a file of new events.
func (p *Flow) Batch() string {
	p.files++
	return p.Write(fmt.Sprintf("feed/%04d.csv", p.files), p.CSV(10))
}

// Snapshot writes one of ten rows, which may be late.
func (p *Flow) Snapshot() string {
	snapshot, text := model.Snapshot{Version: p.sequence(), Rows: map[string]model.Row{}}, "id,name,city,spend\n"
	for _, id := range p.Random.Perm(15)[:10] {
		row := p.values()
		snapshot.Rows[strconv.Itoa(id)] = row
		text += fmt.Sprintf("%d,%s,%s,%s\n", id, row["name"], row["city"], row["spend"])
	}
	p.snapshots = append(p.snapshots, snapshot)
	p.Events = model.Flow{Stored: []string{"name", "city", "spend"}}.Events(p.snapshots)
	return p.Write(fmt.Sprintf("feed/people-%d.csv", snapshot.Version), text)
}

var Table = strings.NewReplacer("{id:", "{n: bigint, id:", "[op]", "[op, n]").Replace(Feed) +
	"source: {table: changes, cursor: n}\n"

const TableDDL = "CREATE TABLE changes (n BIGINT PRIMARY KEY, id BIGINT, seq BIGINT, name TEXT, " +
	"city TEXT, spend BIGINT, op TEXT)"

// Insertion adds new events to the table changes, with cursor values from first on.
func (p *Flow) Insertion(first, count int) string {
	var rows []string
	for i, line := range p.Lines(count) {
		c := strings.Split(strings.TrimSpace(line), ",")
		rows = append(rows, fmt.Sprintf("(%d, %s, %s, '%s', '%s', %s, '%s')", first+i, c[0], c[1],
			c[2], c[3], c[4], c[5]))
	}
	return "INSERT INTO changes (n, id, seq, name, city, spend, op) VALUES " + strings.Join(rows, ", ")
}

// Messages are new events as JSON.
func (p *Flow) Messages(count int) (messages []string) {
	for _, line := range p.Lines(count) {
		c := strings.Split(strings.TrimSpace(line), ",")
		messages = append(messages, fmt.Sprintf(`{"id":%s,"seq":%s,"name":%q,"city":%q,"spend":%s,"op":%q}`,
			c[0], c[1], c[2], c[3], c[4], c[5]))
	}
	return messages
}

// WiderBatch has one more column, which is NULL in all but a delete, so the model need not know of it.
func (p *Flow) WiderBatch() string {
	text := strings.ReplaceAll(p.CSV(10), "\n", ",\n")
	return p.Write("wider.csv", strings.Replace(text, "op,\n", "op,note\n", 1)+"99,1,,,,D,gone\n")
}

func (p *Flow) History() []model.Version {
	history, err := model.Flow{
		Stored: []string{"seq", "name", "city", "spend"}, Tracked: []string{"name", "city"},
	}.History(p.Events)
	rig.Must(p.T, err)
	return history
}

// WantedRows, like every list of rows here, is as model.Lines gives it.
func (p *Flow) WantedRows() []string {
	var rows []model.Row
	for _, version := range p.History() {
		row := maps.Clone(version.Values)
		row["id"], row["__START_AT"] = version.Key, fmt.Sprint(version.Start)
		if !version.Current {
			row["__END_AT"] = fmt.Sprint(version.End)
		}
		rows = append(rows, row)
	}
	return model.Lines(rows)
}

func (p *Flow) WantedGroups() []string {
	var rows []model.Row
	for _, g := range model.GroupBy(p.History(), nil, "city") {
		rows = append(rows, model.Row{
			"city": g.By["city"], "people": fmt.Sprint(len(g.Rows)), "total": g.Sum("spend").RatString(),
			"top": g.Max("spend").RatString(),
		})
	}
	return model.Lines(rows)
}

// Shown returns no rows for a flow that has no batch.
func (p *Flow) Shown(args ...string) []string {
	p.T.Helper()
	r := p.Try("show", append(args, "--format", "jsonl")...)
	if r.Code != 0 && !strings.Contains(r.Stderr, "has no batch") &&
		!strings.Contains(r.Stderr, "there is no DuckDB file") {
		p.T.Fatalf("show: %s", r.Stderr)
	}
	return model.Lines(rig.ParseRows(p.T, r.Stdout))
}

func (p *Flow) Mirrored() []string {
	var rows []model.Row
	columns := []string{"id", "seq", "name", "city", "spend", "__START_AT", "__END_AT"}
	for _, line := range p.Mirror.Query(p.T, `SELECT "`+strings.Join(columns, `", "`)+`" FROM people`) {
		row := model.Row{}
		for i, cell := range strings.Split(line, "|") {
			if cell != "NULL" {
				row[columns[i]] = cell
			}
		}
		rows = append(rows, row)
	}
	return model.Lines(rows)
}

// Check compares the target, the aggregate and every sink with the model, and expects an empty log.
func (p *Flow) Check() {
	p.T.Helper()
	rows := p.WantedRows()
	rig.EqualLines(p.T, "the target", p.Shown(), rows)
	rig.EqualLines(p.T, "the aggregate", p.Shown("by_city"), p.WantedGroups())
	rig.EqualLines(p.T, "the sink audit", model.Lines(p.SinkRows("audit")), rows)
	rig.EqualLines(p.T, "the sink totals", model.Lines(p.SinkRows("totals")), p.WantedGroups())
	if p.Mirror != nil {
		rig.EqualLines(p.T, "the mirror", p.Mirrored(), rows)
	}
	if p.Topic != nil {
		rig.EqualLines(p.T, "the topic", model.Lines(rig.Replay(p.T, rig.ParseRecords(p.T, rig.TopicLines(*p.Topic)))),
			rows)
	}
	if status := p.Status(); status.LogRows > 0 {
		p.T.Fatalf("the log is not trimmed: %+v", status)
	}
}

// Run carries out a job below the command line, and returns the summary of each batch.
func (p *Flow) Run(options engine.Options, job runner.Job) (summaries []runner.Summary, err error) {
	options.Wait, job.Report = engine.DefaultWait, func(s runner.Summary) { summaries = append(summaries, s) }
	err = runner.Run(context.Background(), p.Config(options), job)
	return summaries, err
}
