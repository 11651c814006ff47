package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each case is refused, and then does what the refusal advises.
func TestTheHintsOfChangesLeadOn(t *testing.T) {
	rig.Slow(t)
	const history = "id,name,town,__START_AT,__END_AT|1,Ann,Oslo,1,3|1,Ann,Rome,3,"
	with := func(p *probe, more string, pairs ...string) {
		p.respec(append(pairs, "except: seq", "except: seq\n"+more)...)
	}
	for name, follow := range map[string]func(p *probe){
		"a name that passes on": func(p *probe) {
			with(p, "output: {start: __END_AT, end: __START_AT}")
			rig.Exits(p.t, p.Try("migrate", "--yes"), 2, "migrate twice")
			for _, output := range []string{"start: free, end: other", "start: __END_AT, end: __START_AT"} {
				with(p, "output: {"+output+"}")
				p.Do("migrate", "--yes")
			}
			rig.Contains(p.t, p.rows(), "town,__END_AT,__START_AT|1,Ann,Oslo,1,3")
		},
		"a name that is used again": func(p *probe) {
			p.respec("town: text", "city: text, town: int")
			rig.Exits(p.t, p.Try("migrate", "--rename", "town=city"), 2, "rename first")
			p.respec("town", "city")
			p.Do("migrate", "--rename", "town=city", "--yes")
			p.respec("town: text", "city: text, town: int")
			p.Do("migrate", "--yes")
			rig.Contains(p.t, p.rows(), "city,town,__START_AT,__END_AT|1,Ann,Oslo,,1,3")
		},
		"two columns of two types": func(p *probe) {
			p.respec("town: text", "city: varchar(9)")
			p.Do("migrate", "--yes")
			rig.Exits(p.t, p.Try("migrate", "--rename", "town=city"), 2, "list both as varchar(9) and migrate first")
			p.respec("town: text", "town: varchar(9), city: varchar(9)")
			p.Do("migrate", "--yes")
			p.respec("town: text", "city: varchar(9)")
			p.Do("migrate", "--rename", "town=city", "--yes")
			rig.Contains(p.t, p.rows(), "name,city,__START_AT,__END_AT|1,Ann,Oslo,1,3")
		},
		"surrogate keys of another type": func(p *probe) {
			with(p, "output: {surrogate_key: sk}")
			p.Do("migrate", "--yes")
			with(p, "output: {surrogate_key: sk}", "id: int", "id: text")
			rig.Exits(p.t, p.Try("migrate"), 2, "migrate without output.surrogate_key, and then with it")
			p.respec("id: int", "id: text")
			rig.Contains(p.t, p.Do("migrate", "--yes"), "remove all 2 surrogate keys")
			with(p, "output: {surrogate_key: sk}", "id: int", "id: text")
			p.Do("migrate", "--yes")
			p.Do("verify")
		},
		"forgotten keys of another type": func(p *probe) {
			p.Do("forget", "--key", "2", "--yes")
			p.respec("id: int", "id: text")
			rig.Exits(p.t, p.Try("migrate"), 2, "another target, replay the feed and repeat any forget")
			p.Do("reset", "--yes")
			feed := p.csv("id,seq,name,town|1,1,Ann,Oslo|1,3,Ann,Rome|2,1,Bo,Bern")
			rig.Exits(p.t, p.Try("run", feed), 2, "--all")
			p.Do("reset", "--all", "--yes")
			p.Do("run", feed)
			p.Do("forget", "--key", "2", "--yes")
			p.shows(history)
		},
		"a bound beyond every event": func(p *probe) {
			rig.Exits(p.t, p.Try("compact", "--before", "30", "--yes"), 2, "the most that can be given is --before 3\n")
			p.Do("compact", "--before", "3", "--yes")
			p.shows(history)
		},
		"a bound of another type": func(p *probe) {
			p.respec("seq: int", `seq: "decimal(12,1)"`)
			p.Do("migrate", "--yes")
			p.Do("compact", "--before", "2.5", "--yes")
			p.respec()
			rig.Exits(p.t, p.Try("migrate"), 2, "compact again")
			p.Do("compact", "--before", "3", "--yes")
			p.Do("migrate", "--yes")
			p.shows(history)
		},
		"delete markers after a compaction": func(p *probe) {
			p.Do("compact", "--before", "3", "--yes")
			with(p, "output: {deleted: gone}")
			rig.Exits(p.t, p.Try("migrate"), 2, "adopt the target under another name")
			with(p, "output: {deleted: gone}", "target: dim", "target: other")
			p.Do("adopt", "--table", "dim", "--yes")
			rig.Contains(p.t, p.rows(), "1,Ann,Rome,3,,false")
		},
		"a sink that is not stored": func(p *probe) {
			with(p, "sinks: {rows: {dir: out/rows}}")
			p.follow(p.Try("forget", "--key", "1", "--yes"))
			p.Do("forget", "--key", "1", "--yes")
			if rows := p.SinkRows("rows"); len(rows) > 0 {
				p.t.Errorf("the sink still has %v", rows)
			}
		},
		"an interrupted migration": func(p *probe) {
			p.respec("town", "city")
			p.migrateUntil(3)
			rig.Exits(p.t, p.Try("show"), 2, "--yes finishes it")
			p.Do("migrate", "--yes")
			rig.Contains(p.t, p.rows(), "name,city,")
		},
		"a lost ledger": func(p *probe) {
			p.Exec(p.t, "DELETE FROM dim__scd2c_ledger")
			feed := p.csv("id,seq,name,town|1,1,Ann,Oslo|1,3,Ann,Rome")
			rig.Exits(p.t, p.Try("run", feed), 1, "scd2c reset")
			p.Do("reset", "--yes")
			p.Do("run", feed)
			p.shows(history)
		},
	} {
		t.Run(name, func(t *testing.T) {
			probeEach(t, evolvingSpec, func(p *probe) {
				p.feed("id,seq,name,town|1,1,Ann,Oslo|1,2,Ann,Oslo|1,3,Ann,Rome")
				follow(p)
			}, rig.DuckDB)
		})
	}
}
