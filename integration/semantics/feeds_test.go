package semantics

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestExampleFeeds(t *testing.T) {
	specs, err := filepath.Glob("../../examples/feeds/*/flow.yaml")
	if err != nil || len(specs) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	t.Parallel()
	for _, spec := range specs {
		t.Run(filepath.Base(filepath.Dir(spec)), func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join(filepath.Dir(spec), "expected.jsonl"))
			rig.Must(t, err)
			probeEach(t, "", func(p *probe) {
				p.SpecPath = spec
				p.KeepOpen()
				p.Do("run")
				rig.Lists(p.t, p.Show(), strings.Split(strings.TrimSpace(string(want)), "\n")...)
				files, err := filepath.Glob(filepath.Join(filepath.Dir(spec), "feed", "*"))
				rig.Must(p.t, err)
				p.Do("verify", files...)
			})
		})
	}
}

const snapshotSpec = "target: dim\nkeys: id\ncolumns: {id: int, n: int}\nsource: {snapshots: true}\n"

func TestSnapshotsAreKnownByTheirVersion(t *testing.T) {
	rig.Slow(t)
	probeEach(t, snapshotSpec, func(p *probe) {
		p.KeepOpen()
		file := func(name, rows string) string { return p.Write(name, "id,n\n"+strings.ReplaceAll(rows, "|", "\n")) }
		parts := []string{file("dt=2025-03-04/part-0.csv", "1,1"), file("dt=2025-03-04/part-1.csv", "2,1")}
		p.Do("run", append(parts, file("shop_20250302.csv", "1,1"))...)
		rig.Contains(p.t, p.Do("run", parts[1], parts[0]), "skipped")
		rig.Exits(p.t, p.Try("run", parts[0]), 2, "the call leaves out")
		rig.Exits(p.t, p.Try("run", file("again-2025-03-04.csv", "1,1")), 1, "--replace")
		rig.Exits(p.t, p.Try("run", file("latest.csv", "1,1")), 2, "--at")
		rig.Exits(p.t, p.Try("run", file("a-2025-03-05.csv", "1,1"), file("b-2025-03-05.csv", "2,1|1,2")),
			1, "a-2025-03-05.csv:2 and", "b-2025-03-05.csv:3", "id = 1 twice")
		empty := file("2025-03-06.csv", "")
		rig.Exits(p.t, p.Try("run", empty), 1, "--allow-empty")
		p.Do("run", empty, "--allow-empty")
		p.Do("run", file("2025.03.08.csv", "1,1"))
		p.shows("id,n,__START_AT,__END_AT|1,1,2025-03-02,2025-03-06|1,1,2025-03-08,|2,1,2025-03-04,2025-03-06")
		p.Do("run", file("2025-03-07T1200.csv", "1,1"))
		p.shows("id,n,__START_AT,__END_AT|1,1,2025-03-07T12:00:00,", "--current")
		p.Do("verify")
	})
}

func TestUnchangedSnapshotsTakeTheSpaceOfOne(t *testing.T) {
	rig.Slow(t)
	probeEach(t, snapshotSpec, func(p *probe) {
		var files []string
		for _, day := range rand.New(rand.NewPCG(1, 2)).Perm(12) {
			files = append(files, p.Write(fmt.Sprintf("day-%d.csv", day+1), "id,n\n1,1\n2,2\n"))
		}
		p.Do("run", files...)
		p.shows("id,n,__START_AT,__END_AT|1,1,1,|2,2,1,")
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM dim__scd2c_aux"), "0")
	})
}

// A key that the filter keeps out still hands its values on, until a snapshot lacks it.
func TestAFilteredKeyEndsWithItsSnapshot(t *testing.T) {
	spec := strings.Replace(snapshotSpec, "n: int}", "n: int, m: int}\nignore_null_updates: true\nwhere: n > 0", 1)
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.csv("id,n,m|1,,5"), p.csv("id,n,m|2,1,1"), p.csv("id,n,m|1,1,"), "--allow-deletes")
		p.shows("id,n,m,__START_AT,__END_AT|1,1,,3,|2,1,1,2,3")
	})
}

func TestChangeCaptureOrder(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: id\ncolumns: {id: int, n: int}\nsource: {format: maxwell}\n"
	message := func(table, position string, hour, n int) string {
		if position != "" {
			position = `"position":"binlog.` + position + `",`
		}
		return fmt.Sprintf(`{"database":"shop","table":%q,"type":"insert","ts":%d,%s"data":{"id":1,"n":%d}}`+"\n",
			table, 1735689600+3600*hour, position, n)
	}
	probeEach(t, spec, func(p *probe) {
		p.KeepOpen()
		run := func(messages ...string) rig.Result {
			return p.Try("run", p.Write("feed.jsonl", strings.Join(messages, "")))
		}
		hours := func() []string {
			return []string{strings.NewReplacer("2025-01-01T0", "", ":00:00Z", "").Replace(p.rows())}
		}
		rig.Exits(p.t, run(message("a", "000042:100", 1, 1)), 0)
		rig.Exits(p.t, run(message("b", "000042:200", 2, 9)), 1, "only_table")
		rig.Exits(p.t, run(message("a", "000001:4", 3, 2)), 1, "started again", "source.epoch")
		p.respec("maxwell", "maxwell, epoch: 1")
		rig.Exits(p.t, run(message("a", "000001:4", 3, 2)), 0)
		rig.Lists(p.t, hours(), "id,n,__START_AT,__END_AT|1,1,1,3|1,2,3,")

		p.respec("dim", "unplaced")
		rig.Quiet(p.t, run(message("a", "", 2, 1), message("a", "", 2, 2), message("a", "", 2, 3)))
		rig.Exits(p.t, run(message("a", "", 2, 9)), 1, "order is unknown")
		rig.Exits(p.t, run(message("a", "", 1, 0)), 0)
		rig.Lists(p.t, hours(), "id,n,__START_AT,__END_AT|1,0,1,2|1,1,2,2|1,2,2,2|1,3,2,")
		rig.Exits(p.t, run(message("a", "000001:9", 2, 4)), 1, "another has none", "source.epoch")
		p.respec("dim", "unplaced", "maxwell", "maxwell, epoch: 2")
		rig.Exits(p.t, run(message("a", "000001:9", 2, 4)), 0)
		rig.Lists(p.t, hours(), "id,n,__START_AT,__END_AT|1,0,1,2|1,1,2,2|1,2,2,2|1,3,2,2|1,4,2,")
	})
}

func TestQuarantineKeepsTheBadRows(t *testing.T) {
	probeEach(t, livingSpec+"on_bad_row: quarantine\n", func(p *probe) {
		rig.Contains(p.t, p.feed(livingFeed+"|,5,Cy,,|3,x,Di,,|3,5,Ed,Bergen,|3,6"), "4 quarantined")
		p.shows(livingHistory)
		rig.Contains(p.t, p.rows("--quarantine"), "1.csv:7", "is NULL", "1.csv:8", "1.csv:9", "Bergen", "1.csv:10")
		rig.Exits(p.t, p.Try("run", p.csv("id,seq,name,town,op|1,1,Bo,Oslo,")), 1, "differ in")
	})
}
