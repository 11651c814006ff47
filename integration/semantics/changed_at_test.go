package semantics

import (
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

type timesReader struct{ rig.TimesReader }

// finds asserts which names the rows have that changed since the last reading.
func (r *timesReader) finds(p *probe, want string) {
	p.t.Helper()
	var names []string
	for _, row := range r.Read(p.t, p.Rows(), false) {
		names = append(names, row["name"])
	}
	rig.Equal(p.t, "the rows that changed", strings.Join(names, " "), want)
}

const changedAtSpec = `
target: dim
keys: id
sequence_by: seq
valid_time: at
columns: {id: int, seq: bigint, at: date, name: text, note: text, op: text}
except: [seq, at, op]
delete_when: op = 'D'
track: [name]
output: {changed_at: changed_at, view: clean}
`

func TestOnlyRowsThatChangeGetANewTime(t *testing.T) {
	probeEach(t, changedAtSpec, func(p *probe) {
		const header = "id,seq,at,name,note,op|"
		var r timesReader
		p.feed(header + "1,10,2025-01-10,a,,U|1,20,2025-01-20,b,,U|2,10,2025-01-10,c,,U")
		r.finds(p, "a b c")
		p.feed(header + "1,12,2025-01-12,a,,U|1,21,2025-01-21,b,,U")
		r.finds(p, "")
		p.feed(header + "1,22,2025-01-22,b,untracked,U|2,30,2025-01-30,,,D")
		r.finds(p, "b c")
		rig.Lists(p.t, p.Query(p.t, "SELECT batch FROM clean JOIN dim__scd2c_ledger ON applied_at = changed_at "+
			"ORDER BY name"), "1", "3", "3")

		// The clock is set back.
		p.Exec(p.t, "UPDATE dim__scd2c_ledger SET applied_at = applied_at + INTERVAL '1' DAY")
		p.feed(header + "1,15,2025-01-15,late,,U")
		r.finds(p, "a late")
		p.Do("undo", "--batch", "4", "--yes")
		r.finds(p, "a")
		if r.Latest.Before(time.Now().Add(time.Hour)) {
			p.t.Errorf("the time went back to %s", r.Latest)
		}
		p.Do("compact", "--before", "21", "--yes")
		r.finds(p, "")
		p.Do("verify")
	})
}

func TestChangedAtComesAndGoes(t *testing.T) {
	current := strings.NewReplacer("track: [name]", "scd: 1\nsinks: {out: {dir: out}}", "valid_time: at\n", "")
	probeEach(t, current.Replace(changedAtSpec), func(p *probe) {
		migrate := func(pairs ...string) {
			p.respec(pairs...)
			p.Do("migrate", "--yes")
		}
		var r timesReader
		p.respec("changed_at: changed_at, ", "")
		p.feed("id,seq,at,name,note,op|1,1,,a,,U|2,1,,b,,U")
		sent := p.SinkLines("out")
		migrate()
		r.finds(p, "a b")
		migrate("changed_at: changed_at", "changed_at: written")
		rig.Lists(p.t, p.Query(p.t, "SELECT COUNT(written) FROM clean"), "2")
		migrate()
		p.feed("id,seq,at,name,note,op|1,2,,a,,U")
		r.finds(p, "")

		p.respec("changed_at: changed_at, ", "", "op: text", "op: text, changed_at: timestamptz")
		rig.Exits(p.t, p.Try("migrate", "--yes"), 2, "would pass from one column to another")
		p.respec("changed_at: changed_at", "changed_at: note")
		rig.Exits(p.t, p.Try("migrate", "--yes"), 2, "two columns named")
		migrate("changed_at: changed_at, ", "")
		p.shows("id,name,note|1,a,|2,b,")
		rig.EqualLines(p.t, "the sink", p.SinkLines("out"), sent)
	})
}

func TestScriptsSetChangedAt(t *testing.T) {
	rig.Slow(t)
	probeEach(t, scriptSpec+"output: {changed_at: changed_at}\n", func(p *probe) {
		var r, joined timesReader
		script, first := p.compiled(), p.SpecPath
		second := p.Write("joined.yaml",
			"target: joined\nfrom: flow.yaml\nselect: {name: name}\noutput: {changed_at: changed_at}\n")
		apply := func(rows, want, wantJoined string) {
			p.Exec(p.t, "INSERT INTO feed VALUES "+rows)
			rig.Exits(p.t, p.Pipe(p.t, script), 0)
			r.finds(p, want)
			p.SpecPath = second
			rig.Exits(p.t, p.Pipe(p.t, p.compiled()), 0)
			joined.finds(p, wantJoined)
			p.SpecPath = first
		}
		p.Exec(p.t, feedTable)
		apply("(1, 5, 'a', 1, 'U'), (2, 5, 'b', 1, 'U'), (3, 5, 'c', 1, 'U')", "a b c", "a b c")
		apply("(1, 6, 'a', 1, 'U'), (2, 6, 'd', 1, 'U'), (3, 6, 'c', 2, 'U')", "b d c c", "b d")
	})
}
