package compiler_test

import (
	"fmt"
	"testing"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

func BenchmarkWideFlow(b *testing.B) {
	spec := "target: wide\nkeys: id\nsequence_by: seq\ndelete_when: op = 'D'\ncolumns: {id: bigint, seq: bigint, op: text"
	for n := range 197 {
		spec += fmt.Sprintf(", c%d: int", n)
	}
	for b.Loop() {
		compiled, err := compiler.Compile("wide.yaml", []byte(spec+"}\n"))
		if err != nil {
			b.Fatal(err)
		}
		compiled.SQL(mysql.Dialect())
	}
}
