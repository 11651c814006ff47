package kafka

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

// relay is a flow that reads one topic, and delivers to another.
type relay struct {
	*people.Flow
	in, out topic
}

func newRelay(t *testing.T) relay {
	t.Helper()
	r := relay{in: newTopic(t, 3), out: newTopic(t, 2)}
	r.Flow = people.NewSerial(t, rig.Postgres, relaySpec(r.in.String(), r.out.String()))
	r.Topic = &r.out.Topic
	return r
}

func relaySpec(in, out string) string {
	return people.Feed + "source: {kafka: " + in + "}\n" + people.Aggregate + people.Sinks +
		"  events: {kafka: " + out + ", partitions: 2}\n"
}

func (r relay) produce(count int) { r.in.spread(r.in.admin, 0, r.Messages(count)) }

// catchUp waits until a follower has applied and delivered everything.
func (r relay) catchUp(run *rig.Background) {
	r.T.Helper()
	people.AwaitEvents(r.T, run, int64(len(r.Events)))
	run.Until("the sinks have everything", func() bool { return r.Status().LogRows == 0 })
}

// check expects each message to be applied once, and each change to be in the sink's topic once.
func (r relay) check() {
	r.T.Helper()
	r.Check()
	if status := r.Status(); status.Events != int64(len(r.Events)) {
		r.T.Fatalf("the ledger counts %d events of %d", status.Events, len(r.Events))
	}
	if sent, written := len(rig.TopicLines(r.out.Topic)), len(r.SinkLines("audit")); sent != written {
		r.T.Fatalf("the topic has %d changes, and the folder %d", sent, written)
	}
}

// restartBroker signals it, calls meanwhile, and waits until the one that takes its place leads the topic.
//
// It first lets the broker finish the transactions that it has been told to end. A lone broker that goes down amid that
// can leave them hanging, which takes an operator to mend.
func restartBroker(topic topic, signal syscall.Signal, meanwhile func()) {
	t, pidFile := topic.t, os.Getenv("SCD2C_TEST_KAFKA_PID_FILE")
	t.Helper()
	before := rig.ReadFile(t, pidFile)
	pid, err := strconv.Atoi(strings.TrimSpace(before))
	rig.Must(t, err)
	topic.finishCommits()
	rig.Must(t, syscall.Kill(pid, signal))
	rig.Until(t, "the broker has ended", func() bool { return rig.ReadFile(t, pidFile) != before })
	meanwhile()
	rig.Until(t, "the broker is back", func() bool {
		_, err := topic.tryOffset(end)
		return err == nil
	})
}

// It is not parallel, since all the tests share the broker.
func TestAFollowerOutlivesItsBroker(t *testing.T) {
	r := newRelay(t)
	r.produce(10)
	run := r.Follow("--batch-rows", "20")
	r.catchUp(run)

	restartBroker(r.in, syscall.SIGTERM, func() { run.Says("will keep trying") })
	r.produce(10)
	r.catchUp(run)

	run.Until("it is frozen inside a transaction of the sink", func() bool {
		if people.EventsIn(t, run.Stdout.String()) == int64(len(r.Events)) {
			r.produce(100)
		}
		run.Signal(syscall.SIGSTOP)
		r.out.finishCommits()
		if r.out.hasOpenTransaction() {
			return true
		}
		run.Signal(syscall.SIGCONT)
		return false
	})
	restartBroker(r.in, syscall.SIGKILL, func() { run.Signal(syscall.SIGCONT) })
	r.produce(10)
	r.catchUp(run)
	rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
	r.check()
}

func TestRunsKilledInsideTheSinksTransactionsDeliverOnce(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	rig.Until(t, "a kill leaves a transaction open", func() bool {
		for range 3 {
			r.produce(60)
			before, run := r.out.offset(end), r.Spawn("run", "--batch-rows", "20")
			run.Until("it sends", func() bool { return r.out.offset(end) > before })
			run.Kill()
		}
		return r.out.hasOpenTransaction()
	})
	r.Do("run")
	r.check()
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	begin := func(messages []string) *kgo.Client {
		client := r.in.Client(kgo.TransactionalID(rand.Text()))
		rig.Must(t, client.BeginTransaction())
		r.in.spread(client, 0, messages)
		return client
	}
	finish := func(client *kgo.Client, verdict kgo.TransactionEndTry) {
		rig.Must(t, client.EndTransaction(t.Context(), verdict))
	}
	doomed := slices.Repeat([]string{`{"id":99,"seq":1,"name":"aborted"}`}, 6)

	first, aborted := begin(r.Messages(9)), begin(doomed)
	finish(first, kgo.TryCommit)
	finish(aborted, kgo.TryAbort)
	r.in.finishCommits()
	before := slices.Clone(r.Events)

	// A run ends at an open transaction, and leaves what was written behind it.
	open := begin(r.Messages(9))
	r.produce(6)
	all := r.Events
	r.Do("run")
	r.Events = before
	r.check()
	r.Events = all

	run := r.Follow("--batch-rows", "4")
	aborted = begin(doomed)
	finish(open, kgo.TryCommit)
	people.AwaitEvents(t, run, 15)
	r.produce(6)
	finish(aborted, kgo.TryAbort)
	people.AwaitEvents(t, run, 21)
	rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
	r.Do("run")
	r.check()
}

func TestRetentionThatPassesTheStoredPositionStopsTheFlow(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	produceOld := func(age time.Duration) { r.in.spread(r.in.admin, age, r.Messages(9)) }
	expire := func(age time.Duration) {
		r.in.set(fmt.Sprint("retention.ms=", age.Milliseconds()))
		rig.Until(t, "the topic is empty", func() bool { return r.in.offset(start) == r.in.offset(end) })
	}
	produceOld(4 * time.Hour)
	r.Do("run")
	expire(3 * time.Hour) // only what has been read
	produceOld(2 * time.Hour)
	rig.Quiet(t, r.Try("run"))

	read := slices.Clone(r.Events)
	produceOld(2 * time.Hour)
	expire(time.Hour)
	r.Events = read
	rig.Exits(t, r.Try("run"), 1, "no longer has offset 6", "--from-start")
	rig.Exits(t, r.Follow().Result(), 1, "no longer has offset 6", "--from-start")
	late := rig.NewFlow(t, rig.Postgres, people.Feed+"source: {kafka: "+r.in.String()+"}")
	rig.Exits(t, late.Try("run"), 1, "starts at offset 9", "--from-start")

	r.Do("run", "--from-start")
	r.produce(9)
	r.Do("run")
	r.check()
}

func TestACompactedTopic(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.set("cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.0")
	put := func(id int, name string) { // no name makes a tombstone
		record := &kgo.Record{Key: fmt.Appendf(nil, `{"id":%d}`, id)}
		if name != "" {
			record.Value = fmt.Appendf(nil, `{"id":%d,"name":%q}`, id, name)
		}
		rig.Must(t, topic.admin.ProduceSync(t.Context(), record).FirstErr())
	}
	// The cleaner leaves the newest segment alone, so it needs further messages.
	awaitGone := func(offsets ...int64) {
		rig.Until(t, fmt.Sprint("the cleaner removes ", offsets), func() bool {
			put(9, "filler")
			last := topic.offset(end) - 1
			left := topic.readUntil("its end", func(read []*kgo.Record) bool {
				return len(read) > 0 && read[len(read)-1].Offset == last
			})
			return !slices.ContainsFunc(left, func(r *kgo.Record) bool { return slices.Contains(offsets, r.Offset) })
		})
	}
	spec := "target: people\nkeys: id\nsequence_by: place\n" +
		"columns: {id: bigint, name: text, place: {type: bigint, from: $kafka.offset}}\n" +
		"source: {kafka: " + topic.String() + "}"
	history := func(f *rig.Flow) []string {
		return f.Query(t, `SELECT id, name, "__START_AT", "__END_AT" FROM people WHERE id < 9 ORDER BY 1, 3`)
	}
	early, late := rig.NewFlow(t, rig.Postgres, spec), rig.NewFlow(t, rig.Postgres, spec)
	put(1, "Ann")
	put(2, "Bo")
	put(3, "Cy")
	early.Do("run")

	put(1, "unread")
	put(2, "unread")
	put(1, "Anna")
	put(2, "")
	awaitGone(0, 1, 3, 4)
	rig.Quiet(t, early.Try("run"))
	rig.Lists(t, history(early), "1|Ann|0|5", "1|Anna|5|NULL", "2|Bo|1|6", "3|Cy|2|NULL")
	rig.Quiet(t, late.Try("run"))
	rig.Lists(t, history(late), "1|Anna|5|NULL", "3|Cy|2|NULL")

	topic.set("delete.retention.ms=100")
	tombstone := topic.offset(end)
	put(3, "")
	awaitGone(2, tombstone)
	rig.Exits(t, early.Try("run"), 1, "deletes may be gone with their tombstones", "--from-start")
	early.Do("run", "--from-start")
	early.Do("run")
	rig.Lists(t, history(early), "1|Ann|0|5", "1|Anna|5|NULL", "2|Bo|1|6", "3|Cy|2|NULL")
}

func TestSCRAM(t *testing.T) {
	t.Parallel()
	r := newRelay(t)
	run := func(login, password string) rig.Result {
		guarded := func(topic topic) string {
			return fmt.Sprintf("{brokers: [%q], topic: %s, %s}", os.Getenv("SCD2C_TEST_KAFKA_SCRAM"), topic.name, login)
		}
		r.SetSpec(relaySpec(guarded(r.in), guarded(r.out)))
		env := []string{"SCD2C_KAFKA_USER=tester", "SCD2C_KAFKA_PASSWORD=" + password}
		return rig.Spawn(t, env, "scd2c", r.Args("run")...).Result()
	}
	for _, mechanism := range []string{"scram-sha-256", "scram-sha-512"} {
		r.produce(9)
		rig.Exits(t, run("tls: false, sasl: "+mechanism, "scd2c-secret"), 0)
		r.check()
	}
	rig.Exits(t, run("tls: false, sasl: scram-sha-512", "wrong"), 1, "refused the user or the password")
	rig.Exits(t, run("tls: false, sasl: plain", "scd2c-secret"), 1, "does not take this kind of login")
	rig.Exits(t, run("sasl: scram-sha-512", "scd2c-secret"), 1, "kafka.tls: false")
	rig.Exits(t, run("tls: false", ""), 1, "whether it needs kafka.tls and kafka.sasl")
}
