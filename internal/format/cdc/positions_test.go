package cdc

import (
	"testing"

	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
)

// Positions are stored, so these numbers must not change.
func TestPositions(t *testing.T) {
	for source, want := range map[string][3]int64{
		`{"file":"binlog.000042","pos":9120,"row":2}`:               {42, 9120, 2},
		`{"lsn":70,"sequence":"[\"50\",\"70\"]"}`:                   {50, 70, 0},
		`{"lsn":70,"sequence":"[null,\"70\"]"}`:                     {70, 70, 0},
		`{"scn":"5","commit_scn":"9","rs_id":"0x09.02.03","ssn":4}`: {9, 5, 1<<59 | 2<<31 | 3<<15 | 4},
		`{"commit_lsn":"1:2:3","change_lsn":"1:2:1","event_serial_no":2}`: {
			1<<32 | 2, 3<<46 | 1<<14, 2<<45 | 1<<29 | 2,
		},
	} {
		var parser json.Parser
		members, _ := parser.Members(source, nil)
		d := decoder{cfg: &record.Config{}}
		if at, ok := d.debeziumStamp(members, "u"); !ok || at.Position != want {
			t.Errorf("%s is at %v, want %v", source, at.Position, want)
		}
	}
}
