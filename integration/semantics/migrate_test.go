package semantics

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/engine"
)

const livingSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, name: text, town: varchar(5), op: text}
except: [seq, op]
track: name
delete_when: op = 'D'
truncate_when: op = 'T'
output: {start: since, end: until}
aggregates: {total: {measures: {n: count(*), last: max(town)}}}
`

const (
	livingFeed    = "id,seq,name,town,op|1,1,Ann,Oslo,|1,2,Ann,Rome,|1,3,Ann,,|2,1,Bo,Bern,|2,4,,,D"
	livingHistory = "id,name,town,since,until|1,Ann,,1,|2,Bo,Bern,1,4"
)

// A migration that renames, widens, adds, drops and recomputes.
var (
	bigChange = []string{"town: varchar(5)", "city: text, age: int", "max(town)", "max(city)", "id: int",
		"id: bigint", "seq: int", `seq: "decimal(12,1)"`,
		"track: name", "track: city\nignore_null_updates: city", "end: until", "end: to, open_end: 99, current: now",
		"[seq, op]", "[seq, op, name]"}
	bigChangeHistory = "id,city,age,since,to,now|1,Oslo,,1.0,2.0,false|1,Rome,,2.0,99.0,true|2,Bern,,1.0,4.0,false"
)

// migrateUntil fails a migration after its nth write, and reports whether it got that far.
func (p *probe) migrateUntil(n int) bool {
	cut := errors.New("cut off")
	config := p.Config(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		lasting := !strings.Contains(sql, "TEMP") &&
			(strings.HasPrefix(sql, "ALTER") || strings.HasPrefix(sql, "DROP") || strings.HasPrefix(sql, "CREATE"))
		if lasting || sql == "COMMIT" || strings.HasPrefix(sql, "UPDATE") && strings.Contains(sql, "__scd2c_flow") {
			n--
		}
		if n == 0 {
			return cut
		}
		return nil
	}})
	_, err := admin.Migrate(p.t.Context(), config, map[string]string{"town": "city"}, true)
	if !errors.Is(err, cut) {
		rig.Must(p.t, err)
	}
	return err != nil
}

// Only a statement that outlasts a rollback leaves a state of its own.
func TestAMigrationCutOffAnywhereFinishes(t *testing.T) {
	rig.Slow(t)
	probeEach(t, livingSpec, func(p *probe) {
		cuts := 0
		for cut := true; cut; cuts++ {
			p.startOver()
			p.KeepOpen()
			p.feed(livingFeed)
			p.respec(bigChange...)
			cut = p.migrateUntil(cuts + 1)
			p.Do("migrate", "--yes", "--rename", "town=city")
			p.shows(bigChangeHistory)
			p.shows("n,last|1,Rome", "total")
		}
		if p.Do("verify"); cuts < 15 {
			p.t.Errorf("only %d places to cut at", cuts)
		}
	})
}

func TestAMigrationCanBeCalledOff(t *testing.T) {
	rig.Slow(t)
	probeEach(t, livingSpec, func(p *probe) {
		p.feed(livingFeed)
		layout := func() []string {
			return p.Query(p.t, "SELECT * FROM dim, dim__scd2c_aux AS a WHERE a.__scd2c_seq = 2 AND dim.id = 2")
		}
		before, tables := layout(), p.Tables(p.t)
		// The tables take their new form, and then the aggregate overflows.
		p.respec(append([]string{"n: count(*)", "n: max(id + 9223372036854775807)"}, bigChange...)...)
		rig.Exits(p.t, p.Try("migrate", "--yes", "--rename", "town=city"), 1, "change the spec back")
		if p.Engine == rig.Trino { // elsewhere it is called off at once
			rig.Exits(p.t, p.Try("show"), 2, "interrupted")
			p.respec()
			rig.Contains(p.t, p.Do("migrate"), "call off")
		} else {
			p.shows(livingHistory)
			p.respec()
		}
		p.feed("id,seq,name,town,op|1,1,Ann,Oslo,")
		p.shows(livingHistory)
		p.shows("n,last|1,", "total")
		rig.Lists(p.t, layout(), before...)
		rig.Lists(p.t, p.Tables(p.t), tables...)

		// Another user's index, foreign key or view stands in the way of a new type. On Trino, none can.
		if p.Engine == rig.Trino {
			return
		}
		p.Exec(p.t, p.Pick("CREATE INDEX mine ON dim (id)",
			"CREATE TABLE facts (id INT, since INT, FOREIGN KEY (id, since) REFERENCES dim (id, since))",
			"CREATE VIEW mine AS SELECT id FROM dim"))
		p.respec("id: int", "id: bigint")
		rig.Exits(p.t, p.Try("run", p.csv(livingFeed)), 1, "nothing is changed", p.Pick("mine", "foreign key", "mine"))
		p.shows(livingHistory)
		p.Exec(p.t, p.Pick("DROP INDEX mine", "DROP TABLE facts", "DROP VIEW mine"))
		p.feed(livingFeed)
		p.Do("verify")
	})
}

func TestChangesOfMeaningAreRefused(t *testing.T) {
	rig.Slow(t)
	probeEach(t, livingSpec, func(p *probe) {
		p.KeepOpen()
		p.feed(livingFeed)
		for _, c := range [][]string{
			{"keys: id", "keys: [id, town]", "keys: was [id], now [id, town]"},
			{"sequence_by: seq", "sequence_by: [seq, op]", "sequence_by: was [seq]"},
			{"name: text", "name: blob", "bytes are no value"},
			{"track: name", "track: name\nvalid_time: seq", "valid_time"},
		} {
			p.respec(c[:2]...)
			rig.Exits(p.t, p.Try("run", p.csv(livingFeed)), 2, c[2])
			rig.Exits(p.t, p.Try("migrate", "--yes"), 2, c[2])
		}
		p.respec("track: name", "track: town")
		rig.Exits(p.t, p.Try("run", p.csv(livingFeed)), 2, "track: was [name], now [town]", "scd2c migrate")
		rig.Contains(p.t, p.Do("migrate"), "nothing is changed yet")
		p.respec("start: since, end: until", "start: until, end: since")
		rig.Exits(p.t, p.Try("migrate", "--yes"), 2, "migrate twice")
		p.respec("end: until", "end: until, open_end: 4")
		rig.Exits(p.t, p.Try("migrate", "--yes"), 1, "is not after the stored event at 4")
		p.respec()
		p.shows(livingHistory)
	})
}

func TestStoredTruncatesOutliveTheirSetting(t *testing.T) {
	probeEach(t, livingSpec, func(p *probe) {
		p.feed(livingFeed + "|,6,,,T")
		p.respec("truncate_when: op = 'T'", "")
		p.Do("migrate", "--yes")
		p.feed("id,seq,name,town,op|1,5,Cy,,")
		p.shows("id,name,town,since,until|1,Ann,,1,5|1,Cy,,5,6|2,Bo,Bern,1,4")
		p.Do("verify")
	})
}

func TestNewInputColumns(t *testing.T) {
	rig.Slow(t)
	probeEach(t, "target: dim\nkeys: id\nsequence_by: seq\nexcept: seq\n", func(p *probe) {
		p.KeepOpen()
		for i, columns := range []string{"", "columns: {id: int, seq: int, name: text}\n"} {
			set := func(policy string) {
				p.respec("target: dim", fmt.Sprintf("%son_new_column: %s\ntarget: dim%d", columns, policy, i))
			}
			set("error")
			first := p.csv("id,seq,name|1,1,Ann")
			p.Do("run", first)
			rig.Exits(p.t, p.Try("run", p.csv("id,seq,name,age|1,2,Ann,30")), 1, `"age"`, "on_new_column")
			set("ignore")
			p.feed("id,seq,name,age|1,2,Ann,30")
			p.shows("id,name,__START_AT,__END_AT|1,Ann,1,")
			set("add")
			second, third := p.csv("id,seq,name,age|1,2,Ann,30|1,3,Ann,|1,4,Ann,31"), p.csv("id,seq,name|2,1,Bo")
			p.Do("run", second, third)
			p.shows("id,name,age,__START_AT,__END_AT|1,Ann,,1,4|1,Ann,31,4,|2,Bo,,1,")
			p.Do("verify")
		}
	})
}
