package streaming

import (
	"syscall"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestAFollowerGoesOnPastARefusedSnapshot(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		f := rig.NewFlow(t, on, "target: t\nkeys: id\nsource: {files: land, snapshots: true, max_deletes: 1}\n")
		f.Write("land/s1.csv", "id\n1\n2\n3\n")
		cut := f.Write("land/s2.csv", "id\n1\n")
		run := f.Spawn("run", "--follow", "--json", "--batch-interval", "20ms")
		run.Says("deletes 2 of the 3 rows")
		f.Write("land/s3.csv", "id\n1\n2\n")
		people.AwaitSummaries(t, run, 2)
		rig.Exits(t, f.Try("status", "--check"), 3, "s2.csv", "max_deletes")
		rig.Exits(t, run.Stop(syscall.SIGTERM), 0)
		rig.Exits(t, f.Try("status", "--check"), 3, "s2.csv", "max_deletes")

		f.Do("run", cut, "--allow-deletes")
		f.Do("status", "--check")
		rig.EqualLines(t, "the rows at the refused version", f.Show("--as-of", "2"),
			[]string{`{"id":1,"__START_AT":1,"__END_AT":null}`})
	})
}
