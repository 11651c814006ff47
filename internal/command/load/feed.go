package load

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/logorder"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/store"
)

// feed is what the rows of one batch pass through between the reader and the input table.
type feed struct {
	*Input
	columns []format.Column
	doubts  doubts

	// Of change-capture messages.
	log      *logorder.Log // nil for plain rows
	table    string        // that they name
	knownLog string        // what is known of their log, with this batch

	moves moves // of a captured log

	// Of messages that are plain rows.
	lastKeys  map[int32][]value.Value // by partition
	otherKeys bool                    // a message's key was a single value, and not its row's key
}

// openFeed starts the batch's rows afresh.
func (in *Input) openFeed(ctx context.Context, id string, config *format.Config) error {
	f := in.flow()
	config.Tombstones = true
	in.Close()
	in.feed = feed{
		Input: in, columns: config.Columns, doubts: newDoubts(in.Session.Conn, f, config.Columns),
		table: in.Positions[store.FeedTable], lastKeys: map[int32][]value.Value{},
		moves: moves{numbers: map[string]int64{}},
	}
	if !f.Envelope || f.Source.Captures() {
		return nil
	}
	undone, err := in.UndoneLoads(ctx)
	if err != nil {
		return err
	}
	stored := cmp.Or(in.Positions[store.FeedLog], in.resumedLog)
	log, err := logorder.Open(f, config, stored, in.batch.Location)
	if err != nil {
		return err
	}
	log.Begin(id, undone)
	log.InOrder = in.batch.Unreplayable || in.Options.Retry
	log.Adopted = log.Adopted || stored == "" && in.Session.State.HasBatches()
	in.feed.log = log
	return nil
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
			err = d.checkTable(part, row)
		}
		if err == nil {
			d.log.Table = d.table
			position, keep, err = d.log.Place(part, row, message)
		}
		if stamp != nil && (stamp.Tombstone || row.Event.Action == format.Truncate) {
			d.setValidTime(row.Values, stamp.Committed)
		}
	case d.flow().Source.Captures(): // its order needs no checks
		if stamp != nil {
			position = logorder.Values(d.flow().Source.Epoch, stamp)
		}
		err = d.takeUnchanged(program.Arrival(part, row.Line, row.Index), row)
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
	f := d.flow()
	for i, c := range d.columns {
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
	d.log.OtherTables = d.log.OtherTables || d.otherTable != ""
	stored, due, err := d.log.Close(slices.ContainsFunc(d.batch.Parts, isBehind))
	if err != nil {
		return err
	}
	d.knownLog = stored
	for _, kind := range d.log.Doubts {
		d.doubts.kinds[kind] = true
	}
	for i, cut := range due {
		row := program.Row{
			Arrival: program.Arrival(0, 0, i+1), Values: make([]value.Value, len(d.columns)),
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

// checkTable keeps the rows of two tables apart even when they come in different batches.
func (d *feed) checkTable(part int, row *format.Row) error {
	table := row.Event.Table
	d.matched = d.matched || table != ""
	if table == "" || table == d.table {
		return nil
	}
	if d.table != "" && d.flow().Source.OnlyTable == "" {
		return diag.Data.Errorf("%s: this change is to the table %q, but the flow has had those of %q",
			d.batch.Location(part, row.Line), table, d.table).
			WithHint("set source.only_table to the one that the flow follows%s", record.PartitionsHint)
	}
	d.table = table
	return nil
}

// takePlain follows messages that are plain rows. A tombstone is a delete if it has a sequence, as it
// has when that is the broker's own. Otherwise it is in doubt. It reports false for one that is no event.
func (d *feed) takePlain(row *format.Row, message format.Message) (keep bool) {
	f, columns := d.flow(), d.columns
	isBare := !bytes.ContainsRune(message.Key, '{')
	if row.Event.Action != format.Delete {
		keys := d.lastKeys[message.Partition][:0]
		for i, c := range columns {
			if c.Key {
				keys = append(keys, row.Values[i])
			}
		}
		d.lastKeys[message.Partition] = keys
		d.otherKeys = d.otherKeys || isBare && len(message.Key) > 0 && len(keys) == 1 &&
			string(bytes.Trim(message.Key, `"`)) != keys[0].Text
		return true
	}
	if isBare && d.otherKeys {
		row.Problem = json.UnreadableTombstone(message)
	}
	keys, known := d.lastKeys[message.Partition]
	delete(d.lastKeys, message.Partition)
	if message.Follows && known {
		row.Problem, row.Malformed = nil, false
		for i, c := range columns {
			if c.Key {
				row.Values[i], keys = keys[0], keys[1:]
			}
		}
	} else if message.Follows && row.Problem != nil && !f.DeleteWhen.IsZero() {
		return false // its delete ended the last batch
	}
	for i, c := range columns {
		if f.FeedsOrder(c.Name) && !row.Values[i].Valid {
			row.Doubts = append(row.Doubts, record.Doubt{Kind: flow.UnplacedTombstone})
			return !message.Repeat
		}
	}
	return true
}
