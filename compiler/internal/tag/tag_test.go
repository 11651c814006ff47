//go:build cgo

package tag_test

import (
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/compiler/internal/tag"
	"github.com/scd2c/scd2c/internal/core/ir"
)

const people = "target: people\nkeys: id\nsequence_by: seq\n"

// This is the example in package plan's doc.
func TestALateEventSplitsARun(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, people+"columns: {id: int, name: text, seq: int}")
	f.Exec(`INSERT INTO __scd2c_events (id, _seq, _origin, _arrival, _deleted, name, _old_first, _old_end) VALUES
		(1, 5, 'aux', 1, false, 'Ann', NULL, NULL), (1, 10, 'aux', 1, false, 'Ann', NULL, NULL),
		(1, 12, 'new', 1, false, 'Bo', NULL, NULL),
		(1, 15, 'target', 1, false, 'Ann', 5, 20), (1, 20, 'target', 1, false, 'Cy', 20, NULL)`)
	f.Must(f.Run(tag.Steps(f.Space)))
	f.Want("SELECT _seq, name, _goes_to, _first, _end FROM __scd2c_tagged",
		"10 Ann target 5 12", "12 Bo target 12 15", "15 Ann target 15 20")
}

func TestADeleteEndsAVersionAndGoesToAux(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, people+"columns: {id: int, name: text, seq: int}")
	f.Exec(`INSERT INTO __scd2c_events (id, _seq, _origin, _arrival, _deleted, name) VALUES
		(1, 1, 'new', 1, false, 'Ann'), (1, 2, 'new', 2, true, NULL), (1, 3, 'new', 3, false, 'Ann')`)
	f.Must(f.Run(tag.Steps(f.Space)))
	f.Want("SELECT _first, _end FROM __scd2c_tagged WHERE _goes_to = 'target'", "1 2", "3 NULL")
	f.Want("SELECT _seq FROM __scd2c_tagged WHERE _goes_to = 'aux'", "2")
}

func TestTheClockNeverStepsBack(t *testing.T) {
	f := phasetest.New(
		t,
		ir.Capabilities{},
		people+"valid_time: day\ncolumns: {id: int, name: text, seq: int, day: date}",
	)
	f.Exec(`INSERT INTO __scd2c_events (id, _seq, _origin, _arrival, _deleted, name, _time) VALUES
		(1, 1, 'new', 1, false, 'Ann', '2025-03-05'), (1, 2, 'new', 2, false, 'Bo', '2025-03-01'),
		(1, 3, 'new', 3, false, 'Cy', '2025-03-09')`)
	f.Must(f.Run(tag.Steps(f.Space)))
	f.Want("SELECT name, _start, _end FROM __scd2c_tagged",
		"Ann 2025-03-05 2025-03-05", "Bo 2025-03-05 2025-03-09", "Cy 2025-03-09 NULL")
}

func TestTypeOneKeepsOnlyEachKeysLatestEvent(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, people+"scd: 1\ncolumns: {id: int, name: text, seq: int}")
	f.Exec(`INSERT INTO __scd2c_events (id, _seq, _origin, _arrival, _deleted, name) VALUES
		(1, 1, 'new', 1, false, 'Ann'), (1, 2, 'new', 2, false, 'Bo'),
		(2, 1, 'target', 1, false, 'Cy'), (2, 2, 'new', 3, true, NULL)`)
	f.Must(f.Run(tag.Steps(f.Space)))
	f.Want("SELECT id, _seq, _goes_to FROM __scd2c_tagged", "1 1 nowhere", "1 2 target", "2 1 nowhere", "2 2 aux")
}
