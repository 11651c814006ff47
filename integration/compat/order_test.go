package compat

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const outdated = "has the order of the scd2c that made it"

// hasOutdatedOrder holds in a test of a saved state that takes no more batches.
func hasOutdatedOrder(t *testing.T) bool {
	return strings.Contains(t.Name(), "format1/debezium-sqlserver") || strings.Contains(t.Name(), "format1/canal-kafka")
}

func (c *savedCase) refuses(line string, messages ...string) {
	c.t.Helper()
	rig.Exits(c.t, c.try(line, c.Try), 1, messages...)
}

func (c *savedCase) isQuiet(line string) {
	c.t.Helper()
	rig.Quiet(c.t, c.try(line, c.Try))
}

func (c *savedCase) hasCurrent(want string) {
	c.t.Helper()
	rig.Contains(c.t, strings.Join(c.Show("--current"), ""), `"v":"`+want+`"`)
}

// withoutSinks lets the flow start again, which its dir sink would not.
func (c *savedCase) withoutSinks(target string) {
	spec, _, _ := strings.Cut(c.expand(c.files["flow.yaml"]), "sinks:")
	c.SetSpec(strings.Replace(spec, "target: parts", "target: "+target, 1))
}

func TestAnOutdatedOrderTakesNoBatchUntilTheFlowIsReplaced(t *testing.T) {
	t.Parallel()
	t.Run("adopt, then reset", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "format1/debezium-sqlserver", func(_ *testing.T, c *savedCase, state string) {
			c.restore(state)
			c.KeepOpen()
			c.refuses("run late.jsonl", outdated, "scd2c reset", "scd2c adopt")
			c.hasCurrent("c")

			c.withoutSinks("successor")
			c.Do("adopt", "--table", "parts", "--yes")
			c.isQuiet("run 2.jsonl late.jsonl")
			c.hasCurrent("c")

			c.withoutSinks("parts")
			c.Do("reset", "--yes")
			c.isQuiet("run 1.jsonl 2.jsonl late.jsonl")
			c.hasCurrent("c")
		})
	})
	t.Run("a topic", func(t *testing.T) {
		t.Parallel()
		eachSavedState(t, "format1/canal-kafka", func(_ *testing.T, c *savedCase, state string) {
			c.restore(state)
			c.KeepOpen()
			c.do("produce late.jsonl")
			c.refuses("run", outdated, "Kafka")
			c.hasCurrent("b")

			c.withoutSinks("parts")
			c.Do("reset", "--yes")
			c.isQuiet("run")
			c.hasCurrent("c")
		})
	})
}

func TestStoredEventsShowThatTheirOrderIsWrong(t *testing.T) {
	t.Parallel()
	for ignored, change := range map[string]string{
		"incremental snapshot": "UPDATE parts SET __scd2c_seq_4 = 9223372036854775807 WHERE name = 'pin'",
		"second snapshot":      "UPDATE parts SET __scd2c_seq_3 = 900 WHERE name = 'nut'",
	} {
		t.Run(ignored, func(t *testing.T) {
			t.Parallel()
			eachSavedState(t, "format1/debezium-postgres", func(t *testing.T, c *savedCase, state string) {
				c.restore(state)
				c.isQuiet("run 2.jsonl")
				c.Exec(t, change)
				c.refuses("run 2.jsonl --again", outdated, ignored)
			})
		})
	}
}

func TestARestartIsSeenInTheFirstBatchAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	const row = `{"op":"$OP","after":{"id":1,"name":"new","note":"new"},"source":{"connector":"postgresql",` +
		`"db":"shop","schema":"public","table":"part",` +
		`"sequence":"[null,\"900\"]","lsn":900,"ts_ms":1735718460000}}`
	eachSavedState(t, "format1/debezium-postgres", func(t *testing.T, c *savedCase, state string) {
		c.restore(state)
		c.KeepOpen()
		rig.Exits(t, c.Try("run", c.Write("snapshot.jsonl", strings.Replace(row, "$OP", "r", 1))), 1,
			"another snapshot", "source.epoch")
		change := c.Write("change.jsonl", strings.Replace(row, "$OP", "u", 1))
		rig.Exits(t, c.Try("run", change), 1, "lost its offsets", "source.epoch")
		c.SetSpec(strings.Replace(c.files["flow.yaml"], "debezium", "debezium, epoch: 1", 1))
		rig.Quiet(t, c.Try("run", change))
		rig.Contains(t, strings.Join(c.Show("--current"), ""), `"name":"new"`)
	})
}
