package undo

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

func batches(numbers ...int64) program.Batches { return program.Batches{}.Add(numbers...) }

func TestUndoneBatchesTakeInTheirNeighboursWithoutEvents(t *testing.T) {
	p := Past{last: 9, eventless: batches(4, 7, 9), Undos: store.Undos{{Batch: 9, Of: batches(3)}}}
	if now, before := p.Now().Undone.String(), p.knowledge(8, nil).Undone.String(); now != "3-4" || before != "" {
		t.Errorf("undone are %q, and before the undo %q", now, before)
	}
}

func TestALateOrReplacingSnapshotIsOutOfOrder(t *testing.T) {
	loads := snapshotLoads{
		"10": {{batches: batches(1)}},
		"30": {{batches: batches(2)}, {batches: batches(5)}},
		"9":  {{batches: batches(3)}},
	}
	if late := loads.outOfOrder(ir.BigInt).String(); late != "3,5" {
		t.Errorf("out of order are %s", late)
	}
}

func TestAnUndoThatWouldBringBackHalfASnapshotIsRefused(t *testing.T) {
	r := request{&Past{last: 2, Layout: &schema.Layout{Flow: &flow.Flow{}}}, "no"}
	loads := snapshotLoads{"7": {{batches: batches(1)}, {batches: batches(2), finished: true}}}
	_, err := r.changeVersions(t.Context(), loads, batches(2))
	if err == nil || !strings.HasPrefix(diag.From(err).Hint, "give --batch 1-2 to undo both") {
		t.Errorf("got %v", err)
	}
	changes, err := r.changeVersions(t.Context(), loads, batches(1, 2))
	if err != nil || len(changes) != 1 || changes[0].Version != "7" || changes[0].Back != nil {
		t.Errorf("undoing both gives %v, %v", changes, err)
	}
}
