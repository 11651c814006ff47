package rig

import (
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// TimesReader follows a target by its column changed_at, as an incremental model would.
type TimesReader struct {
	Latest time.Time
	times  map[string]map[time.Time]bool // of the rows at the last reading
}

// Read takes the column out of the rows, and returns those that are newer than all before. The others must be
// as they were. With keepsTimes, the newer ones must not be.
func (r *TimesReader) Read(t T, rows []model.Row, keepsTimes bool) (newer []model.Row) {
	t.Helper()
	before := *r
	r.times = map[string]map[time.Time]bool{}
	for _, row := range rows {
		at, err := time.Parse(time.RFC3339Nano, row["changed_at"])
		Must(t, err)
		delete(row, "changed_at")
		line := model.Lines([]model.Row{row})[0]
		switch isNewer := at.After(before.Latest); {
		case !isNewer && !before.times[line][at]:
			t.Fatalf("a reader from %s on misses %s, changed at %s", before.Latest, line, at)
		case isNewer && keepsTimes && before.times[line] != nil:
			t.Fatalf("%s has not changed, but its time has", line)
		case isNewer:
			newer = append(newer, row)
		}
		if r.times[line] == nil {
			r.times[line] = map[time.Time]bool{}
		}
		r.times[line][at] = true
		if at.After(r.Latest) {
			r.Latest = at
		}
	}
	return newer
}
