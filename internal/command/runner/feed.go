package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/logorder"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// This file has what the runner keeps track of for a change-capture feed: its table, and its log.

// resumeLog finds what to judge the next messages by, for a flow that has stored nothing of its log.
func (r *run) resumeLog(ctx context.Context, f *flow.Flow) error {
	r.resumedLog = ""
	if !f.OldOrder() || !r.session.State.HasBatches() {
		return nil
	}
	if r.positions[store.FeedLog] == "" {
		survey, err := r.session.Store().SurveyLog(ctx, schema.New(f))
		if survey == nil {
			return err
		}
		r.resumedLog = logorder.Resume(f, survey, r.positions[store.Kafka] != "")
	}
	return nil
}

func (r *run) storedLog() string { return cmp.Or(r.positions[store.FeedLog], r.resumedLog) }

// feed is what the rows of one batch pass through between the reader and the input table.
type feed struct {
	*attempt
	log    *logorder.Log // nil for plain rows
	doubts doubts

	// Of a topic of plain rows.
	lastKeys  map[int32][]value.Value // by partition
	otherKeys bool                    // a message's key was a single value, and not its row's key
}

// openFeed starts the batch's rows afresh.
func (a *attempt) openFeed(ctx context.Context, config *format.Config) (*feed, error) {
	r, f := a.run, a.run.flow()
	a.closeFeed()
	config.Tombstones = true
	a.feedTable = r.positions[store.FeedTable]
	a.feed = &feed{attempt: a, lastKeys: map[int32][]value.Value{}, doubts: doubts{
		conn: r.session.Conn, flow: f, columns: config.Columns, kinds: map[flow.Doubt]bool{}, lacking: map[int]int64{},
	}}
	if !f.Envelope {
		return a.feed, nil
	}
	undone, err := r.undoneLoads(ctx)
	if err != nil {
		return nil, err
	}
	log, err := logorder.Open(f, config, r.storedLog(), a.batch.Location)
	if err != nil {
		return nil, err
	}
	log.Begin(a.id, undone)
	log.InOrder = a.batch.Unreplayable || r.job.Quarantined
	log.Adopted = log.Adopted || r.storedLog() == "" && r.session.State.HasBatches()
	a.feed.log = log
	return a.feed, nil
}

func (a *attempt) closeFeed() {
	if a.feed != nil {
		a.feed.doubts.close()
	}
}

// take gives a row its position and its doubts, or reports that it is no event. It may make the row bad.
func (d *feed) take(part int, row *format.Row) (position [4]value.Value, keep bool, err error) {
	var message *format.Message
	if messageAt := d.batch.Parts[part].Message; messageAt != nil {
		message = new(messageAt(row.Line))
	}
	stamp, keep := row.Event.Stamp, true
	switch {
	case d.log != nil:
		if stamp == nil || !stamp.DDL {
			err = d.checkFeedTable(part, row)
		}
		if err == nil {
			d.log.Table = d.feedTable
			position, keep, err = d.log.Place(part, row, message)
		}
		if stamp != nil && (stamp.Tombstone || row.Event.Action == format.Truncate) {
			d.setValidTime(row.Values, stamp.Committed)
		}
	case message != nil:
		keep = d.takePlain(row, *message)
	}
	if err != nil || !keep {
		return position, false, err
	}
	return position, true, d.doubts.take(program.Arrival(part, row.Line, row.Index), row)
}

// setValidTime is for an event that has no row.
func (d *feed) setValidTime(values []value.Value, at time.Time) {
	f := d.run.flow()
	for i, c := range d.doubts.columns {
		if c.Name == f.ValidTime && f.TakesMessageTime() && !values[i].Valid {
			values[i], _ = value.OfTime(at, c.Type) // without one the row is bad
		}
	}
}

// finish makes the last checks, and adds the truncates that have become due.
func (d *feed) finish(add func(*program.Row) error) error {
	if d.log == nil {
		return d.doubts.finish()
	}
	isBehind := func(part format.Source) bool { return part.Message != nil && part.Message(0).Behind }
	d.log.OtherTables = d.log.OtherTables || d.run.otherTable != ""
	stored, due, err := d.log.Close(slices.ContainsFunc(d.batch.Parts, isBehind))
	if err != nil {
		return err
	}
	d.feedLog = stored
	for _, kind := range d.log.Doubts {
		d.doubts.kinds[kind] = true
	}
	for i, cut := range due {
		row := program.Row{
			Arrival: program.Arrival(0, 0, i+1), Values: make([]value.Value, len(d.doubts.columns)),
			Action: value.Of(string(format.Truncate)), Position: cut.Position,
		}
		row.Time, err = value.OfTime(cut.Time, value.TimestampTZ.Type())
		d.setValidTime(row.Values, cut.Time)
		if err == nil && cut.Doubted {
			err = d.doubts.add(row.Arrival, record.Doubt{Kind: flow.SnapshotEnd})
		}
		if err := cmp.Or(err, add(&row)); err != nil {
			return err
		}
	}
	return nil
}

// checkFeedTable keeps the rows of two tables apart even when they come in different batches.
func (a *attempt) checkFeedTable(part int, row *format.Row) error {
	table := row.Event.Table
	a.run.matched = a.run.matched || table != ""
	if table == "" || table == a.feedTable {
		return nil
	}
	if a.feedTable != "" && a.run.flow().Source.OnlyTable == "" {
		return diag.Data.Errorf("%s: this change is to the table %q, but the flow has had those of %q",
			a.batch.Location(part, row.Line), table, a.feedTable).
			WithHint("set source.only_table to the one that the flow follows%s", record.PartitionsHint)
	}
	a.feedTable = table
	return nil
}

// leftOut hears of a table that source.only_table left out.
func (r *run) leftOut(table string) { r.otherTable = cmp.Or(r.otherTable, table) }

// onlyTableUnproven reports whether source.only_table has yet to match a row, in this run or an earlier one.
func (r *run) onlyTableUnproven() bool {
	only := r.session.Spec.Settings.Source.OnlyTable
	return only != "" && !r.matched && !record.IsTable(only, r.positions[store.FeedTable])
}

func (r *run) warnOfOnlyTable() {
	if r.otherTable != "" && r.onlyTableUnproven() {
		r.warnings.warn(fmt.Sprintf("no row so far is of source.only_table %q; there are rows of %s\nhint: if the name is wrong, correct it, and the input is read again",
			r.session.Spec.Settings.Source.OnlyTable, diag.Quote(r.otherTable)))
	}
}
