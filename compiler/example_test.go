package compiler_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

func ExampleCompile() {
	compiled, err := compiler.Compile("people.yaml", []byte(`
target: people
keys: id
sequence_by: seq
columns: {id: bigint, name: text, seq: bigint}
`))
	if err != nil {
		log.Fatal(err)
	}
	title, _, _ := strings.Cut(compiled.SQL(mysql.TiDB()), "\n")
	fmt.Println(title)
	// Output:
	// -- The SCD type 2 flow people, keyed by id, for tidb. Written by scd2c.
}

func ExampleMistakes() {
	_, err := compiler.Compile("people.yaml", []byte(`
target: people
keys: idd
sequence_by: sqe
columns: {id: bigint, name: text, seq: bigint}
`))
	for _, m := range compiler.Mistakes(err) {
		fmt.Printf("line %d, column %d: %s: %s\n", m.Line, m.Column, m.Code, m.Hint)
	}
	// Output:
	// line 3, column 7: unknown-column: did you mean "id"?
	// line 4, column 14: unknown-column: did you mean "seq"?
}
