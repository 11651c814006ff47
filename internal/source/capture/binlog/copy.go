package binlog

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

const copyAttempts = 5

// Copy takes no lock that would hold up a write, or that writes could starve. It knows of its snapshot only that it
// lies in a window of the log. So it gives the window's changes after the rows, which makes the table at its end.
func (s *server) Copy(ctx context.Context, _ string, table flow.TableName, keys []string,
	each func(*dblog.Change) error,
) (snapshot dblog.Snapshot, err error) {
	err = s.with(ctx, func(c *session) error {
		if _, _, err := c.inspect(ctx, table, keys); err != nil {
			return err
		}
		w, err := c.openSnapshot(ctx, table)
		for n := 1; n < copyAttempts && (errors.Is(err, dblog.ErrLost) || code(err) == errTableChanged); n++ {
			w, err = c.openSnapshot(ctx, table)
		}
		if err != nil {
			return err
		}
		now, err := c.text(ctx, "SELECT UTC_TIMESTAMP(6)")
		if err != nil {
			return err
		}
		snapshot.Time, _ = time.Parse(time.DateTime, now) // the server has no other form
		var columns []column
		snapshot.Table, columns, err = c.inspect(ctx, table, keys)
		if err != nil {
			return err
		}
		if err := c.copyRows(ctx, table, columns, &dblog.Shape{Columns: snapshot.Columns}, each); err != nil {
			return err
		}
		if _, err := c.query(ctx, "COMMIT"); err != nil {
			return err
		}
		snapshot.Position = w.end
		return w.replay(ctx, c, table, each)
	})
	return snapshot, err
}

func (c *session) openSnapshot(ctx context.Context, table flow.TableName) (*window, error) {
	const begin = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"
	_, err := c.query(ctx, "ROLLBACK", "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", begin)
	if err != nil {
		return nil, err
	}
	start, err := c.committed(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.awaitPrepared(ctx); err != nil {
		return nil, err
	}
	// The first read keeps the table's definition as it is, until the commit.
	if _, err := c.query(ctx, begin, "SELECT 1 FROM "+c.quoted(table)+" LIMIT 1"); err != nil {
		return nil, err
	}
	w := &window{start: start, end: start}
	if err := c.read(ctx, start, []flow.TableName{table}, false, w); err != nil {
		return nil, err
	}
	return w, nil
}

// committed is a position of which any later snapshot has all. MariaDB's log ends ahead of its commits.
func (c *session) committed(ctx context.Context) (position, error) {
	if !c.isMariaDB {
		return c.end(ctx)
	}
	at, err := c.pairs(ctx, "SHOW SESSION STATUS LIKE 'binlog_snapshot_%'")
	if err != nil {
		return nil, err
	}
	text, err := c.text(ctx, "SELECT COALESCE(BINLOG_GTID_POS("+literal(at["binlog_snapshot_file"])+", "+
		at["binlog_snapshot_position"]+"), 'a file that is gone')")
	if err != nil {
		return nil, err
	}
	return parsePosition(text)
}

// awaitPrepared waits for the XA transactions whose rows are in the log before the window, and not yet in the table.
func (c *session) awaitPrepared(ctx context.Context) error {
	waiting, err := c.query(ctx, "XA RECOVER")
	if code(err) != 0 { // which an account need not be allowed, on a server that has seen no XA
		counts, err := c.pairs(ctx, "SHOW GLOBAL STATUS LIKE 'Com_xa_prepare'")
		if err != nil || counts["com_xa_prepare"] == "0" {
			return err
		}
		return diag.Connection.Errorf("%s has XA transactions, which the account may not list", c.Name()).
			WithHint("as its administrator: %s", c.grant(ctx, "XA_RECOVER_ADMIN ON *.*"))
	}
	for pause := time.Millisecond; len(waiting) > 0 && err == nil; pause *= 2 {
		if pause > 2*time.Second {
			return diag.Connection.Errorf("%s has a prepared XA transaction, whose rows a copy could miss", c.Name()).
				WithHint("XA RECOVER lists it; commit it or roll it back").WithRetry()
		}
		var prepared [][]string
		prepared, err = c.query(ctx, "XA RECOVER")
		waiting = slices.DeleteFunc(waiting, func(xid []string) bool {
			return !slices.ContainsFunc(prepared, func(other []string) bool { return slices.Equal(xid, other) })
		})
		err = cmp.Or(err, retry.Sleep(ctx, pause))
	}
	return err
}

func (c *session) copyRows(ctx context.Context, table flow.TableName, columns []column, shape *dblog.Shape,
	each func(*dblog.Change) error,
) error {
	outputs, kinds := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		outputs[i], kinds[i] = quote(column.Name), column.sqlType().name
		if kinds[i] == "float" || kinds[i] == "double" {
			outputs[i] += " + 0e0" // a FLOAT's own text has only six digits
		} else if strings.HasSuffix(column.Type, " zerofill") {
			outputs[i] += " + 0"
		}
	}
	change := dblog.Change{Table: table, Action: record.Upsert, Shape: shape, New: make([]dblog.Value, len(columns))}
	return c.each(ctx, "SELECT "+strings.Join(outputs, ", ")+" FROM "+c.quoted(table), func(row []sql.RawBytes) error {
		for i, cell := range row {
			change.New[i] = dblog.Value{}
			if cell != nil {
				change.New[i] = dblog.Value{Text: tidy(kinds[i], string(cell)), State: dblog.Given}
			}
		}
		return each(&change)
	})
}

// tidy spells a value of a query as field.text does one of the log.
func tidy(kind, text string) string {
	switch kind {
	case "float", "double":
		n, _ := strconv.ParseFloat(text, 64)
		return floatText(n, map[string]int{"float": 32, "double": 64}[kind])
	case "timestamp":
		return withOffset(text)
	case "year":
		return fmt.Sprintf("%04s", text)
	}
	return text
}

// window listens to the log around a snapshot: once to find its end, and again to give its changes.
type window struct {
	start, end position
	changes    int
	open       int // changes in the open transaction
	fault      error
	each       func(*dblog.Change) error // the second time
}

func (w *window) replay(ctx context.Context, c *session, table flow.TableName, each func(*dblog.Change) error) error {
	if w.changes == 0 {
		return nil
	}
	w.each = each
	if err := c.read(ctx, w.start, []flow.TableName{table}, false, w); err != nil || w.changes == 0 {
		return err
	}
	return dblog.Lost("the binlog of %s changed during the copy", c.Name())
}

func (w *window) Change(change *dblog.Change) error {
	w.open++
	if change.Action == record.Truncate {
		return dblog.Lost("%s was emptied as its copy began", change.Table)
	} else if w.each != nil {
		return w.each(change)
	}
	return nil
}

func (w *window) Commit(commit dblog.Commit) error {
	if w.each == nil {
		w.changes, w.open, w.end = w.changes+w.open, 0, commit.Position.(position)
		return w.fault
	}
	w.changes, w.open = w.changes-w.open, 0
	if w.changes == 0 {
		return errEnough
	}
	return nil
}

func (w *window) RollbackTo(string) error {
	if w.open > 0 {
		return dblog.Lost("a transaction undid some of its changes as the copy began")
	}
	return nil
}

func (w *window) Refuse(_ flow.TableName, why error) { w.fault = why }
func (*window) Savepoint(string)                     {}
func (*window) Released() dblog.Position             { return nil }
