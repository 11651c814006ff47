package connections

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// An engine may leave the rows that the target shows out of the batch. They must still count in every check.
func TestUnchangedRowsOfATableStillCount(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: t\nkeys: id\nwhere: city <> 'gone'\n"+
			"source: {table: src, snapshots: true, max_deletes: 40%}\n"+
			"columns: {id: int, city: text, n: {type: bigint, default: 7}}")
		f.Exec(t, "CREATE TABLE src (id INT, city VARCHAR(9))")
		fill := func(rows string) { f.Exec(t, "DELETE FROM src", "INSERT INTO src VALUES "+rows) }
		const three = "(1, 'Oslo'), (2, 'Bern'), (3, 'Rome')"
		fill(three + ", (4, 'Graz'), (5, 'Riga')")
		f.Do("run", "--at", "1")
		rig.Contains(t, f.Do("run", "--at", "1"), "skipped")
		rig.Contains(t, f.Do("run", "--at", "2"), "5 events read")

		for rows, refusal := range map[string]string{
			three + ", (4, 'Graz'), (4, 'Linz')":   "twice, with different values",
			three + ", (4, 'Graz'), (4, 'gone')":   "twice, with different values",
			three + ", (4, 'Wien'), (4, 'Linz')":   "twice, with different values",
			three + ", (4, 'Graz'), (NULL, 'Ulm')": `the key column "id" is NULL`,
			"(1, 'Oslo'), (2, 'Bern')":             "deletes 3 of the 5 rows",
		} {
			fill(rows)
			rig.Exits(t, f.Try("run", "--at", "4"), 1, refusal)
		}
		f.Exec(t, "DELETE FROM src")
		rig.Exits(t, f.Try("run", "--at", "4"), 1, "the snapshot is empty")

		fill("(1, 'Oslo'), (1, 'Oslo'), (2, 'Genf'), (3, 'Rome'), (4, 'gone'), (6, 'Ulm')")
		rig.Contains(t, f.Do("run", "--at", "4"), "6 events read")
		// A split batch reads the table whole, and must find the same content.
		rig.Contains(t, f.Do("run", "--at", "4", "--transaction-rows", "100"), "skipped")

		// A late snapshot is compared with the rows of its time.
		fill("(1, 'Oslo'), (2, 'Genf'), (4, 'Graz'), (5, 'Riga')")
		f.Do("run", "--at", "3", "--replace")
		current := f.Pick(`"__START_AT", COALESCE("__END_AT", 0)`, "__START_AT, COALESCE(__END_AT, 0)",
			`"__START_AT", COALESCE("__END_AT", 0)`)
		rig.Lists(t, f.Query(t, "SELECT CONCAT_WS(' ', id, city, "+current+") FROM t ORDER BY 1"),
			"1 Oslo 1 0", "2 Bern 1 3", "2 Genf 3 0", "3 Rome 1 3", "3 Rome 4 0", "4 Graz 1 4", "5 Riga 1 4",
			"6 Ulm 4 0")
	})
}

// The comparison sees values before they are checked.
func TestABadValueInALaterSnapshotOfATableIsRefused(t *testing.T) {
	t.Parallel()
	rig.Need(t, rig.Postgres)
	f := rig.NewFlow(t, rig.Postgres, "target: t\nkeys: [code, day]\nsource: {table: src, snapshots: true}\n")
	f.Exec(t, "CREATE TABLE src (code TEXT, day DATE, price NUMERIC(4,2), seen TIMESTAMP, x FLOAT8)")
	fill := func(change string) {
		f.Exec(t, "DELETE FROM src", "INSERT INTO src VALUES ('a', '2025-03-04', NULL, NULL, NULL), "+
			"('b', '2025-03-04', 1.5, '9999-12-31 23:59:59', '-0')", "UPDATE src SET "+change+" WHERE code = 'a'")
	}
	fill("x = x")
	f.Do("run", "--at", "1")
	for change, refusal := range map[string]string{
		"price = 'NaN'": "does not fit", "seen = 'infinity'": "does not fit", "x = 'NaN'": "does not fit",
		"day = 'infinity'": "does not fit", "day = NULL": "is NULL",
		"code = (SELECT string_agg(md5(n::TEXT), '') FROM generate_series(1, 300) AS n)": "is longer than",
	} {
		fill(change)
		rig.Exits(t, f.Try("run", "--at", "2"), 1, refusal)
	}
	fill("x = x")
	rig.Contains(t, f.Do("run", "--at", "1"), "skipped")
	rig.Contains(t, f.Do("run", "--at", "2"), "0 versions opened")
}
