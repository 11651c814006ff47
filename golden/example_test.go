package golden_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/scd2c/scd2c/dialect/mysql"
	"github.com/scd2c/scd2c/golden"
)

// A project's test calls Check on its folder of specs, and fails on each difference.
func Example() {
	dir, err := os.MkdirTemp("", "flows")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	spec := "{target: people, keys: id, sequence_by: seq, columns: {id: bigint, name: text, seq: bigint}}"
	if err := os.WriteFile(filepath.Join(dir, "people.yaml"), []byte(spec), 0o666); err != nil {
		log.Fatal(err)
	}

	written, err := golden.Update(dir, mysql.Dialect())
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range written {
		fmt.Println("wrote", filepath.Base(d.Path))
	}

	differences, err := golden.Check(dir, mysql.Dialect())
	fmt.Println(len(differences), "differences, error:", err)
	// Output:
	// wrote people.mysql.sql
	// wrote people.plan.txt
	// 0 differences, error: <nil>
}
