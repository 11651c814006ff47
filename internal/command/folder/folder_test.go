package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// load takes each flow as "TARGET" or "TARGET SOURCE", and names their files in that order.
func load(t *testing.T, flows ...string) []*Flow {
	t.Helper()
	dir := t.TempDir()
	for i, f := range flows {
		target, source, reads := strings.Cut(f, " ")
		text := "keys: id\nsequence_by: seq\ntarget: " + target
		if reads {
			text += "\nsource: {table: " + source + "}"
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d.yaml", i)), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := Load(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestOrder(t *testing.T) {
	for want, flows := range map[string][]string{
		"a b c":       {"c b", "b A", "a"},
		"shop.a b":    {"b a", "shop.a"},
		"b shop.a":    {"b other.a", "shop.a x"},
		"c a b":       {"a view", "b a", "c"},
		"dim.y dim.x": {"dim.x y", "dim.y x"}, // perhaps no cycle
	} {
		var names []string
		for _, f := range load(t, flows...) {
			names = append(names, f.Name())
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q come as %s, want %s", flows, got, want)
		}
	}
}

func TestEachKeepsToTheLimitAndTheOrder(t *testing.T) {
	flows, failure := load(t, "a", "b a", "c", "d", "e"), errors.New("failed")
	synctest.Test(t, func(t *testing.T) {
		began, starts := time.Now(), make([]time.Duration, len(flows))
		errs := Each(flows, 2, func(f *Flow, _ func()) error {
			starts[slices.Index(flows, f)] = time.Since(began)
			if f.Name() == "a" {
				time.Sleep(3 * time.Second)
				return failure
			}
			time.Sleep(2 * time.Second)
			return nil
		})
		if got := fmt.Sprint(starts, errs); got != "[0s 3s 0s 2s 4s] [failed <nil> <nil> <nil> <nil>]" {
			t.Error(got)
		}
	})
}

func TestAFollowerLetsItsReadersStart(t *testing.T) {
	flows := load(t, "a", "b a")
	synctest.Test(t, func(t *testing.T) {
		var hasTables atomic.Bool
		read := make(chan struct{})
		Each(flows, 2, func(f *Flow, ready func()) error {
			if f.Name() == "b" {
				if close(read); !hasTables.Load() {
					t.Error("b started too soon")
				}
				return nil
			}
			time.Sleep(time.Second)
			hasTables.Store(true)
			ready()
			ready()
			<-read
			return nil
		})
	})
}

func TestAGuessHoldsNoFollowerBack(t *testing.T) {
	flows := load(t, "a view", "b")
	synctest.Test(t, func(t *testing.T) {
		started := make(chan struct{})
		Each(flows, Endless, func(f *Flow, _ func()) error {
			if f.Name() == "a" {
				close(started)
			}
			<-started
			return nil
		})
	})
}

func TestWakeReachesOnlyKnownDependents(t *testing.T) {
	flows := load(t, "a", "b a", "c b", "d view")
	flows[0].Wake()
	flows[0].Wake()
	for _, f := range flows {
		if woken := len(f.Woken()) > 0; woken != (f.Name() == "b") {
			t.Errorf("%s is woken: %v", f.Name(), woken)
		}
	}
}
