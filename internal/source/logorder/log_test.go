package logorder_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source/logorder"
	"github.com/scd2c/scd2c/internal/spec"
)

// message is a Debezium message, committed and sent at these seconds.
func message(op string, id, v, committed, sent int, source string) string {
	const start = 1741082400
	image := "after"
	if op == "d" {
		image = "before"
	}
	return fmt.Sprintf(
		`{"op":%q,%q:{"id":%d,"v":%d},"ts_ms":%d000,"source":{"ts_ms":%d000,%s}}`,
		op,
		image,
		id,
		v,
		start+sent,
		start+committed,
		source,
	)
}

func update(second int, source string) string { return message("u", second, 1, second, second, source) }
func read(second int, source string) string   { return message("r", 1, 1, second, second, source) }

func binlog(server, file, pos, row int) string {
	return fmt.Sprintf(`"connector":"mysql","server_id":%d,"file":"bin.%06d","pos":%d,"row":%d`, server, file, pos, row)
}

func gtid(file int, gtid string) string { return binlog(1, file, 4, 0) + `,"gtid":"` + gtid + `"` }

func wal(lastCommit string, lsn int) string {
	return fmt.Sprintf(`"connector":"postgresql","lsn":%d,"sequence":"[%s,%[1]d]"`, lsn, lastCommit)
}

// inOneStatement is a row of a statement at a position that all such share.
func inOneStatement(op string, id, v, row int) string {
	return message(op, id, v, 0, 0, binlog(1, 7, 500, row))
}

const flink = `"connector":"mysql","file":"","pos":0`

var cases = []struct {
	name, spec string
	messages   []string
	refusal    string
}{
	{
		"another server id",
		"",
		[]string{update(0, binlog(1, 3, 900, 0)), update(120, binlog(2, 3, 400, 0))},
		"server id",
	},
	{
		"another server in the same second",
		"",
		[]string{update(0, binlog(1, 4, 900, 0)), update(0, binlog(2, 3, 400, 0))},
		"server id",
	},
	{
		"another server whose clock is behind",
		"",
		[]string{update(60, binlog(1, 120, 4, 0)), message("u", 1, 1, 30, 70, binlog(2, 7, 4, 0))},
		"server id",
	},
	{
		"there and back again",
		"",
		[]string{
			update(0, binlog(1, 3, 4, 0)),
			update(10, binlog(1, 5, 4, 0)),
			update(20, binlog(2, 4, 4, 0)),
			update(30, binlog(1, 6, 4, 0)),
		},
		"server id",
	},
	{"another GTID source", "", []string{update(0, gtid(4, "aa-a:50")), update(60, gtid(3, "bb-b:1"))}, "GTID source"},
	{"another replica", "", []string{update(0, gtid(4, "aa-a:50")), update(1, gtid(3, "aa-a:51"))}, "later GTID"},
	{
		"another replica of MariaDB",
		"",
		[]string{update(0, gtid(4, "0-1-50")), update(1, gtid(3, "0-1-51"))},
		"later GTID",
	},
	{
		"a binlog that was reset",
		"",
		[]string{update(0, binlog(1, 3, 4, 0)), update(60, binlog(1, 1, 4, 0))},
		"fell from 3 to 1",
	},
	{
		"a failover after the snapshot",
		"",
		[]string{read(0, binlog(0, 3, 900, 0)), update(60, binlog(2, 3, 400, 0))},
		"after a snapshot",
	},
	{
		"a snapshot of another server",
		"",
		[]string{update(0, binlog(1, 4, 4, 0)), read(60, binlog(0, 3, 4, 0))},
		"another snapshot",
	},
	{
		"a failover under valid_time",
		"valid_time: v",
		[]string{update(0, binlog(1, 3, 900, 0)), update(9, binlog(2, 3, 400, 0))},
		"server id",
	},
	{
		"a restart under valid_time",
		"valid_time: v",
		[]string{update(0, wal("800", 900)), update(600, wal("10", 20))},
		"clock_skew",
	},
	{
		"a restart after a truncate",
		"",
		[]string{message("t", 0, 0, 0, 0, wal("800", 900)), update(600, wal("10", 20))},
		"clock_skew",
	},
	{
		"an own sequence that restarts too",
		"sequence_by: v",
		[]string{message("u", 1, 900, 0, 0, binlog(1, 3, 900, 0)), message("u", 1, 400, 9, 9, binlog(2, 3, 400, 0))},
		"sequence_by",
	},
	{"a second snapshot", "", []string{update(0, wal("90", 100)), read(60, wal("null", 900))}, "another snapshot"},
	{
		"a second snapshot after one transaction",
		"",
		[]string{update(0, wal("null", 100)), read(60, wal("null", 900))},
		"another snapshot",
	},
	{
		"a second snapshot, of a new cluster",
		"",
		[]string{read(0, wal("null", 900)), read(60, wal("null", 50))},
		"another snapshot",
	},
	{"a second snapshot in the same file of another log", "",
		[]string{update(0, binlog(1, 3, 900, 0)), read(200_000, binlog(0, 3, 4, 0))}, "another snapshot"},
	{"a second snapshot of Flink", "", []string{update(0, binlog(1, 3, 4, 0)), read(60, flink)}, "another snapshot"},
	{"a new cluster", "", []string{update(0, wal("800", 900)), update(60, wal("null", 20))}, "lost its offsets"},
	{
		"with and without positions",
		"",
		[]string{update(0, wal("800", 900)), update(60, `"connector":"db2"`)},
		"another has none",
	},
	{
		"compressed updates",
		"",
		[]string{inOneStatement("u", 1, 1, 0), inOneStatement("u", 2, 1, 1), inOneStatement("u", 2, 2, 0)},
		"compress",
	},
	{
		"compressed updates of one row",
		"",
		[]string{inOneStatement("u", 1, 1, 0), inOneStatement("u", 1, 2, 0)},
		"compress",
	},
	{
		"a compressed delete and insert",
		"",
		[]string{inOneStatement("d", 1, 1, 0), inOneStatement("c", 1, 2, 0)},
		"compress",
	},

	{
		"another server in the same log",
		"",
		[]string{update(0, binlog(1, 3, 400, 0)), update(1, binlog(2, 3, 900, 0))},
		"",
	},
	{
		"two servers that write to one log",
		"",
		[]string{
			update(10, binlog(1, 3, 4, 0)),
			message("u", 1, 1, 8, 11, binlog(2, 3, 5, 0)),
			update(12, binlog(1, 3, 6, 0)),
		},
		"",
	},
	{
		"a clock that steps back",
		"valid_time: v",
		[]string{update(60, binlog(1, 3, 4, 0)), update(0, binlog(1, 4, 4, 0))},
		"",
	},
	{
		"a long transaction",
		"valid_time: v",
		[]string{update(900, binlog(1, 3, 4, 0)), message("u", 1, 1, 0, 901, binlog(1, 3, 5, 0))},
		"",
	},
	{
		"a declared restart",
		"  restarts: [2025-03-04T10:02:00Z]",
		[]string{update(0, binlog(1, 3, 900, 0)), update(120, binlog(2, 3, 400, 0))},
		"",
	},
	{
		"an own sequence that goes on",
		"sequence_by: v",
		[]string{message("u", 1, 1, 0, 0, binlog(1, 3, 900, 0)), message("u", 1, 2, 9, 9, binlog(2, 3, 400, 0))},
		"",
	},
	{
		"a transaction that was open during the snapshot",
		"",
		[]string{read(60, wal("null", 900)), message("u", 1, 1, 10, 61, wal("null", 850))},
		"",
	},
	{"a connector that lost its offsets", "", []string{update(0, wal("90", 100)), update(60, wal("null", 900))}, ""},
	{
		"changes during Flink's snapshot",
		"",
		[]string{read(0, flink), read(60, flink), message("u", 1, 1, 10, 61, binlog(1, 3, 4, 0))},
		"",
	},
	{
		"compressed, but each key once",
		"",
		[]string{inOneStatement("u", 1, 1, 0), inOneStatement("c", 2, 1, 0), inOneStatement("c", 3, 1, 1)},
		"",
	},
	{
		"a key twice in one statement",
		"",
		[]string{inOneStatement("u", 1, 1, 0), inOneStatement("u", 1, 2, 1), inOneStatement("u", 1, 1, 0)},
		"",
	},
}

func resolve(t testing.TB, more string) *flow.Flow {
	s, err := spec.Parse(
		"flow.yaml",
		[]byte("target: t\nkeys: id\ncolumns: {id: int, v: int}\nsource:\n  format: debezium\n"+more),
	)
	if err != nil {
		t.Fatal(err)
	}
	f, err := s.Resolve(spec.Known{})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// play reads each batch in turn, and returns what is stored in the end.
func play(t testing.TB, f *flow.Flow, stored string, batches ...[]string) (string, error) {
	config := format.Config{Reading: f.Source.Reading, OwnOrder: !f.LogOrdered()}
	for _, c := range f.Columns {
		config.Columns = append(config.Columns, format.Column{Column: c.Column, Key: f.IsKey(c)})
	}
	for _, batch := range batches {
		log, err := logorder.Open(
			f,
			&config,
			stored,
			func(_ int, line int64) string { return fmt.Sprint("line ", line) },
		)
		if err != nil {
			t.Fatal(err)
		}
		text := strings.Join(batch, "\n")
		err = format.Read(
			t.Context(),
			format.Source{Name: "f", Data: strings.NewReader(text), Size: int64(len(text))},
			config,
			func(row *format.Row) error {
				if row.Problem != nil {
					t.Fatal(row.Problem)
				}
				_, _, err := log.Place(0, row, nil)
				return err
			},
		)
		if err != nil {
			return "", err
		}
		stored, _, err = log.Close(false)
		if err != nil {
			return "", err
		}
	}
	return stored, nil
}

func TestTheVerdictIsTheSameInAnyOrderAndBatching(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f, random, messages := resolve(t, c.spec), rand.New(rand.NewPCG(1, 2)), slices.Clone(c.messages)
			for range 20 {
				batches := slices.Collect(slices.Chunk(messages, 1+random.IntN(len(messages))))
				_, err := play(t, f, "", batches...)
				if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v, want %q, for %v", err, c.refusal, batches)
				}
				random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
			}
		})
	}
}

// The same three changes are a part of a statement that shifts keys, or all of two statements. Only their order tells.
func TestAShiftOfKeysIsNoCompressedTransaction(t *testing.T) {
	first, second, deleted := inOneStatement("c", 1, 1, 0), inOneStatement("c", 2, 1, 1), inOneStatement("d", 2, 1, 0)
	for size := 1; size <= 3; size++ {
		shift := slices.Collect(slices.Chunk([]string{deleted, second, first}, size))
		if _, err := play(t, resolve(t, ""), "", shift...); err != nil {
			t.Errorf("a shift in batches of %d: %v", size, err)
		}
		_, err := play(t, resolve(t, ""), "", slices.Collect(slices.Chunk([]string{first, second, deleted}, size))...)
		if err == nil || !strings.Contains(err.Error(), "compress") {
			t.Errorf("two statements in batches of %d: got %v", size, err)
		}
	}
}

func TestALongLogIsKeptSmallAndStillShowsAGap(t *testing.T) {
	var messages []string
	for i := range 5000 {
		messages = append(messages, update(i+100*(i/2500), binlog(1, 3, 10*i, 0)))
	}
	f := resolve(t, "")
	stored, err := play(t, f, "", messages[:4500], messages[4500:])
	if err != nil || len(stored) > 8000 {
		t.Fatalf("stored %d bytes: %v", len(stored), err)
	}
	// Another server stood in while the first was silent.
	if _, err := play(
		t,
		f,
		stored,
		[]string{update(2550, binlog(2, 3, 24_905, 0))},
	); err == nil ||
		!strings.Contains(err.Error(), "server id") {
		t.Fatalf("got %v", err)
	}
}

func TestALargeCompressedTransactionIsRefusedAcrossBatches(t *testing.T) {
	var first []string
	for row := range 100 {
		first = append(first, inOneStatement("u", row, 1, row))
	}
	if _, err := play(
		t,
		resolve(t, ""),
		"",
		first,
		[]string{inOneStatement("u", 99, 2, 0)},
	); err == nil ||
		!strings.Contains(err.Error(), "compress") {
		t.Fatalf("got %v", err)
	}
}

func TestAnEpochCannotBeLoweredForNewChanges(t *testing.T) {
	stored, err := play(t, resolve(t, "  epoch: 1"), "", []string{update(1000, binlog(2, 1, 4, 0))})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := play(t, resolve(t, ""), stored, []string{update(0, binlog(1, 9, 4, 0))}); err != nil {
		t.Fatalf("a late change of the earlier epoch: %v", err)
	}
	if _, err := play(
		t,
		resolve(t, ""),
		stored,
		[]string{update(2000, binlog(2, 1, 5, 0))},
	); err == nil ||
		!strings.Contains(err.Error(), "source.epoch") {
		t.Fatalf("got %v", err)
	}
}

// Within a commit of TiDB, another row may take the key that an update has left.
func TestTheOldKeyOfAnUpdateIsDeletedBeforeItsCommitsUpserts(t *testing.T) {
	const text = `{"op":"u","before":{"id":1,"v":1},"after":{"id":2,"v":1},"source":{"ts_ms":1000,"commit_ts":7}}`
	f := resolve(t, "")
	config := format.Config{Reading: f.Source.Reading}
	for _, c := range f.Columns {
		config.Columns = append(config.Columns, format.Column{Column: c.Column, Key: f.IsKey(c)})
	}
	log, err := logorder.Open(f, &config, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	src := format.Source{Name: "f", Data: strings.NewReader(text), Size: int64(len(text))}
	err = format.Read(t.Context(), src, config, func(row *format.Row) error {
		p, _, err := log.Place(0, row, nil)
		got = append(got, fmt.Sprintf("%s %s at %s,%s", row.Event.Action, row.Values[0].Text, p[1].Text, p[2].Text))
		return err
	})
	if want := []string{"delete 1 at 7,0", "upsert 2 at 7,1"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
