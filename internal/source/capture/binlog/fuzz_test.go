package binlog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// recorded gives the events of a server's log of testdata/log.sql.
func recorded(t testing.TB, isMariaDB bool) (events [][]byte) {
	log, err := os.ReadFile("testdata/" + (&session{isMariaDB: isMariaDB}).pick("mysql", "mariadb") + ".binlog")
	if err != nil {
		t.Fatal(err)
	}
	for log = log[len(replication.BinLogFileHeader):]; len(log) > 0; {
		size := binary.LittleEndian.Uint32(log[sizeAt:])
		events, log = append(events, log[:size:size]), log[size:]
	}
	return events
}

// transcript notes what a reader has given, and how much of it has committed.
type transcript struct {
	dblog.Listener
	t         *testing.T
	lines     []string
	committed int
}

func (l *transcript) Change(c *dblog.Change) error {
	for _, row := range [][]dblog.Value{c.Old, c.New} {
		if row != nil && len(row) != len(c.Shape.Columns) {
			l.t.Errorf("the row %v does not fit the columns %v", row, c.Shape.Columns)
		}
	}
	l.lines = append(l.lines, fmt.Sprint(c.Action, c.Old, c.New))
	return nil
}

func (l *transcript) Commit(c dblog.Commit) error {
	l.lines = append(l.lines, c.Position.String())
	l.committed = len(l.lines)
	return nil
}

func (l *transcript) Refuse(flow.TableName, error) { l.lines = append(l.lines, "refused") }
func (l *transcript) Savepoint(string)             {}
func (l *transcript) RollbackTo(string) error      { return nil }

// offline reads shop.t without a server, and so takes all text to be UTF-8.
func offline(t *testing.T, isMariaDB bool) *reader {
	c := &session{isMariaDB: isMariaDB}
	unzip, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	captured := &table{session: c, name: flow.TableName{Name: "t"}, schema: "shop", known: map[string]knownColumn{}}
	return &reader{
		session: c, to: &transcript{t: t}, parser: c.newParser(), inner: c.newParser(), unzip: unzip,
		mapped: map[uint64][]*table{}, tables: []*table{captured},
		charsets: &charsets{c, map[string]string{"63": "binary"}, map[string]*charset{"": {name: "utf8mb4"}}},
	}
}

// play returns what was committed before any error, which must tell the way on.
func play(t *testing.T, r *reader, events [][]byte) (committed []string, err error) {
	for i := 0; i < len(events) && err == nil; i++ {
		err = r.receive(t.Context(), bytes.Clone(events[i]))
	}
	if err != nil && !errors.Is(err, dblog.ErrLost) {
		t.Errorf("the log is not blamed: %v", err)
	}
	heard := r.to.(*transcript)
	return heard.lines[:heard.committed], err
}

func TestADamagedEventIsNeverPassedOver(t *testing.T) {
	for _, isMariaDB := range []bool{false, true} {
		events := recorded(t, isMariaDB)
		whole, err := play(t, offline(t, isMariaDB), events)
		if all := strings.Join(whole, "\n"); err != nil || strings.Count(all, "upsert") != 3 {
			t.Fatalf("got %s, %v", all, err)
		}
		for _, event := range events[1 : len(events)-1] { // between the file's description and the next one's name
			for i := range event {
				event[i] ^= 0x41
				got, err := play(t, offline(t, isMariaDB), events)
				if err == nil || !slices.Equal(got, whole[:len(got)]) {
					t.Fatalf("byte %d of a %s: got %q, %v", i, replication.EventType(event[typeAt]), got, err)
				}
				event[i] ^= 0x41
			}
		}
	}
}

// FuzzLog puts an event, with a right size and checksum, in the place of one of a real log. It also reads a text
// as each thing in a log that a user wrote.
func FuzzLog(f *testing.F) {
	texts := []string{
		"ALTER TABLE `shop`.t ADD (a ENUM('x''y') NULL, b INT), CHANGE v v DECIMAL(9,2) UNSIGNED NOT NULL, DROP b",
		"/*!50000 RENAME */ TABLE a TO t -- note\n", "SET STATEMENT sql_mode='' FOR TRUNCATE \"t\"",
		"ALTER TABLE t ADD a BIT(3), MODIFY a SET('a\\'','b'), ENGINE = InnoDB", `{"a":["\u003c\n\\u",1.5],"b:":null}`,
	}
	logs := map[bool][][]byte{false: recorded(f, false), true: recorded(f, true)}
	for isMariaDB, events := range logs {
		for i, event := range events {
			f.Add(isMariaDB, uint8(i), event[:len(event)-crc32.Size], texts[i%len(texts)])
		}
	}
	f.Fuzz(func(t *testing.T, isMariaDB bool, place uint8, event []byte, text string) {
		checkText(t, offline(t, isMariaDB).tables[0], text)
		if len(event) < headerSize || claimsMuch(event) {
			return
		}
		event = bytes.Clone(event)
		binary.LittleEndian.PutUint32(event[sizeAt:], uint32(len(event)+crc32.Size))
		events := slices.Clone(logs[isMariaDB])
		events[int(place)%len(events)] = binary.LittleEndian.AppendUint32(event, crc32.ChecksumIEEE(event))
		r := offline(t, isMariaDB)
		r.parser.SetRowsEventDecodeFunc(decodeTameRows)
		r.inner.SetRowsEventDecodeFunc(decodeTameRows)
		_, _ = play(t, r, events)
	})
}

func checkText(t *testing.T, captured *table, text string) {
	s := readStatement(&replication.QueryEvent{Query: []byte(text), Schema: []byte("shop")})
	if fault, truncates := captured.judge(s); truncates && (fault != "" || !s.starts("TRUNCATE")) {
		t.Errorf("%q counts as a truncate", text)
	}
	var before, after any
	if utf8.ValidString(text) && json.Unmarshal([]byte(text), &before) == nil {
		compact, _ := json.Marshal(before)
		if spaced := jsonText(string(compact)); json.Unmarshal([]byte(spaced), &after) != nil ||
			!reflect.DeepEqual(before, after) {
			t.Errorf("%s is spelled %s", compact, spaced)
		}
	}
}

// The library allocates or loops without a bound for some events that no server writes, and that a checksum keeps
// from it. The next two functions leave those out.

// claimsMuch holds for an event that states its size unpacked, or that may count labels in eight bytes.
func claimsMuch(event []byte) bool {
	kind := replication.EventType(event[typeAt])
	for i := headerSize; kind == replication.TABLE_MAP_EVENT && i+9 <= len(event); i++ {
		if count := binary.LittleEndian.Uint64(event[i+1:]); event[i] == 0xfe && count > 1<<24 && count < 1<<44 {
			return true
		}
	}
	return kind >= replication.MARIADB_QUERY_COMPRESSED_EVENT
}

// decodeTameRows refuses rows of no columns, and binary JSON, whose offsets can lead in a circle.
func decodeTameRows(e *replication.RowsEvent, data []byte) error {
	start, err := e.DecodeHeader(data)
	if err != nil {
		return err
	}
	if e.ColumnCount == 0 || e.ColumnBitmap1[0]&1 == 0 || slices.Contains(e.Table.ColumnType, mysql.MYSQL_TYPE_JSON) {
		return errors.ErrUnsupported
	}
	return e.DecodeData(start, data)
}
