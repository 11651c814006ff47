package walk

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c"
	"github.com/scd2c/scd2c/integration/internal/carrier"
	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// checkSink expects that a sink's changes, each taken once, give the rows that are shown.
func (w *walker) checkSink(want script.Target, sink script.Sink, shown []model.Row) {
	if sink.Kind == script.ToMirror {
		w.checkMirror(sink, shown)
	} else {
		rig.EqualRows(w.t, "the sink "+sink.Name+" of "+want.Spec, w.replay(want, sink), shown)
	}
}

// replay fails if a record is missing, comes twice, or removes a row that is not there.
func (w *walker) replay(want script.Target, sink script.Sink) []model.Row {
	var lines []string
	switch sink.Kind {
	case script.ToFolder:
		lines = w.SinkLines(sink.Name)
	case script.ToTopic:
		w.published = rig.TopicLines(w.topic(script.OutTopic))
		lines = w.published
	case script.ToProgram:
		lines = w.fetch(want.Spec, sink.Name)
	}
	records := rig.ParseRecords(w.t, lines)
	if w.turnTo(want.Spec).hasBlanks {
		for i, r := range records {
			records[i].Old = nullMember.ReplaceAll(r.Old, nil)
		}
	}
	return rig.Replay(w.t, records)
}

// nullMember is what forget makes of a waiting value. Without those, an old row is found by its key and its interval.
var nullMember = regexp.MustCompile(`,"\w+":null`)

func (w *walker) checkMirror(sink script.Sink, shown []model.Row) {
	var got, want []string
	if db := w.sourceDatabase(); slices.Contains(db.Tables(w.t), sink.Name) {
		got = db.Query(w.t, "SELECT "+strings.Join(sink.Columns, ", ")+" FROM "+sink.Name)
	}
	for _, row := range shown {
		want = append(want, strings.Join(carrier.Cells(row, sink.Columns, "NULL", strings.Clone), "|"))
	}
	slices.Sort(got)
	slices.Sort(want)
	rig.EqualLines(w.t, "the mirror", got, want)
}

// fetch takes a sink's changes as a Go program would, and returns all that it has ever had.
func (w *walker) fetch(spec, sink string) []string {
	m := w.turnTo(spec)
	flow, err := scd2c.Open(w.SpecPath, w.Address)
	rig.Must(w.t, err)
	rig.Must(w.t, flow.Deliver(context.Background(), sink, func(int) scd2c.Writer { return &collector{memory: m} }))
	return m.fetched
}

// collector spells the changes of a sink's only partition as a folder would have them.
type collector struct {
	*memory
	pid string
}

func (c *collector) Open(_ context.Context, pid string) error {
	c.pid = pid
	return nil
}

func (c *collector) Process(_ context.Context, recID int64, change scd2c.Change) error {
	line, err := json.Marshal(struct {
		PID      string `json:"pid"`
		RecID    int64  `json:"rec_id"`
		Old, New *scd2c.Row
	}{c.pid, recID, change.Old, change.New})
	c.fetched = append(c.fetched, string(line))
	return err
}

func (c *collector) Close(_ context.Context, err error) error { return err }
