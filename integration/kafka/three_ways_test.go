package kafka

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// One workload is recorded by its own account, by capture and by Debezium. The account says what each history must
// be: capture's has the outcome of each transaction, and Debezium's has every change. They differ in nothing else
// but the time of the first copy, which each takes for itself, and the precision of a truncate's.
func TestOneWorkloadRecordedThreeWays(t *testing.T) {
	needServers(t)
	t.Parallel()
	seed := uint64(1)
	if text := os.Getenv("SCD2C_TEST_SEED"); text != "" {
		var err error
		seed, err = strconv.ParseUint(text, 10, 64)
		rig.Must(t, err)
	}
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		source := rig.StartServer(t, rig.MySQL, "--log-bin", "--sync-binlog=0", "--binlog-row-metadata=FULL",
			"--gtid-mode=ON", "--enforce-gtid-consistency=ON").Database
		source.Exec(t, "CREATE DATABASE shop")
		source.Address += "shop"
		source.Exec(t, itemsDDL)
		recordThreeWays(t, source, seed, true)
	})
	for _, identity := range []string{"default", "full"} {
		t.Run("postgres-"+identity, func(t *testing.T) {
			t.Parallel()
			source := rig.StartPostgres(t, nil, "--wal-level=logical").Database
			source.Exec(t, itemsDDL, "ALTER TABLE items ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY "+identity)
			recordThreeWays(t, source, seed, identity == "full")
		})
	}
}

func recordThreeWays(t *testing.T, source rig.Database, seed uint64, logsOldRows bool) {
	w := newWorkload(t, source, seed)
	partitions := int32(3)
	if source.Engine == rig.Postgres && logsOldRows {
		partitions = 1 // as docs/producers.md asks for a table that is truncated
	}
	connector := startDebezium(t, source, partitions)
	relayed := rig.NewFlow(t, rig.Postgres,
		"target: items\nkeys: id\nsource: {format: debezium, kafka: "+connector.String()+"}")
	captured := rig.NewFlow(t, rig.Postgres,
		fmt.Sprintf("target: items\nsource: {table: items, db: %q, capture: true}", source.Address))
	captured.Do("run")
	connector.await(`"op":"r"`, len(w.rows))
	// The copies stand for the first commit. Debezium dates its copy of MySQL in whole seconds.
	w.account[0].from, w.account[0].to = w.account[0].from.Truncate(time.Second), time.Now()

	// Followers cut their batches wherever the workload happens to be.
	flows := []*rig.Flow{relayed, captured}
	var followers []*rig.Background
	for _, f := range flows {
		followers = append(followers, f.Spawn("run", "--follow", "--batch-interval", "20ms", "--batch-rows", "50"))
		followers[len(followers)-1].Until("it has a batch", func() bool { return f.Try("show").Code == 0 })
	}
	w.play(400)
	w.truncate(source.Engine == rig.Postgres)
	w.play(300)
	connector.await(w.mark())
	for i, f := range flows {
		followers[i].Until("it has caught up", func() bool { return len(f.Rows("--current")) == len(w.rows) })
		rig.Quiet(t, followers[i].Stop(syscall.SIGTERM))
		rig.Quiet(t, f.Try("run"))
	}
	agree := func() {
		t.Helper()
		every, relayedAt := w.expect("Debezium's history", relayed, w.everyChange())
		outcomes, capturedAt := w.expect("the captured history", captured, w.outcomes())
		if every <= outcomes {
			t.Fatalf("no transaction changed a key twice: there are %d versions and %d", every, outcomes)
		}
		for n, at := range capturedAt {
			if n > 1 && !at.Truncate(w.account[n-1].grain).Equal(relayedAt[n]) {
				t.Fatalf("commit %d is at %v for capture, and at %v for Debezium", n, at, relayedAt[n])
			}
		}
	}
	agree()

	w.movesKeepBody = true
	w.play(300)
	connector.await(w.mark())
	rig.Quiet(t, captured.Try("run"))
	captured.Do("verify", "--source")
	if logsOldRows {
		rig.Quiet(t, relayed.Try("run"))
		agree()
		return
	}
	// Debezium's messages do not have a large value that a row took to its new key.
	rig.Exits(t, relayed.Try("run"), 1, `"body"`, "REPLICA IDENTITY FULL")
	w.expect("the captured history", captured, w.outcomes())
}

// expect compares a flow's history with that of the events. It returns how many versions there are,
// and the time that they show for each commit.
func (w *workload) expect(what string, f *rig.Flow, events []model.Event) (versions int, times map[int]time.Time) {
	t := w.t
	t.Helper()
	history, err := model.Flow{Stored: columns, Tracked: columns, Timed: true}.History(events)
	rig.Must(t, err)
	var want []model.Row
	for _, version := range history {
		row := maps.Clone(version.Values)
		row["id"], row["__START_AT"] = version.Key, fmt.Sprint(version.Start)
		if !version.Current {
			row["__END_AT"] = fmt.Sprint(version.End)
		}
		want = append(want, row)
	}

	got, times := f.Rows(), map[int]time.Time{}
	for _, row := range got {
		for _, column := range []string{"__START_AT", "__END_AT"} {
			at, err := time.Parse(time.RFC3339Nano, row[column])
			n := 1 + slices.IndexFunc(w.account, func(c commit) bool { return !at.Before(c.from) && !at.After(c.to) })
			if err != nil || n == 0 {
				continue // what is left as it is shows as a difference
			}
			if earlier, seen := times[n]; seen && n > 1 && !at.Equal(earlier) {
				t.Fatalf("%s has commit %d at %v and at %v", what, n, earlier, at)
			}
			row[column], times[n] = strconv.Itoa(n), at
		}
	}
	for _, row := range slices.Concat(got, want) {
		if body := row["body"]; len(body) > 8 {
			row["body"] = fmt.Sprintf("%d bytes, %08x", len(body), crc32.ChecksumIEEE([]byte(body)))
		}
	}
	rig.EqualRows(t, what, got, want)
	return len(want), times
}
