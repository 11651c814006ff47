package compiler_test

import (
	"fmt"
	"testing"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

func BenchmarkWideFlow(b *testing.B) {
	columns, tracked := "id: bigint, seq: bigint, op: text", ""
	for n := range 197 {
		columns += fmt.Sprintf(", c%d: %s", n, []string{"varchar(12)", "int", "int", "int"}[n%4])
		tracked += fmt.Sprintf("c%d, ", n)
	}
	spec := fmt.Appendf(
		nil,
		"target: wide\nkeys: id\nsequence_by: seq\ndelete_when: op = 'D'\ncolumns: {%s}\ntrack: [%sop]\n",
		columns,
		tracked,
	)
	for b.Loop() {
		compiled, err := compiler.Compile("wide.yaml", spec)
		if err != nil {
			b.Fatal(err)
		}
		compiled.SQL(mysql.Dialect())
	}
}
