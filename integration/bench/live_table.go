//go:build cgo

package main

import (
	"fmt"
	"os"
	"strings"
)

// liveTable is the table customers of an application, whose log is captured.
type liveTable struct {
	database
	title, name     string
	connector       string // Debezium's
	onConflict      string
	keys            int
	size, committed int // changes in a transaction, and transactions so far
}

func newLivePostgres(size int) *liveTable {
	t := &liveTable{
		database: newPostgres(), title: "PostgreSQL", name: "public.customers", size: size,
		connector:  "postgresql.PostgresConnector",
		onConflict: "ON CONFLICT (id) DO UPDATE SET " + each(customer[1:], "$name = excluded.$name", ", "),
	}
	t.fill("timestamp")
	return t
}

func newLiveMySQL(size int) *liveTable {
	db := newMySQL().(mySQL)
	t := &liveTable{
		database: db, title: "MySQL", name: db.name + ".customers", size: size,
		connector:  "mysql.MySqlConnector",
		onConflict: "AS new ON DUPLICATE KEY UPDATE " + each(customer[1:], "$name = new.$name", ", "),
	}
	t.script("SET GLOBAL binlog_row_metadata = FULL")
	t.fill("datetime")
	return t
}

// tuple is DuckDB's expression for the SQL text of the customer k, as written by the transaction i.
var tuple = "'(' || " + each(customer,
	"if('$kind' IN ('text', 'date', 'timestamp'), '''' || ($from) || '''', CAST(CAST($from AS $kind) AS TEXT))",
	" || ',' || ") + " || ')'"

func (t *liveTable) fill(timestamp string) {
	t.keys = scaled(200_000)
	columns := strings.Replace(each(customer, "$name $kind", ", "), "timestamp", timestamp, 1)
	t.script("CREATE TABLE customers (" + columns + ", PRIMARY KEY (id));" + strings.Join(texts(fmt.Sprintf(
		`SELECT 'INSERT INTO customers VALUES ' || string_agg(%s, ',') || ';'
		FROM (SELECT k, 0 AS i FROM range(%d) AS keys(k)) GROUP BY k // 1000`, tuple, t.keys)), "\n"))
	t.settle()
}

// changes are all so far: the transaction i writes or deletes the key k. Keys come at random, but only once in a
// transaction, and are deleted only while they have a row.
func (t *liveTable) changes() string {
	return fmt.Sprintf(`(
SELECT k, i, doomed AND NOT lag(doomed, 1, false) OVER (PARTITION BY k ORDER BY i) AS deleted
FROM (SELECT (hash(n) %% (%[1]d // %[2]d))::BIGINT * %[2]d + n %% %[2]d AS k, n // %[2]d + 1 AS i,
  hash(n, 1) %% 50 = 0 AS doomed FROM range(%[3]d) AS changes(n)))`, t.keys, t.size, t.committed*t.size)
}

// next is the SQL of further transactions, which the caller must commit.
func (t *liveTable) next(transactions int) []string {
	t.committed += transactions
	return texts(fmt.Sprintf(`SELECT concat('BEGIN;',
  'DELETE FROM customers WHERE id IN (' || string_agg(k, ',') FILTER (deleted) || ');',
  'INSERT INTO customers VALUES ' || string_agg(%s, ',') FILTER (NOT deleted) || ' %s;', 'COMMIT;')
FROM %s WHERE i > %d GROUP BY i ORDER BY i`, tuple, t.onConflict, t.changes(), t.committed-transactions))
}

// capture makes a flow, and gives it the first copy.
func (t *liveTable) capture(history database) flow {
	const variable = "SCD2C_BENCH_SOURCE"
	check(os.Setenv(variable, t.address()))
	f := newFlow(*program, history.address(),
		"target: history\nsource: {table: "+t.name+", db_env: "+variable+", capture: true}\n")
	f.apply()
	history.settle()
	return f
}

// checkHistory compares every version's values, and whether it is current.
func (t *liveTable) checkHistory(f flow) {
	want := digest(each(customer, "CAST($from AS $kind), ", "")+"is_last", fmt.Sprintf(`(
SELECT *, i = max(i) OVER (PARTITION BY k) AS is_last
FROM (FROM %s UNION ALL SELECT k, 0, false FROM range(%d) AS keys(k))) WHERE NOT deleted`, t.changes(), t.keys))
	mustAgree("the captured history", f.digest(each(customer, "CAST($name AS $kind), ", "")+"__END_AT IS NULL"), want)
}

func texts(query string) (all []string) {
	rows := must(scratch().Query(query))
	for rows.Next() {
		all = append(all, "")
		check(rows.Scan(&all[len(all)-1]))
	}
	check(rows.Err())
	return all
}
