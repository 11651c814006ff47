package semantics

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/graphs"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/scenario"
	"github.com/scd2c/scd2c/integration/internal/script"
	"github.com/scd2c/scd2c/integration/internal/walk"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// TestRandomFlowsMatchTheModel plays the same scenarios on each run, and other ones on each engine.
// docs/architecture.md lists its settings.
func TestRandomFlowsMatchTheModel(t *testing.T) {
	cases := map[string]uint64{rig.Trino: 1, rig.DuckDB: 8} // on DuckDB a small batch takes four times as long
	if testing.Short() {
		cases[rig.DuckDB] = 3
	}
	playRandom(t, scenario.Story, cases, 20)
}

// TestRandomGraphsMatchTheModel is the same for joined flows.
func TestRandomGraphsMatchTheModel(t *testing.T) {
	rig.Slow(t)
	playRandom(t, graphs.Story, map[string]uint64{rig.Trino: 1, rig.DuckDB: 1, rig.Postgres: 8}, 2)
}

// playRandom plays so many stories on each engine, or else the usual number.
func playRandom(t *testing.T, draw func(seed uint64, varied bool) script.Story, cases map[string]uint64, usual uint64) {
	t.Parallel()
	var shrinking atomic.Bool // it is slow, so only the first failure is shrunk
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		first := rig.Setting(t, "SCD2C_TEST_SEED", uint64(crc32.ChecksumIEEE([]byte(engine))))
		count := cmp.Or(cases[engine], usual)
		if os.Getenv("SCD2C_TEST_SEED") != "" {
			count = 1
		}
		var mu sync.Mutex
		var total walk.Tally
		t.Cleanup(func() { checkIncremental(t, total) })
		test := t.Name()
		for i := range rig.Setting(t, "SCD2C_TEST_CASES", count) {
			t.Run(fmt.Sprint(first+i), func(t *testing.T) {
				t.Parallel()
				stage := walk.Stage{Server: rig.Shared(engine), Source: rig.Shared(engine),
					NewTopic: func() kafkatest.Topic { return kafkatest.New(t, 1) }}
				stories := []script.Story{draw(first+i, engine != rig.Trino)}
				o := walk.Play(stage, first+i, stories...)
				mu.Lock()
				total.Add(o.Tally)
				mu.Unlock()
				if o.Failure == "" {
					return
				}
				t.Errorf("%sTo play it again: SCD2C_TEST_SEED=%d scripts/test ./integration/semantics -run %s",
					o.Failure, first+i, test)
				if !shrinking.Swap(true) {
					limit := time.Duration(rig.Setting(t, "SCD2C_TEST_SHRINK_SECONDS", 120)) * time.Second
					o = walk.Shrink(stage, first+i, stories, o, limit)
					t.Logf("The smallest scenario found that fails:\n%s%s", o.Transcript, o.Failure)
				}
			})
		}
	})
}

// checkIncremental keeps the test of joined flows from passing because every run takes all keys.
// A batch may well lead to all the keys of a small flow, so only many runs can tell.
func checkIncremental(t *testing.T, total walk.Tally) {
	if total.Traced >= 80 && total.Partial*3 < total.Traced*2 {
		t.Errorf("only %d of %d runs after recorded batches left out some of their rows", total.Partial, total.Traced)
	}
}
