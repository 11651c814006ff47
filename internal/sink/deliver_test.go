package sink

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
)

func TestPidsAndPartitionsNeverChange(t *testing.T) {
	batch := Batch{Flow: "sales.dim_customer", Number: 42, Token: "c0ffee", Partitions: 4}
	if got, want := batch.pid(3), "sales.dim_customer-000000000042-c0ffee-0003of0004"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// Worked out with Python's hashlib from the documented rule.
	for key, want := range map[value.Value]int{value.Of("1"): 109, value.Of(""): 980, {}: 192} {
		if got := partitionOf(Change{Shape: people, Old: []value.Value{key, {}}}, 1000); got != want {
			t.Errorf("key %+v is in partition %d, want %d", key, got, want)
		}
	}
}

func TestPidsAreSafeShortAndDistinct(t *testing.T) {
	long := strings.Repeat("é", 200)
	seen := map[string]bool{}
	for _, name := range []string{
		"a_b", "a b", "a/b", "../a_b", "_a_b", "-rf", "\x1b[2J", long, long + "x", strings.Repeat("a", 200),
	} {
		pid := (&Batch{Flow: name, Number: 1 << 62, Token: strings.Repeat("f", 64), Partitions: 9999}).pid(0)
		if len(pid) > 128 || seen[pid] || strings.ContainsAny(pid, "/ \x1bé") || strings.ContainsAny(pid[:1], "._-") {
			t.Errorf("flow %q has the pid %q", name, pid)
		}
		seen[pid] = true
	}
}

func TestChangesArriveAsLogged(t *testing.T) {
	spools := t.TempDir()
	t.Setenv("TMPDIR", spools)
	odd := []value.Value{value.Of("\x00\xff"), {}}
	want := []Change{
		{Shape: people, New: person(1, ""), RowID: "a"},
		{Shape: people, Old: person(1, strings.Repeat("long", 50_000)), New: odd, RowID: "b"},
		{Shape: people, Old: []value.Value{{}, {}}, RowID: "c"},
	}
	log := newLog(0, 0)
	log.batches = [][]Change{want}
	var got []Change
	must(t, Deliver(t.Context(), log, hooks{process: func(recID int64, change Change) error {
		if left, _ := os.ReadDir(spools); recID != int64(len(got)) || len(left) > 0 {
			t.Errorf("change %d has recID %d, and a kill would leave %v", len(got), recID, left)
		}
		got = append(got, change)
		return nil
	}}.destination("s", 1)))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.500v", got)
	}
}

func TestOnlyUnfinishedPartitionsAreOpenedAgain(t *testing.T) {
	log := newLog(1, 40)
	log.renameAll(1)
	log.renameAll(0)
	var mu sync.Mutex
	var calls []string
	note := func(call string) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, strings.TrimPrefix(call, "people-00000000000"))
	}
	broken := "0001of0003"
	destination := hooks{open: func(pid string) error {
		note(pid)
		if strings.HasSuffix(pid, broken) {
			return errInjected
		}
		return nil
	}}.destination("audit", 3)
	err := Deliver(t.Context(), log, destination)
	if !errors.Is(err, errInjected) || !strings.Contains(err.Error(), `sink "audit"`) ||
		!strings.Contains(log.place("audit").failure, broken) {
		t.Fatalf("got %v, and the log has %+v", err, log.place("audit"))
	}

	calls, broken, destination.Partitions = nil, "none", 1
	destination.Prepare = func(_ context.Context, batch *Batch) error { note(batch.Name()); return nil }
	must(t, Deliver(t.Context(), log, destination))
	want := []string{"1-c0ffee", "1-c0ffee-0001of0003", "2-c0ffee", "2-c0ffee-0000of0001", "3-c0ffee"}
	if !slices.Equal(calls, want) || log.place("audit").passed != 3 {
		t.Errorf("got %q, want %q", calls, want)
	}
}

func TestPartitionsRunInParallel(t *testing.T) {
	var all sync.WaitGroup
	all.Add(4)
	log := newLog(1, 100)
	must(
		t,
		Deliver(
			t.Context(),
			log,
			hooks{open: func(string) error { all.Done(); all.Wait(); return nil }}.destination("s", 4),
		),
	)
	if log.place("s").passed != 1 {
		t.Error("the batch is not done")
	}
}

func TestCloseFollowsEveryOpen(t *testing.T) {
	for want, process := range map[string]func(cancel func()) error{
		"injected":      func(func()) error { return errInjected },
		"panicked: oh":  func(func()) error { panic("oh") },
		"its goroutine": func(func()) error { runtime.Goexit(); return nil },
		"canceled":      func(cancel func()) error { cancel(); return nil },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		log := newLog(1, 2)
		var closed []string
		err := Deliver(ctx, log, hooks{
			process: func(int64, Change) error { return process(cancel) },
			close: func(ctx context.Context, err error) error {
				closed = append(closed, fmt.Sprint(ctx.Err(), err))
				return nil
			},
		}.destination("s", 1))
		cancel()
		if len(closed) != 1 || !strings.HasPrefix(closed[0], "<nil>") || !strings.Contains(closed[0], want) {
			t.Errorf("%s: Close got %q", want, closed)
		}
		if err == nil || !strings.Contains(err.Error(), want) || log.place("s").passed != 0 {
			t.Errorf("%s: Deliver returned %v, and the log has %+v", want, err, log.place("s"))
		}
	}
}
