package trino

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/star"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestJoinedFlowsFollowTheirInputs(t *testing.T) {
	rig.Need(t, rig.Trino)
	s := star.New(t, rig.Trino, star.Dimension, false)
	const marker = "zq7marker"
	s.Customers.Events = []star.Event{
		{ID: 77, Day: 1, Values: model.Row{"name": marker, "address_id": "1", "plan_id": "1"}},
	}
	s.Orders.Events = []star.Event{{ID: 77, Day: 1, Values: model.Row{"customer_id": "77", "placed": "9"}}}
	s.Fill()
	s.Dim.Do("run")
	s.Fact.Do("run")
	s.Check()

	// A writer dies with its late events in the target, and not yet in the ledger. The joined flow waits for the
	// writer that finishes that commit, which here comes when the batch has asked for the second time.
	s.Customers.Batch()
	late := s.Addresses.File(s.Addresses.Draw(6)...)
	atLedger := regexp.MustCompile(`^MERGE INTO "addresses__scd2c_ledger" `).MatchString
	if !runUntilKilled(&people.Flow{Flow: s.Addresses.Flow, T: t}, late, atLedger) {
		t.Fatal("the run did not come to the ledger")
	}
	asked := 0
	rig.Must(t, star.Run(s.Dim, engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if strings.Contains(sql, `FROM "addresses__scd2c_claims"`) {
			if asked++; asked == 2 {
				s.Addresses.Do("run", late)
			}
		} else if strings.Contains(sql, `"addresses__scd2c_touched"`) &&
			strings.Contains(sql, "changed_1") && asked < 2 {
			t.Error("the batch read a commit that is not finished")
		}
		return nil
	}}))
	rig.EqualRows(t, "the dimension", s.Dim.Rows(), s.WantedDim())

	// An undo lands in the middle of a batch, which goes round again.
	s.Plans.Batch()
	undone := false
	rig.Must(t, star.Run(s.Dim, engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if !undone && strings.Contains(sql, `'joined`) {
			undone = true
			s.Customers.Undo()
		}
		return nil
	}}))
	if !undone {
		t.Fatal("the batch did not come to its rows")
	}
	s.Fact.Do("run")
	s.Check()

	rig.Contains(t, strings.Join(s.Fact.Show(), "\n"), marker)
	s.Customers.Do("forget", "--key", "77", "--yes")
	s.Customers.Drop(77)
	s.Check()
	rig.Lists(t, s.Holders(marker))
}
