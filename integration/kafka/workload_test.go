package kafka

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

const itemsDDL = "CREATE TABLE items (id BIGINT PRIMARY KEY, name VARCHAR(20), price DECIMAL(9,2), due DATE, body TEXT)"

var columns = []string{"name", "price", "due", "body"}

// Transactions overlap, each in a lane of keys of its own. One goroutine plays them all, so none may wait for a lock.
// A row that nobody changes follows each lane, lest a lock on a gap reach into the next.
const lanes, laneKeys, laneWidth = 3, 8, 100

// workload changes the table items at random, and keeps its own account of what it has committed.
type workload struct {
	t      *testing.T
	db     *sql.DB
	random *rand.Rand
	open   [lanes]*transaction
	// A change of key writes the large value again, unless this is set.
	movesKeepBody bool

	rows    table
	account []commit
}

type table map[string]model.Row

func (rows table) apply(changes ...model.Event) {
	for _, change := range changes {
		switch change.Action {
		case model.Upsert:
			rows[change.Key] = change.Values
		case model.Delete:
			delete(rows, change.Key)
		case model.Truncate:
			clear(rows)
		}
	}
}

// commit is a transaction that took effect at some moment between two times.
type commit struct {
	changes  []model.Event
	from, to time.Time
	grain    time.Duration // to which Debezium rounds its time down
}

type transaction struct {
	*sql.Tx
	lane       int
	changes    []model.Event
	savepoints []int // how many changes came before each
}

// newWorkload fills the table with the rows that exist before the start. Its first commit has them.
func newWorkload(t *testing.T, source rig.Database, seed uint64) *workload {
	w := &workload{t: t, db: source.Open(t), random: rand.New(rand.NewPCG(seed, 0)), rows: table{}}
	t.Cleanup(func() { rig.Must(t, w.db.Close()) })
	w.refill()
	return w
}

func (w *workload) refill() {
	tx := w.begin(0)
	for lane := range lanes {
		for _, id := range append(w.random.Perm(laneKeys)[:laneKeys/2], laneKeys) {
			if key := strconv.Itoa(lane*laneWidth + id); w.rows[key] == nil {
				w.insert(tx, key, w.row())
			}
		}
	}
	w.commit(tx)
}

// play takes so many steps, and ends the transactions that are then open.
func (w *workload) play(steps int) {
	for range steps {
		lane := w.random.IntN(lanes)
		if w.open[lane] == nil {
			w.open[lane] = w.begin(lane)
		}
		w.step(w.open[lane])
	}
	for _, tx := range w.open {
		if tx != nil {
			w.commit(tx)
		}
	}
}

func (w *workload) step(tx *transaction) {
	switch roll := w.random.IntN(100); {
	case roll < 16:
		w.commit(tx)
	case roll < 19:
		rig.Must(w.t, tx.Rollback())
		w.open[tx.lane] = nil
	case roll < 26:
		w.exec(tx, fmt.Sprint("SAVEPOINT s", len(tx.savepoints)))
		tx.savepoints = append(tx.savepoints, len(tx.changes))
	case roll < 33 && len(tx.savepoints) > 0:
		i := w.random.IntN(len(tx.savepoints))
		w.exec(tx, fmt.Sprint("ROLLBACK TO SAVEPOINT s", i))
		tx.changes, tx.savepoints = tx.changes[:tx.savepoints[i]], tx.savepoints[:i+1]
	default:
		w.change(tx)
	}
}

func (w *workload) change(tx *transaction) {
	rows := maps.Clone(w.rows)
	rows.apply(tx.changes...)
	key, other := w.key(tx), w.key(tx)
	if len(tx.changes) > 0 && w.random.IntN(3) == 0 && tx.changes[len(tx.changes)-1].Key != "" {
		key = tx.changes[len(tx.changes)-1].Key
	}
	old := rows[key]
	switch roll := w.random.IntN(10); {
	case old == nil:
		w.insert(tx, key, w.row())
	case roll < 2:
		w.exec(tx, "DELETE FROM items WHERE id = "+key, model.Event{Action: model.Delete, Key: key})
	case roll < 5 && rows[other] == nil:
		set := "id = " + other
		if !w.movesKeepBody {
			set += ", body = " + literal(old, "body")
		}
		w.exec(tx, "UPDATE items SET "+set+" WHERE id = "+key,
			model.Event{Action: model.Delete, Key: key}, model.Event{Key: other, Values: old})
	case roll < 7: // there and back
		column := columns[w.random.IntN(len(columns))]
		w.update(tx, key, w.update(tx, key, old, column, w.row()), column, old)
	default:
		w.update(tx, key, old, columns[w.random.IntN(len(columns))], w.row())
	}
}

func (w *workload) insert(tx *transaction, key string, row model.Row) {
	values := []string{key}
	for _, column := range columns {
		values = append(values, literal(row, column))
	}
	w.exec(tx, "INSERT INTO items VALUES ("+strings.Join(values, ", ")+")", model.Event{Key: key, Values: row})
}

// update gives one column the value that it has in another row, and returns the result.
func (w *workload) update(tx *transaction, key string, old model.Row, column string, from model.Row) model.Row {
	row := maps.Clone(old)
	delete(row, column)
	if value, given := from[column]; given {
		row[column] = value
	}
	w.exec(tx, "UPDATE items SET "+column+" = "+literal(row, column)+" WHERE id = "+key,
		model.Event{Key: key, Values: row})
	return row
}

// truncate empties the table and fills it again. PostgreSQL does so among a transaction's other changes.
// For MySQL it is DDL, whose time Debezium gives in milliseconds.
func (w *workload) truncate(transactional bool) {
	tx, truncate := w.begin(0), model.Event{Action: model.Truncate}
	if transactional {
		for range 4 {
			w.change(tx)
		}
		w.exec(tx, "TRUNCATE TABLE items", truncate)
		fence := strconv.Itoa(laneKeys)
		w.insert(tx, fence, w.rows[fence]) // as it was
		for range 4 {
			w.change(tx)
		}
		w.commit(tx)
	} else {
		w.record([]model.Event{truncate}, time.Millisecond, func() { w.exec(tx, "TRUNCATE TABLE items") })
		rig.Must(w.t, tx.Commit())
	}
	w.refill()
}

// mark commits so many rows with a new name that some reach each partition of a topic.
func (w *workload) mark() (name string, count int) {
	name, count = fmt.Sprintf("mark %d.", len(w.account)), 40
	tx := w.begin(0)
	for i := range count {
		w.insert(tx, strconv.Itoa(len(w.account)*1000+i), model.Row{"name": name})
	}
	w.commit(tx)
	return name, count
}

func (w *workload) key(tx *transaction) string {
	return strconv.Itoa(tx.lane*laneWidth + w.random.IntN(laneKeys))
}

func (w *workload) row() model.Row {
	pick := func(values ...string) string { return values[w.random.IntN(len(values))] }
	row := model.Row{
		"name": pick("Ann", "ann", "Zoë", ""), "price": pick("0.05", "-12.34", "9999999.99"),
		"due":  pick("1969-12-31", "2024-02-29"),
		"body": strings.Repeat(fmt.Sprintf("%08x", w.random.Uint32()), 1+400*min(w.random.IntN(4), 1)),
	}
	delete(row, pick(append(slices.Clone(columns), "", "")...))
	return row
}

func literal(row model.Row, column string) string {
	if value, given := row[column]; given {
		return "'" + value + "'"
	}
	return "NULL"
}

func (w *workload) begin(lane int) *transaction {
	tx, err := w.db.BeginTx(w.t.Context(), &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	rig.Must(w.t, err)
	return &transaction{Tx: tx, lane: lane}
}

func (w *workload) exec(tx *transaction, statement string, changes ...model.Event) {
	if _, err := tx.Exec(statement); err != nil {
		w.t.Fatalf("%.200s: %v", statement, err)
	}
	tx.changes = append(tx.changes, changes...)
}

func (w *workload) commit(tx *transaction) {
	w.record(tx.changes, time.Microsecond, func() { rig.Must(w.t, tx.Commit()) })
	w.open[tx.lane] = nil
}

// record enters a commit in the account. The source is on this machine, so it has the same clock.
func (w *workload) record(changes []model.Event, grain time.Duration, commits func()) {
	time.Sleep(grain) // so that no time belongs to two commits
	from := time.Now().Truncate(grain)
	commits()
	w.account = append(w.account, commit{changes, from, time.Now(), grain})
	w.rows.apply(changes...)
}

// everyChange gives the account as events. An event's time is the number of its commit, from 1.
func (w *workload) everyChange() (events []model.Event) {
	for n, commit := range w.account {
		for i, event := range commit.changes {
			event.Time, event.Sequence = int64(n+1), []int64{int64(n + 1), int64(i)}
			events = append(events, event)
		}
	}
	return events
}

// outcomes is everyChange with only what another reader of the table could have seen: its rows after each commit.
func (w *workload) outcomes() (events []model.Event) {
	rows := table{}
	for n, commit := range w.account {
		before, at := maps.Clone(rows), int64(n+1)
		rows.apply(commit.changes...)
		for key := range before {
			if rows[key] == nil {
				events = append(events, model.Event{Action: model.Delete, Key: key, Time: at, Sequence: []int64{at}})
			}
		}
		for key, row := range rows {
			if before[key] == nil || !maps.Equal(row, before[key]) {
				events = append(events, model.Event{Key: key, Values: row, Time: at, Sequence: []int64{at}})
			}
		}
	}
	return events
}
