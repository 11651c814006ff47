package semantics

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestForgetSendsNoValueThatStillWaitsForASink(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, name: text}
except: [seq]
sinks: {rows: {dir: out/rows}}`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,name|1,1,#a|2,1,Bo"))
		rig.Contains(p.t, p.delivered(), marker+"a")
		rig.Must(p.t, os.Remove(filepath.Join(p.Dir, "out", "rows")))
		obstacle := p.Write("out/rows", "no folder")
		rig.Exits(p.t, p.Try("run", p.marked("b.csv", "id,seq,name|1,2,#b|2,2,Bob")), 1)

		rig.Exits(p.t, p.Try("forget", "--key", "1", "--yes"), 1, "the rows are erased")
		rig.Exits(p.t, p.Try("status", "--check"), 3, "a forget has not yet cleared")
		rig.Must(p.t, os.Remove(obstacle))
		p.Do("forget", "--key", "1", "--yes")
		p.isErased()
		sent := p.delivered()
		if strings.Contains(sent, marker) {
			p.t.Errorf("the sink got a forgotten value:\n%s", sent)
		}
		rig.Contains(p.t, sent, `"old":null,"new":{"id":2,"name":"Bob","__START_AT":2,"__END_AT":null}`,
			`"old":null,"new":{"id":1,"name":null,"__START_AT":2,"__END_AT":null}`,
			`"old":{"id":1,"__START_AT":1,"__END_AT":2},"new":null`,
			`"old":{"id":1,"__START_AT":2,"__END_AT":null},"new":null`)
	})
}

func TestForgetKeepsTheRecordsOfAWaitingPidInTheirPlaces(t *testing.T) {
	const spec = `
target: dim
scd: 1
keys: id
sequence_by: seq
columns: {id: int, seq: int, name: text}
except: [seq]
sinks: {rows: {dir: out/rows}}`
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,name|1,1,#a|2,1,|3,1,Cy|4,1,#d"))
		rig.Must(p.t, os.RemoveAll(filepath.Join(p.Dir, "out", "rows")))
		obstacle := p.Write("out/rows", "no folder")
		rig.Exits(p.t, p.Try("run", p.marked("b.csv", "id,seq,name|1,2,#b|2,2,|3,2,Cyd|4,2,#d")), 1)
		forget := []string{"--key", "1", "--key", "4", "--yes"}
		rig.Exits(p.t, p.Try("forget", forget...), 1, "the rows are erased")
		rig.Must(p.t, os.Remove(obstacle))
		p.Do("forget", forget...)

		sent := p.delivered()
		rig.Contains(p.t, sent, `"rec_id":0,"key":{"id":1},"old":{"id":1,"name":null},"new":{"id":1,"name":null}`,
			`"rec_id":1,"key":{"id":3},"old":{"id":3,"name":"Cy"},"new":{"id":3,"name":"Cyd"}`,
			`"old":{"id":1},"new":null`, `"old":{"id":4},"new":null`)
		if records := strings.Count(sent, `"rec_id"`); records != 4 {
			p.t.Errorf("the sink got %d records, and not two changes and two removals:\n%s", records, sent)
		}
	})
}

func TestForgetLeavesWholeTheWaitingChangesOfOtherGroups(t *testing.T) {
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, city: text}
aggregates: {cities: {group_by: city, measures: {n: count(*)}, emit_every: 1h}}
sinks: {rows: {of: cities, dir: out/rows}}`
	rig.OnOneEngine(t)
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,city|1,1,Oslo|2,1,Rome"))
		follower := p.Spawn("run", "-", "--follow", "--batch-rows", "1")
		follower.Send("id,seq,city\n3,1,Rome\n")
		follower.Until("the batch is in", func() bool { return strings.Contains(follower.Stdout.String(), "batch") })
		follower.Kill() // before it logs the change

		p.Do("forget", "--key", "1", "--yes")
		rig.Contains(p.t, p.delivered(), `"old":{"city":"Rome","n":1},"new":{"city":"Rome","n":2}`)
	})
}

func TestForgetLeavesWholeWhatWaitsForAProgram(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsequence_by: seq\nsinks: {mine: {program: true}}\n"
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.marked("a.csv", "id,seq,name|1,1,#a"))
		rig.Exits(p.t, p.Try("forget", "--key", "1", "--yes"), 1, "nothing is changed", "let its program deliver")
		rig.Contains(p.t, p.Do("forget", "--key", "1", "--sql"), "must first have the key")
		p.plantedIn("changes")
	})
}

func TestForgetErasesTheFailureOfAFirstBatch(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int}\n"
	probeEach(t, spec, func(p *probe) {
		rig.Exits(p.t, p.Try("run", p.marked("#.csv", "id,seq|1,#")), 1)
		rig.Contains(p.t, p.Do("forget", "--key", "1"), "drop dim__scd2c_failure")
		p.plantedIn("failure")
		rig.Exits(p.t, p.Try("forget", "--key", "1", "--yes"), 1, "the keys are not recorded")
		rig.Lists(p.t, p.holders())
		rig.Exits(p.t, p.Try("forget", "--key", "1", "--yes"), 1, "has no batch")
	})
}
