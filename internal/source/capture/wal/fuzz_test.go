package wal

import (
	"testing"

	"github.com/jackc/pglogrepl"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// lastChange keeps the change that it heard last.
type lastChange struct {
	dblog.Listener
	change *dblog.Change
}

func (l *lastChange) Change(c *dblog.Change) error { l.change = c; return nil }
func (l *lastChange) Commit(dblog.Commit) error    { return nil }

// FuzzMessage decodes one message of pgoutput, and compares an insert with the library's reading of it.
func FuzzMessage(f *testing.F) {
	const (
		id    = "\x00\x00\x00\x07"
		eight = id + id
		row   = "\x00\x03t\x00\x00\x00\x01at\x00\x00\x00\x04\\x01t\x00\x00\x00\x03::1"
	)
	for _, message := range []string{
		"I" + id + "N" + row, "U" + id + "O" + row + "N\x00\x03unu", "U" + id + "K\x00\x03nnnN" + row,
		"D" + id + "K" + row, "T\x00\x00\x00\x01\x00" + id, "B" + eight + eight + id, "C\x00" + eight + eight + eight,
		"R\x00\x00\x00\x08public\x00u\x00f\x00\x01\x01a\x00" + eight, "Y" + id + "public\x00mood\x00",
		// Damaged: cut short, without its row, with a column too few or too many, and of four billion tables.
		"", "I" + id + "N" + row[:9], "D" + id, "I" + id + "N\x00\x01n", "I" + id + "N\x00\x04nnnn",
		"T\xff\xff\xff\xff\x00" + id,
	} {
		f.Add([]byte(message))
	}
	columns := newLayout([]column{
		{Name: "a", Type: "text", Output: "textout"}, {Name: "b", Type: "bytea", Output: "byteaout"},
		{Name: "c", Type: "inet", Output: "inet_out"},
	})
	f.Fuzz(func(t *testing.T, message []byte) {
		if len(message) > 4 && string(message[:5]) == "R"+id {
			t.Skip("the server would be asked about its types")
		}
		heard, table := &lastChange{}, &followed{id: 7, schema: "\x00", layout: columns}
		d := &decoder{to: heard, tables: []*followed{table}}
		if err := d.decode(t.Context(), message); err != nil && diag.From(err).Hint == "" {
			t.Errorf("the error tells no way on: %v", err)
		}
		c := heard.change
		if c == nil {
			return
		}
		if c.Action == record.Upsert && len(c.New) != 3 || c.Action == record.Delete && len(c.Old) != 3 {
			t.Fatalf("the change %+v does not fit its columns", c)
		}
		if message[0] == 'I' && c.Old == nil && c.New[0].State == dblog.Given {
			parsed, err := pglogrepl.Parse(message)
			if err != nil || string(parsed.(*pglogrepl.InsertMessage).Tuple.Columns[0].Data) != c.New[0].Text {
				t.Errorf("got %v, and the library %+v, %v", c.New, parsed, err)
			}
		}
	})
}
