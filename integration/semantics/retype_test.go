package semantics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// A column for each change of type: what it holds before, and a value that the change refuses.
var retypings = []struct{ from, to, input, shown, lost string }{
	{"bigint", "text", "10", "10", ""},
	{"bigint", "int", "7", "7", "3000000000"},
	{"bigint", "double", "123456789012345", "123456789012345", "9007199254740993"},
	{"int", "boolean", "1", "true", "2"},
	{"boolean", "int", "1", "1", ""},
	{"boolean", "text", "false", "false", ""},
	{"decimal(18,2)", "decimal(18,3)", "19.90", "19.900", "1234567890123456.00"},
	{"decimal(18,2)", "int", "3", "3", "3.50"},
	{"decimal(18,2)", "double", "19.90", "19.9", ""},
	{"decimal(18,2)", "varchar(5)", "19.90", "19.90", "119.90"},
	{"double", "decimal(18,6)", "0.00001", "0.000010", "0.0000001"},
	{"double", "bigint", "2", "2", "2.5"},
	{"double", "text", "2", "2", "1e300"},
	{"text", "bigint", "12", "12", "007"},
	{"text", "decimal(9,2)", "1.5", "1.50", "XL"},
	{"text", "varchar(3)", "abc", "abc", "abcd"},
	{"text", "boolean", "TRUE", "true", "maybe"},
	{"varchar(10)", "date", "2024-02-29", "2024-02-29", "2023-02-29"},
	{"text", "timestamptz", "2024-01-01T10:00:00+02:00", "2024-01-01T08:00:00Z", "soon"},
	{"text", "uuid", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "A0"},
	{"text", "json", "[1]", "[1]", "[1"},
	{"json", "text", "[1]", "[1]", ""},
	{"date", "text", "2024-02-29", "2024-02-29", ""},
	{"time", "text", "10:00:00", "10:00:00", ""},
	{"timestamp", "date", "2024-01-01T00:00:00", "2024-01-01", "2024-01-01T00:00:01"},
	{"timestamp", "timestamptz", "2024-01-01T10:00:00", "2024-01-01T10:00:00Z", ""},
	{"timestamptz", "timestamp", "2024-01-01T10:00:00", "2024-01-01T10:00:00", ""},
	{"timestamptz", "text", "2024-01-01T10:00:00Z", "2024-01-01T10:00:00Z", ""},
}

// retypingSpec has the new type in the columns that changes picks.
func retypingSpec(changes func(int) bool) string {
	spec := "target: dim\nkeys: id\nsequence_by: seq\nexcept: seq\noutput: {view: clean}\n" +
		"columns:\n  id: int\n  seq: int\n"
	for i, c := range retypings {
		if changes(i) {
			c.from = c.to
		}
		spec += fmt.Sprintf("  c%d: %s\n", i, c.from)
	}
	return spec
}

func TestMigrateTakesAnyTypeThatTheValuesSurvive(t *testing.T) {
	rig.Slow(t)
	probeEach(t, retypingSpec(func(int) bool { return false }), func(p *probe) {
		p.KeepOpen()
		var names, inputs, shown, lost string
		for i, c := range retypings {
			names, inputs, shown, lost = names+fmt.Sprint(",c", i), inputs+","+c.input, shown+","+c.shown,
				lost+","+c.lost
		}
		nulls := strings.Repeat(",", len(retypings))
		p.feed("id,seq" + names + "|1,1" + inputs + "|1,2" + inputs + "|2,1" + nulls + "|3,1" + lost)
		for i, c := range retypings {
			if p.SetSpec(retypingSpec(func(j int) bool { return i == j })); c.lost != "" {
				rig.Exits(p.t, p.Try("migrate"), 1, fmt.Sprintf(`"c%d", which would not stay the same as %s`, i, c.to))
			}
		}
		p.respec()
		p.Do("forget", "--key", "3", "--yes")
		p.SetSpec(retypingSpec(func(int) bool { return true }))
		rig.Exits(p.t, p.Try("run", p.csv("id,seq"+names)), 2, "scd2c migrate")
		rig.Contains(p.t, p.Do("migrate", "--yes"), "remove 0 of 2 versions, change 0 and add 0")
		p.feed("id,seq" + names + "|1,3" + inputs + "|2,3" + nulls)
		p.shows("id" + names + ",__START_AT,__END_AT|1" + shown + ",1,|2" + nulls + ",1,")
		p.Do("verify")
	})
}

func TestAKeyAndASequenceCanChangeTheirTypes(t *testing.T) {
	const spec = "target: dim\nkeys: [shop, id]\nsequence_by: seq\n" +
		"columns: {shop: text, id: bigint, seq: text, v: int}\nexcept: seq\n"
	probeEach(t, spec, func(p *probe) {
		p.feed("shop,id,seq,v|a,1,1,1|a,1,2,1|a,1,3,2|a,10,1,1")
		p.respec("id: bigint", "id: text", "seq: text", "seq: bigint")
		p.Do("migrate", "--yes")
		p.feed("shop,id,seq,v|a,1,10,2|a,X,1,1")
		p.shows("shop,id,v,__START_AT,__END_AT|a,1,1,1,3|a,1,2,3,|a,10,1,1,|a,X,1,1,")
		p.Do("verify")

		p.respec("id: bigint", "id: text")
		rig.Exits(p.t, p.Try("migrate"), 2, "in another order")

		// The value that is in the way is undone, and is then only in the undo records.
		p.respec("seq: text", "seq: bigint")
		rig.Exits(p.t, p.Try("migrate"), 1, `dim has "X"`)
		p.Do("undo", "--batch", "3", "--yes")
		rig.Exits(p.t, p.Try("migrate"), 1, "migrate with keep_undo: 0")
		p.respec("seq: text", "seq: bigint", "except", "keep_undo: 0\nexcept")
		p.Do("migrate", "--yes")
		p.shows("shop,id,v,__START_AT,__END_AT|a,1,1,1,3|a,1,2,3,|a,10,1,1,")
	})
}

func TestANewTypeMustKeepKeysApartAndEventsInOrder(t *testing.T) {
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: text, seq: text, v: text}\nexcept: seq\n"
	probeEach(t, spec, func(p *probe) {
		p.feed("id,seq,v|1.5,10,2.5|1.5,9,2.50|1.50,9,1")
		p.respec("id: text", `id: "decimal(5,2)"`)
		rig.Exits(p.t, p.Try("migrate"), 1, `"1.5" and "1.50" of the key id would be one`)
		p.respec("seq: text", "seq: int")
		rig.Exits(p.t, p.Try("migrate"), 1, `"9" and "10" of the sequence would not keep their order`)
		p.respec("v: text", "v: double")
		rig.Contains(p.t, p.Do("migrate", "--yes"), "remove 1 of 3 versions, change 1 and add 0")
		p.shows("id,v,__START_AT,__END_AT|1.5,2.5,10,|1.50,1,9,")
	})
}

func TestAChangeOfTypeCutOffAnywhereFinishesOrIsCalledOff(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, town: text, n: text}\n" +
		"except: seq\nkeep_undo: 0\n"
	probeEach(t, spec, func(p *probe) {
		for cuts, cut := 1, true; cut; cuts++ {
			for _, finishes := range []bool{true, false} {
				p.startOver()
				p.feed("id,seq,town,n|1,1,Oslo,1.5|1,2,Oslo,1.5|2,1,Rome,")
				p.respec("town", "city", "id: int", "id: text", "n: text", `n: "decimal(5,2)"`)
				cut = p.migrateUntil(cuts)
				committed := strings.Contains(p.Query(p.t, "SELECT meaning FROM dim__scd2c_flow")[0], "city")
				if finishes || committed {
					p.Do("migrate", "--yes", "--rename", "town=city")
					p.shows("id,city,n,__START_AT,__END_AT|1,Oslo,1.50,1,|2,Rome,,1,")
				} else {
					p.respec()
					p.feed("id,seq,town,n|1,3,Oslo,1.5")
					p.shows("id,town,n,__START_AT,__END_AT|1,Oslo,1.5,1,|2,Rome,,1,")
				}
				if rows := p.Query(p.t, "SELECT * FROM dim WHERE __scd2c_seq = 1"); strings.Count(rows[0], "|") != 6 {
					p.t.Errorf("after cut %d, the target has the row %s", cuts, rows[0])
				}
			}
		}
	})
}
