//go:build cgo

package main

import "strings"

// fill puts a shape's columns into a baseline.
func (s shape) fill(template, differs string, more ...string) string {
	return strings.NewReplacer(append(more,
		"$keys", list(s.keys), "$columns", list(s.stored()), "$definitions", each(s.stored(), "$name $kind", ", "),
		"$old_columns", each(s.stored(), "old.$name", ", "), "$same_key",
		each(s.keys, "old.$name = new.$name", " AND "),
		"$changed_before", each(s.tracked, strings.ReplaceAll(differs, "$step", "lag"), " OR "),
		"$changed_after", each(s.tracked, strings.ReplaceAll(differs, "$step", "lead"), " OR "),
	)...).Replace(template)
}

const (
	standardDiffers = "$step($name) OVER w IS DISTINCT FROM $name"
	mysqlDiffers    = "NOT ($step($name) OVER w <=> $name)"
)

// rebuild is the whole history from all events in one query: right, at a cost that grows with the history.
func (s shape) rebuild(events, differs string) string {
	return s.fill(`
SELECT $columns, seq, valid_from, valid_to FROM (
  SELECT *, max(CASE WHEN opens THEN seq END)
    OVER (PARTITION BY $keys ORDER BY seq ROWS UNBOUNDED PRECEDING) AS valid_from
  FROM (
    SELECT *, lead(seq) OVER w AS valid_to,
      coalesce(lag(op) OVER w, 'D') = 'D' OR $changed_before AS opens,
      coalesce(lead(op) OVER w, 'D') = 'D' OR $changed_after AS closes
    FROM $events WINDOW w AS (PARTITION BY $keys ORDER BY seq)) AS marked) AS started
WHERE closes AND op = 'U'`, differs, "$events", events)
}

// The in-order merge closes each key's current row and inserts the new ones. It
// is wrong on late events, keeps nothing for them, and checks nothing.

// changesFrom is the events of a batch that change something, and the current rows of their keys.
func changesFrom(current string) string {
	return `
SELECT changes.*, lead(seq) OVER (PARTITION BY $keys ORDER BY seq) AS until FROM (
  SELECT together.*, coalesce(lag(op) OVER w, 'D') = 'D' OR op = 'D' OR $changed_before AS matters
  FROM (SELECT $columns, seq, op FROM $batch UNION ALL ` + current + `) AS together
  WINDOW w AS (PARTITION BY $keys ORDER BY seq)
) AS changes WHERE matters`
}

const insertChanges = `INSERT INTO merged SELECT $columns, seq, seq, until FROM changes WHERE op = 'U'`

func (s shape) duckdbMerge(file string) string {
	start, batch := "BEGIN;\n", "'"+file+"'"
	if s.debezium {
		start, batch = start+"CREATE TEMPORARY TABLE batch AS SELECT unnest(coalesce(after, "+
			"before)), source.pos - 4 AS seq, upper(op) AS op "+
			"FROM read_json('"+file+"', columns = {before: 'STRUCT($definitions)', "+
			"after: 'STRUCT($definitions)', source: 'STRUCT(pos BIGINT)', op: 'VARCHAR'});\n", "batch"
	}
	current := `SELECT $old_columns, valid_from, ` +
		`'current' FROM merged AS old SEMI JOIN $batch AS new ON $same_key WHERE valid_to IS NULL`
	return s.fill(start+`CREATE TEMPORARY TABLE changes AS `+changesFrom(current)+`;
UPDATE merged AS old SET valid_to = new.until FROM changes AS new
WHERE new.op = 'current' AND new.until IS NOT NULL AND $same_key AND old.valid_to IS NULL;
`+insertChanges+`;
DROP TABLE changes;
COMMIT;`, standardDiffers, "$batch", batch)
}

const (
	createMerged = `CREATE TABLE merged (
  $definitions, seq BIGINT, valid_from BIGINT, valid_to BIGINT, PRIMARY KEY ($keys, valid_from));
`
	createBatch = `CREATE TEMPORARY TABLE batch ($definitions, seq BIGINT, op VARCHAR(7))`

	mysqlLoad = `SET SESSION tmp_table_size = 268435456;
` + createBatch + `;
LOAD DATA LOCAL INFILE '$file' INTO TABLE batch FIELDS TERMINATED BY ',' IGNORE 1 LINES;
`
	postgresLoad = `BEGIN;
\copy batch FROM '$file' (FORMAT csv, HEADER)
`
)

// mysqlRebuild has a larger sort buffer, which would only slow the merge.
func (s shape) mysqlRebuild(file string) string {
	return s.fill(mysqlLoad+createMerged+"SET SESSION sort_buffer_size = 33554432;\n", "", "$file", file) +
		"INSERT INTO merged " + s.rebuild("batch", mysqlDiffers)
}

// A late event at the start of a stored version would be a duplicate key; the workload has none.
func (s shape) mysqlMerge(file string) string {
	current := `SELECT $old_columns, valid_from, ` +
		`'current' FROM touched AS new STRAIGHT_JOIN merged AS old ON $same_key WHERE valid_to IS NULL`
	return s.fill(mysqlLoad+`BEGIN;
CREATE TEMPORARY TABLE touched (PRIMARY KEY ($keys)) SELECT DISTINCT $keys FROM batch;
CREATE TEMPORARY TABLE changes `+changesFrom(current)+`;
UPDATE changes AS new STRAIGHT_JOIN merged AS old ON $same_key AND old.valid_from = new.seq
SET old.valid_to = new.until WHERE new.op = 'current' AND new.until IS NOT NULL;
`+insertChanges+`;
COMMIT;`, mysqlDiffers, "$batch", "batch", "$file", file)
}

// postgresSession is what comes once, before any number of merges.
func (s shape) postgresSession() string {
	return s.fill(`SET work_mem = '64MB'; SET temp_buffers = '128MB'; SET random_page_cost = 1; SET jit = off;
`+createBatch+" ON COMMIT DELETE ROWS;\n", "")
}

func (s shape) postgresRebuild(file string) string {
	return s.postgresSession() + s.fill(postgresLoad+createMerged, "", "$file", file) +
		"INSERT INTO merged " + s.rebuild("batch", standardDiffers) + ";\nCOMMIT;\n"
}

// postgresMerge leaves the plans to the server.
func (s shape) postgresMerge(file string) string {
	current := `SELECT $old_columns, valid_from, 'current' FROM (SELECT DISTINCT $keys FROM batch) ` +
		`AS new JOIN merged AS old ON $same_key WHERE valid_to IS NULL`
	return s.fill(postgresLoad+`ANALYZE batch ($keys);
CREATE TEMPORARY TABLE changes ON COMMIT DROP AS `+changesFrom(current)+`;
UPDATE merged AS old SET valid_to = new.until FROM changes AS new
WHERE new.op = 'current' AND new.until IS NOT NULL AND $same_key AND old.valid_from = new.seq;
`+insertChanges+`;
COMMIT;
`, standardDiffers, "$batch", "batch", "$file", file)
}
