package capture

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
)

func TestStatusShowsWhatAStoppedFlowCostsItsSource(t *testing.T) {
	c := pgCaptured(t, pgStart(t, "--max-slot-wal-keep-size=64MB"), "", pgPlain, "CREATE TABLE busy (n INT)")
	rig.Contains(t, c.Do("status", "--check"), "log        read through 2")

	c.source.Exec(t, "INSERT INTO busy SELECT generate_series(1, 50000)")
	var status struct {
		Capture struct {
			Behind int64 `json:"behind_bytes"`
			Held   int64 `json:"held_bytes"`
		}
	}
	rig.Must(t, json.Unmarshal([]byte(c.Do("status", "--check", "--json")), &status))
	if log := status.Capture; log.Behind < 2<<20 || log.Held < log.Behind {
		t.Errorf("after over 2 MiB of writes, the status has %+v", log)
	}
	rig.Exits(t, c.Try("status", "--check", "--max-log", "2MiB"), 3, "of log for the slot scd2c_")
	rig.Until(t, "a second has passed", func() bool { return c.Try("status", "--check", "--max-wait", "1ms").Code > 0 })
	rig.Exits(t, c.Try("status", "--check", "--max-wait", "1ms"), 3, "input waits: the log of the last")

	c.source.Exec(t, slices.Repeat([]string{"INSERT INTO busy VALUES (1)", "SELECT pg_switch_wal()"}, 3)...)
	rig.Exits(t, c.Try("status", "--check"), 3, "the source drops the slot")
	c.source.Exec(t, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
	rig.Exits(t, c.Try("status", "--check"), 3, "changes may be missing")
	c.SetSpec("target: h\nkeys: [id]\nsequence_by: [id]\n")
	rig.Exits(t, c.Try("status", "--check"), 3, "the spec no longer captures public.t")
}

func TestInitWritesASpecThatCaptures(t *testing.T) {
	source := pgDatabase(t, pgStart(t), pgPlain, "CREATE TABLE keyless (n INT)")
	f := rig.NewFlow(t, rig.Postgres, "")
	initialize := func(table string) rig.Result {
		var out, said strings.Builder
		args := []string{"init", "--table", table, "--source-db", source.Address, "--capture"}
		code := cli.Main(t.Context(), args, nil, &out, &said)
		return rig.Result{Code: code, Stdout: out.String(), Stderr: said.String()}
	}
	rig.Exits(t, initialize("keyless"), 1, "keyless has no primary key")
	f.SetSpec(initialize("public.t").Stdout)
	rig.Contains(t, f.Do("compile"), "t_history")
	rig.Contains(t, f.Do("run"), "2 versions opened")
}

func TestTheExampleFollowsATable(t *testing.T) {
	source := pgDatabase(t, pgStart(t), pgPlain)
	example := rig.ReadFile(t, filepath.Join("..", "..", "examples", "live-log", "flow.yaml"))
	f := rig.NewFlow(t, rig.DuckDB, strings.Replace(example, "db_env: SOURCE_DB", "db: "+source.Address, 1))
	follower := f.Spawn("run", "--var", "table=t", "--follow")
	source.Exec(t, "UPDATE t SET v = 'moved' WHERE id = 1")
	follower.Until("the history has the change", func() bool {
		return strings.Contains(f.Try("show", "--var", "table=t").Stdout, "moved")
	})
	rig.Exits(t, follower.Stop(os.Interrupt), 0)
	f.Do("reset", "--var", "table=t", "--yes")
	rig.Lists(t, source.Query(t, "SELECT slot_name FROM pg_replication_slots"))
}
