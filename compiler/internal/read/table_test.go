//go:build cgo

package read_test

import (
	"testing"

	"github.com/scd2c/scd2c/compiler/internal/phasetest"
	"github.com/scd2c/scd2c/compiler/internal/read"
	"github.com/scd2c/scd2c/compiler/internal/setup"
	"github.com/scd2c/scd2c/compiler/internal/work"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/program"
)

func TestAValueThatDoesNotFitIsNotedAndNeverRounded(t *testing.T) {
	f := phasetest.New(t, ir.Capabilities{}, `{target: t, keys: id, sequence_by: day,
  columns: {id: int, n: int, day: date}, source: {table: src, out_of_range: clamp}}`)
	f.Space = work.NewSpace(f.Layout, f.Plan, program.Options{FromTable: true}, work.Applying)
	f.Exec(`CREATE TABLE src (id INT, n TEXT, day DATE);
		INSERT INTO src VALUES (1, '7', '2025-03-04'), (2, '1.6', '2025-03-04'), (3, NULL, 'infinity')`)
	f.Must(f.Run(append([]ir.Step{setup.Create(f.In.Table)}, read.Table(f.Space)...)))
	f.Want("SELECT id, n, day, _problem FROM __scd2c_input",
		"1 7 2025-03-04 NULL",
		`2 NULL 2025-03-04 column "n": "1.6" does not fit the type int`,
		"3 NULL 9999-12-31 NULL")
}
