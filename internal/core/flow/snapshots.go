package flow

import (
	"math"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/value"
)

// SeveralSnapshots reports whether one batch can hold several snapshots: of several versions, or of several scopes.
func (m *Meaning) SeveralSnapshots() bool { return m.VersionFrom != "" || len(m.Scope) > 0 }

// DeletesLast reports whether a split batch takes each slice twice: all its upserts first, and then its deletes.
func (m *Meaning) DeletesLast() bool { return m.hasPlainSnapshots() }

// MayLackSuperseded reports whether the stored tables may lack the events that later ones have superseded.
func (m *Meaning) MayLackSuperseded() bool {
	return m.SCD == 1 && (!m.Snapshots() || m.hasPlainSnapshots())
}

// hasPlainSnapshots holds where a batch is one snapshot, which deletes each key that it lacks and times its rows.
func (m *Meaning) hasPlainSnapshots() bool {
	return m.Snapshots() && !m.SeveralSnapshots() && !m.KeepsAbsent && m.ValidTime == ""
}

// SameVersion reports whether a stored text is a version, which it may spell in a type that has been widened since.
func (m *Meaning) SameVersion(stored, version string) bool {
	parsed, err := value.Parse(stored, m.Version)
	return err == nil && parsed.Text == version
}

// DeleteLimit is source.max_deletes. The zero DeleteLimit is the default: half, of at least FewRows.
type DeleteLimit struct {
	Set     bool
	Percent float64 // of the rows that were current, if Rows is negative
	Rows    int64
}

// FewRows is the size below which losing most rows is no sign of a broken export.
const FewRows = 25

// IsOff reports whether a snapshot may delete anything.
func (l DeleteLimit) IsOff() bool { return l.Rows < 0 && l.Percent == 100 }

// PartsPerMillion is Percent as a whole number, so that every engine compares alike.
func (l DeleteLimit) PartsPerMillion() int64 { return int64(math.Round(l.Percent * 1e4)) }

// IsExceededBy reports whether deleting some of the rows goes over the limit.
func (l DeleteLimit) IsExceededBy(deleted, rows int64) bool {
	switch {
	case !l.Set:
		return rows >= FewRows && 2*deleted > rows
	case l.Rows >= 0:
		return deleted > l.Rows
	}
	return deleted*1e6 > rows*l.PartsPerMillion()
}

func (l DeleteLimit) String() string {
	if !l.Set {
		return "50% by default"
	}
	if l.Rows >= 0 {
		return strconv.FormatInt(l.Rows, 10)
	}
	return strconv.FormatFloat(l.Percent, 'f', -1, 64) + "%"
}
