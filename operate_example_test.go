//go:build cgo

package scd2c_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/scd2c/scd2c"
)

func ExampleFlow_Run() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(
		filepath.Join(dir, "prod-1.csv"),
		[]byte("id,seq,city\n1,10,Oslo\n1,20,Rome\n"),
		0o666,
	); err != nil {
		log.Fatal(err)
	}

	spec := []byte(`
vars: {env: dev}
target: customers
keys: [id]
sequence_by: seq
source: {files: "${env}-*.csv"}
`)
	flow, err := scd2c.OpenSpec(
		filepath.Join(dir, "customers.yaml"),
		spec,
		filepath.Join(dir, "shop.duckdb"),
		map[string]string{"env": "prod"},
	)
	if err != nil {
		log.Fatal(err)
	}
	err = flow.Run(context.Background(), scd2c.RunOptions{Report: func(source string, s scd2c.Summary) {
		fmt.Printf("%s: batch %d opened %d versions\n", filepath.Base(source), s.Batch, s.Opened)
	}})
	if err != nil {
		log.Fatal(err)
	}
	// Output: prod-1.csv: batch 1 opened 2 versions
}

func ExampleFlow_Status() {
	flow, remove := open()
	defer remove()
	apply(flow, "1,10,Oslo,5\n1,20,Rome,5\n")

	status, err := flow.Status(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(
		status.Rows,
		"versions,",
		status.CurrentRows,
		"current; lag:",
		status.SinkLag,
		"problems:",
		status.Problems,
	)
	// Output: 2 versions, 1 current; lag: map[changes:1] problems: []
}

func ExampleFlow_Undo() {
	flow, remove := open()
	defer remove()
	ctx := context.Background()
	apply(flow, "1,10,Oslo,5\n")
	apply(flow, "1,20,Atlantis,5\n")

	if err := flow.Undo(ctx, 2); err != nil {
		log.Fatal(err)
	}
	status, err := flow.Status(ctx)
	if err != nil {
		log.Fatal(err)
	}
	differences, err := flow.Verify(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(status.Rows, "version,", len(differences), "differences")
	// Output: 1 version, 0 differences
}
