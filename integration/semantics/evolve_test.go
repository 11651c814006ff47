package semantics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const evolvingSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, name: text, town: text}
except: seq
`

// follow runs the command that a refusal's hint gives.
func (p *probe) follow(r rig.Result) string {
	p.t.Helper()
	_, command, _ := strings.Cut(r.Stderr, "scd2c migrate "+p.SpecPath+" --db "+p.Address)
	flags, _, found := strings.Cut(command, "--yes")
	if !found {
		p.t.Fatalf("no command in:\n%s", r.Stderr)
	}
	return p.Do("migrate", append(strings.Fields(flags), "--yes")...)
}

func TestARunDoesNotSplitARenamedColumn(t *testing.T) {
	probeEach(t, evolvingSpec, func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo")
		p.respec("name", "who", "town", "city")
		next := p.csv("id,seq,who,city|1,2,Ann,Oslo")
		p.follow(p.Try("run", next))
		p.Do("run", next)
		p.shows("id,who,city,__START_AT,__END_AT|1,Ann,Oslo,1,")
	}, rig.DuckDB)
}

func TestARenameCanBeMendedLater(t *testing.T) {
	probeEach(t, evolvingSpec+"ignore_null_updates: town\noutput: {surrogate_key: sk}\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo|1,2,Ann,|2,1,Bo,Bern")
		before := p.rows("--key", "1")
		p.respec("town", "city")
		p.Do("migrate", "--yes") // as two columns
		p.feed("id,seq,name,city|1,3,Ann,|1,4,Ann,Oslo|2,3,Bo,Rome")
		rig.Contains(p.t, p.Do("migrate", "--rename", "town=city"), "become one", "remove 2 of 5 versions, change 1",
			"remove 2 surrogate keys")
		p.Do("migrate", "--rename", "town=city", "--yes")
		p.Do("migrate", "--rename", "town=city", "--yes")
		p.shows(strings.Replace(before, "town", "city", 1), "--key", "1")
		p.Do("verify")

		p.respec("name: text, town", "city", "town", "city")
		rig.Exits(p.t, p.Try("migrate", "--rename", "name=city"), 1, "not one column", "leave out --rename")
	})
}

func TestARenameThatTheInputBroughtCanBeMended(t *testing.T) {
	rig.Slow(t)
	probeEach(t, "target: dim\nkeys: id\nsequence_by: seq\nexcept: seq\non_new_column: add\n", func(p *probe) {
		p.Do("run", p.Write("a.jsonl", `{"id":1,"seq":1,"town":"Oslo"}`))
		p.Do("run", p.Write("b.jsonl", `{"id":1,"seq":2,"city":"Oslo"}`))
		p.Do("migrate", "--rename", "town=city", "--yes")
		p.Do("run", p.Write("c.jsonl", `{"id":1,"seq":3,"city":"Oslo"}`))
		p.shows("id,city,__START_AT,__END_AT|1,Oslo,1,")
	}, rig.DuckDB)
}

func TestBadRowsAreReadByTheNamesOfTheirDay(t *testing.T) {
	rig.Slow(t)
	probeEach(t, evolvingSpec+"on_bad_row: quarantine\n", func(p *probe) {
		p.feed("id,seq,name,town|3000000000,1,Ann,Oslo")
		p.respec("town", "city")
		p.Do("migrate", "--rename", "town=city", "--yes")
		p.Do("run", p.Write("b.jsonl", `{"id":3000000001,"seq":1,"name":"Bo","city":"Bern"}`))
		p.respec("town", "place")
		p.Do("migrate", "--rename", "city=place", "--yes")
		p.respec("town: text", "place: text, town: text, age: int", "id: int", "id: bigint")
		p.Do("run", "--quarantined")
		p.shows("id,name,place,town,age,__START_AT,__END_AT|3000000000,Ann,Oslo,,,1,|3000000001,Bo,Bern,,,1,")
	}, rig.DuckDB)
}

func TestANewDerivedColumnIsFilled(t *testing.T) {
	rig.Slow(t)
	probeEach(t, evolvingSpec+"track_except: town\nsinks: {rows: {dir: out/rows}}\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo|1,2,Ann,Rome|1,4,Anna,Rome")
		p.respec("except: seq", "except: seq\nderive: {size: length(name)}")
		p.feed("id,seq,name,town|1,5,Anna,Rome|1,3,Ann,Rome")
		p.shows("id,name,town,size,__START_AT,__END_AT|1,Ann,Rome,3,1,4|1,Anna,Rome,4,4,")

		p.respec("except: seq", "except: seq\nderive: {size: length(name), zip: cast(town as signed)}")
		rig.Exits(p.t, p.Try("migrate"), 1, `derive "zip" cannot be filled`, "id = 1")
		p.respec("except: seq", "except: seq\nderive: {size: length(name), start: 'substring(town, 1, 1)'}")
		rig.Exits(p.t, p.Try("run", p.csv("id,seq,name,town")), 2, "not tracked", "scd2c migrate")
		rig.Contains(p.t, p.Do("migrate", "--yes"), "remove 0 of 2 versions, change 1 and add 1")
		p.shows("id,name,town,size,start,__START_AT,__END_AT|1,Ann,Oslo,3,O,1,2|1,Ann,Rome,3,R,2,4|1,Anna,Rome,4,R,4,")
		if rows := p.SinkRows("rows"); len(rows) != 3 || rows[0]["start"] != "O" {
			p.t.Errorf("the sink has %v", rows)
		}
		p.Do("verify")
	})
}

func TestMigrationsFollowWhatIsComputedAfterInheritance(t *testing.T) {
	rig.Slow(t)
	probeEach(t, evolvingSpec+"ignore_null_updates: town\nwhere: name <> 'X'\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo|1,2,Bo,|1,3,X,Rome|1,4,Cy,")
		derived := []string{"except: seq", "except: seq\nderive: {tag: 'concat(name, town)'}"}
		p.respec(derived...)
		p.Do("migrate", "--yes")
		p.shows("id,name,town,tag,__START_AT,__END_AT|1,Ann,Oslo,AnnOslo,1,2|1,Bo,Oslo,BoOslo,2,3|1,Cy,Rome,CyRome,4,")
		p.Do("verify")

		p.respec("except: seq", "except: [seq, name]\nderive: {tag: town}")
		rig.Exits(p.t, p.Try("migrate"), 1, "store the columns that where reads")

		p.respec(append(derived, "ignore_null_updates: town\n", "", "concat(name, town)", "x")...)
		rig.Contains(p.t, p.Do("migrate", "--yes"), "remove 0 of 3 versions, change 2 and add 0")
		p.feed("id,seq,name,town|1,0,Al,Bern")
		rig.Contains(p.t, p.rows(), "|1,Bo,,", ",2,3|1,Cy,,")
		p.Do("verify")
	})
}

func TestThePreviewCountsWithOnlyTheRightToRead(t *testing.T) {
	const more = "truncate_when: name = 'T'\noutput: {surrogate_key: sk, deleted: gone, open_end: 99, view: clean}\n"
	probeEach(t, evolvingSpec+more, func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo|1,2,Ann,Rome|1,3,Ann,Bern|2,1,Bo,Bern|,5,T,|2,6,Bo,Oslo")
		p.respec("except: seq", "except: seq\ntrack: name", "id: int", "id: bigint", "name: text", "name: varchar(3)")
		want := []string{"in dim, remove 2 of 5 versions, change 1 and add 0", "remove 2 surrogate keys, and keep 1"}
		writer := p.Address
		p.Address = p.reader()
		r := p.Try("migrate")
		rig.Contains(p.t, r.Stdout, want...)
		rig.Lists(p.t, rig.Lines(r.Stderr))
		rig.Exits(p.t, p.Try("migrate", "--yes", "--wait", "0s"), 1)
		p.Address = writer
	}, rig.Servers...)
}

// reader makes an account that can only read the database, and returns its address.
func (p *probe) reader() string {
	u := p.URL(p.t)
	database := strings.TrimPrefix(u.Path, "/")
	name := fmt.Sprintf("r%.28s", database[max(0, len(database)-28):])
	if p.Engine == rig.Postgres {
		p.Exec(p.t, "CREATE ROLE "+name+" LOGIN PASSWORD 'r' IN ROLE pg_read_all_data",
			"ALTER ROLE "+name+" SET default_transaction_read_only = on")
	} else {
		p.Exec(p.t, "CREATE USER "+name+" IDENTIFIED BY 'r'", "GRANT SELECT ON "+database+".* TO "+name)
	}
	owner := p.Database
	p.t.Cleanup(func() { owner.Exec(p.t, "DROP USER "+name) })
	return strings.Replace(p.Address, u.User.String()+"@", name+":r@", 1)
}

func TestAViewOfTheViewOutlivesANewColumn(t *testing.T) {
	probeEach(t, evolvingSpec+"output: {view: clean}\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo")
		p.Exec(p.t, "CREATE VIEW mine AS SELECT name, town FROM clean")
		p.respec("town: text", "town: text, age: int")
		p.feed("id,seq,name,town,age|2,1,Bo,Bern,7")
		p.respec("town: text", "town: text, age: int, size: int")
		p.feed("id,seq,name,town,age,size|3,1,Cy,Rome,8,9")
		rig.Lists(p.t, p.Query(p.t, "SELECT * FROM clean WHERE id = 3"), "3|Cy|Rome|1|NULL|8|9")
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM mine"), "3")
		if p.Engine != rig.Postgres {
			return
		}
		history, tables := p.rows(), p.Tables(p.t)
		p.respec("town: text", "town: text, age: bigint, size: int")
		for _, command := range [][]string{{"migrate"}, {"migrate", "--yes"},
			{"run", p.csv("id,seq,name,town,age,size")}, {"reset", "--yes"}} {
			rig.Exits(p.t, p.Try(command[0], command[1:]...), 1, "nothing is changed", "mine depends on clean")
		}
		p.shows(history)
		rig.Lists(p.t, p.Tables(p.t), tables...)
		p.Exec(p.t, "DROP VIEW mine", "CREATE VIEW mine AS SELECT town FROM dim")
		p.Do("migrate", "--yes") // it reads no column that changes
		p.respec("town: text", "town: text, age: bigint, size: int", "except: seq", "except: [seq, town]")
		rig.Exits(p.t, p.Try("migrate", "--yes"), 1, "mine depends on dim")
		p.shows(history)
	})
}

func TestAViewThatWasReplacedIsLeftAlone(t *testing.T) {
	rig.Slow(t)
	probeEach(t, evolvingSpec+"output: {view: clean, start: since, end: until}\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,Ann,Oslo")
		p.Exec(p.t, "DROP VIEW clean", "CREATE TABLE other AS SELECT id, name, town, since, until FROM dim")
		for i, rest := range []string{"name, town, since, until FROM other",
			"upper(name) AS name, town, since, until FROM dim",
			"name, town, since, until FROM dim WHERE id > 5"} {
			p.Exec(p.t, "DROP VIEW IF EXISTS clean", "CREATE VIEW clean AS SELECT id, "+rest)
			before := p.Query(p.t, "SELECT * FROM clean")
			p.respec("town: text", "town: text"+[]string{", a: int", ", a: int, b: date",
				", a: int, b: date, c: boolean"}[i])
			rig.Exits(p.t, p.Try("migrate", "--yes"), 0, "clean is not the view that this flow made")
			rig.Lists(p.t, p.Query(p.t, "SELECT * FROM clean"), before...)
		}
		p.Exec(p.t, "DROP VIEW clean", "CREATE VIEW clean AS SELECT id FROM other")
		p.Do("reset", "--yes")
		rig.Lists(p.t, p.Query(p.t, "SELECT * FROM clean"), "1")
	})
}

func TestWhatWasKnownAfterACompactionHasItsDeleteMarkers(t *testing.T) {
	rig.Slow(t)
	probeEach(t, evolvingSpec+"delete_when: name = 'D'\noutput: {deleted: gone}\n", func(p *probe) {
		p.feed("id,seq,name,town|1,1,A,|1,2,A,|1,3,D,|1,4,B,|1,5,D,|1,6,C,|1,7,D,|2,1,A,|2,2,B,|2,9,D,")
		p.Do("compact", "--before", "8", "--yes")
		var known []string
		for _, lines := range []string{"2,10,C,", "1,11,E,|2,8,F,", "1,9,G,"} {
			p.feed("id,seq,name,town|" + lines)
			known = append(known, p.rows())
		}
		for i, want := range known {
			p.shows(want, "--known-at", fmt.Sprint(i+2))
		}
	})
}
