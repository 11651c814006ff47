//go:build cgo

package main

import (
	"database/sql"
	"fmt"
)

// cluster is a schema on an engine that makes its own events, since a file of them would time only the loader.
type cluster struct {
	address, schema string
	db              *sql.DB
}

func (c cluster) run(statement string) float64 {
	return timed(func() { must(c.db.Exec(statement)) })
}

func (c cluster) value(query string) (result string) {
	check(c.db.QueryRow(query).Scan(&result))
	return result
}

func (c cluster) drop() {
	c.run("DROP SCHEMA " + c.schema + " CASCADE")
	check(c.db.Close())
}

// partlyLate is the sequence of a batch, of which 10% fall anywhere in a history of some events.
func partlyLate(events int) string {
	return fmt.Sprintf("IF(i %% 10 = 0, (i + k * 7919) %% %d * %d + %d, %s)",
		events, sequenceGap, sequenceGap/2, inOrder)
}
