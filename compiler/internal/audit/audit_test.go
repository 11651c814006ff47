//go:build cgo

package audit_test

import (
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/audit"
	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

func TestTheTargetIsAsItWasAfterEachBatch(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, `{target: t, keys: id, sequence_by: n, except: n, delete_when: "v = 'D'",
  columns: {id: int, v: text, n: bigint}, output: {deleted: gone}}`)
	f.Exec(`INSERT INTO t__scd2c_aux (id, __scd2c_seq, __scd2c_deleted, v, __scd2c_batch)
		VALUES (1, 10, false, 'a', 1), (1, 30, false, 'b', 1), (1, 20, true, NULL, 2)`)
	asking := work.NewSpace(f.Layout, f.Plan, program.Options{}, work.Asking)
	for batch, want := range map[int64][]string{
		1: {"10 30 a false", "30 NULL b false"},
		2: {"10 20 a false", "20 30 a true", "30 NULL b false"},
	} {
		rows := audit.Target(asking, program.Question{Knowledge: program.Knowledge{Batch: batch}})
		answer := schema.WorkTable("answer", "the rows", nil, ir.Optional(ir.ColumnsOf(ir.OutputsOf(rows))...))
		f.Must(f.Run([]ir.Step{ir.Read.Step(ir.Insert{Into: answer, Rows: rows}, "ask")}))
		f.Want("SELECT __START_AT, __END_AT, v, gone FROM __scd2c_answer", want...)
	}
}
