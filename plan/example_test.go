package plan_test

import (
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/duckdb"
	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/plan"
)

const spec = "{target: people, keys: id, sequence_by: seq, columns: {id: bigint, name: text, seq: bigint}}"

func ExamplePlan_String() {
	compiled, err := compiler.Compile("people.yaml", []byte(spec))
	if err != nil {
		log.Fatal(err)
	}
	phases := regexp.MustCompile(`(?m)^[a-z-]+:`).FindAllString(compiled.String(), -1)
	fmt.Println(strings.ReplaceAll(strings.Join(phases, " "), ":", ""))
	// Output:
	// reconcile tag merge-aux merge-target
}

func ExamplePlan_SQL() {
	compiled, err := compiler.Compile("people.yaml", []byte(spec))
	if err != nil {
		log.Fatal(err)
	}
	target := regexp.MustCompile(`CREATE TABLE IF NOT EXISTS .people\W`)
	for _, dialect := range []plan.Dialect{duckdb.Dialect(), mysql.Dialect()} {
		fmt.Printf("%s: %s\n", dialect.Name(), target.FindString(compiled.SQL(dialect)))
	}
	// Output:
	// duckdb: CREATE TABLE IF NOT EXISTS "people"
	// mysql: CREATE TABLE IF NOT EXISTS `people`
}
