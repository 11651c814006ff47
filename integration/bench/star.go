//go:build cgo

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	sequenced = "keys: id\nsequence_by: seq\n"
	shownAs   = "output: {start: valid_from, end: valid_to}\n"
)

var starSpecs = map[string]string{
	"customers": sequenced + shownAs +
		"columns: {id: bigint, name: varchar(24), address_id: bigint, plan_id: bigint, seq: bigint}",
	"addresses": sequenced + shownAs + "columns: {id: bigint, city: varchar(24), seq: bigint}",
	"plans":     sequenced + shownAs + "columns: {id: bigint, price: int, seq: bigint}",
	"orders":    sequenced + "scd: 1\ncolumns: {id: bigint, customer_id: bigint, amount: int, seq: bigint}",
	"dim": `from: customers.yaml
join:
  address: {flow: addresses.yaml, on: {id: address_id}}
  plan: {flow: plans.yaml, on: {id: plan_id}}
select: {name: name, city: address.city, price: plan.price}
output: {start: valid_from, end: valid_to, surrogate_key: customer_key}`,
	"facts": `from: orders.yaml
join:
  customer: {flow: dim.yaml, on: {id: customer_id}, at: seq}
select: {amount: amount, customer_key: customer.customer_key}`,
}

// byHand fills a table with a joined flow's rows. The dimension's is right only because the inputs have no gaps.
var byHand = map[string]string{
	"dim": `CREATE TABLE by_hand (id BIGINT, name VARCHAR(24), city VARCHAR(24), price INT,
  valid_from BIGINT, valid_to BIGINT, customer_key VARCHAR(32) $dim_key);
INSERT INTO by_hand
WITH pieces AS (
  SELECT c.id, c.name, a.city, p.price, greatest(c.valid_from, a.valid_from, p.valid_from) AS valid_from
  FROM customers AS c JOIN addresses AS a ON a.id = c.address_id JOIN plans AS p ON p.id = c.plan_id
  WHERE greatest(c.valid_from, a.valid_from, p.valid_from) <
    least(coalesce(c.valid_to, 1000000), coalesce(a.valid_to, 1000000), coalesce(p.valid_to, 1000000))
), marked AS (
  SELECT pieces.*, name = lag(name) OVER w AND city = lag(city) OVER w AND price = lag(price) OVER w AS same
  FROM pieces WINDOW w AS (PARTITION BY id ORDER BY valid_from))
SELECT id, name, city, price, valid_from, lead(valid_from) OVER (PARTITION BY id ORDER BY valid_from),
  substring($hash, 1, 32)
FROM marked WHERE same IS NOT TRUE;`,
	"facts": `CREATE TABLE by_hand (id BIGINT, amount INT, customer_key VARCHAR(32) $facts_key);
INSERT INTO by_hand SELECT o.id, o.amount, d.customer_key FROM orders AS o
LEFT JOIN dim AS d ON d.id = o.customer_id AND d.valid_from <= o.seq AND o.seq < coalesce(d.valid_to, 1000000);`,
}

var starColumns = map[string]string{
	"dim": "id, name, city, price, valid_from, valid_to, customer_key", "facts": "id, amount, customer_key",
}

// starEngine is what the hand-written queries need to know of an engine.
type starEngine struct {
	title                    string
	open                     func() database
	settings, hash, checksum string
	keyed                    bool // scd2c's tables have a primary key there
}

var (
	duckDBStar = starEngine{
		title: "DuckDB", open: newDuckDB, checksum: "hash", hash: "sha256(concat(id, ',', valid_from))",
	}
	mysqlStar = starEngine{
		title: "MySQL", open: newMySQL, keyed: true, checksum: "crc32", hash: "sha2(concat(id, ',', valid_from), 256)",
		settings: "SET SESSION tmp_table_size = 268435456, sort_buffer_size = 33554432;",
	}
	postgresStar = starEngine{
		title: "PostgreSQL", open: newPostgres, keyed: true, checksum: "hashtext",
		hash:     "encode(sha256(concat(id, ',', valid_from)::bytea), 'hex')",
		settings: "SET work_mem = '64MB'; SET hash_mem_multiplier = 4; SET random_page_cost = 1; SET jit = off;",
	}
)

// star is a database with the flows of starSpecs. Its events lie between the times 0 and 2,000.
type star struct {
	starEngine
	db               database
	dir              string
	customers, files int
}

const starPlans = 100

// newStar loads all but the orders. Half the customers change once, and so do a quarter of the addresses and all plans.
func (e starEngine) newStar(customers int) *star {
	s := &star{starEngine: e, db: e.open(), dir: must(os.MkdirTemp(*folder, "star-")), customers: customers}
	for name, text := range starSpecs {
		check(os.WriteFile(s.flow(name).specFile(), []byte("target: "+name+"\n"+text+"\n"), 0o666))
	}
	const secondTime = "if(i < $n, 0, 1000 + hash(i * 8) % 1000)"
	s.feed("customers", customers*3/2, "i % $n AS id, 'customer ' || i % $n AS name, "+
		"hash(i * 8 + 1) % $n AS address_id, hash(i * 8 + 2) % $plans AS plan_id, "+
		"hash(i * 8 + 3) % 1000 + i // $n * 1000 AS seq")
	s.feed("addresses", customers*5/4, "i % $n AS id, 'town ' || hash(i * 8 + 4) % 1000 AS city, "+secondTime+" AS seq")
	s.feed("plans", 2*starPlans, "i % $plans AS id, i AS price, if(i < $plans, 0, 1 + hash(i) % 1999) AS seq")
	s.db.settle()
	return s
}

func (s *star) flow(name string) flow {
	return flow{program: *program, dir: s.dir, name: name, address: s.db.address()}
}

// feed applies events to an input. Their columns are expressions of i, their number.
func (s *star) feed(name string, events int, columns string) {
	s.files++
	file := filepath.Join(s.dir, fmt.Sprint(s.files, ".parquet"))
	columns = strings.NewReplacer("$n", fmt.Sprint(s.customers), "$plans", fmt.Sprint(starPlans)).Replace(columns)
	scratchSQL(fmt.Sprintf("COPY (SELECT %s FROM range(%d) AS numbers(i)) TO '%s'", columns, events, file))
	execute(s.flow(name).command("run", s.db.input(file)))
}

// rebuild times the hand-written query, and then holds the joined flow to its rows.
func (s *star) rebuild(name string) float64 {
	words := []string{"$hash", s.hash, "$dim_key", "", "$facts_key", ""}
	if s.keyed {
		words[3], words[5] = ", PRIMARY KEY (id, valid_from)", ", PRIMARY KEY (id)"
	}
	took := s.db.script(s.settings + strings.NewReplacer(words...).Replace(byHand[name]))
	total := fmt.Sprintf("sum(%s(concat_ws('|', %s)))", s.checksum, starColumns[name])
	s.db.script(strings.NewReplacer("$flow", name, "$total", total).Replace(sameRows))
	return took
}

// sameRows fails, for a NULL, unless two tables agree in the number of rows and in the sum of their hashes.
const sameRows = `CREATE TABLE agreed (yes INT NOT NULL);
INSERT INTO agreed SELECT CASE WHEN a.n = b.n AND a.total = b.total THEN 1 END
FROM (SELECT count(*) AS n, $total AS total FROM by_hand) AS a,
  (SELECT count(*) AS n, $total AS total FROM $flow) AS b;
DROP TABLE agreed; DROP TABLE by_hand;`

func (s *star) build(name, work string) row {
	r := row{Work: work, Against: "one query", Target: 2, Ours: samples{s.flow(name).apply()}}
	s.db.settle()
	r.Theirs = samples{s.rebuild(name)}
	s.db.settle()
	return r
}

// move gives 100 addresses a late event, and times the dimension.
func (s *star) move(round int) float64 {
	s.feed("addresses", min(100, s.customers),
		fmt.Sprintf("(i * ($n // 100) + %d) %% $n AS id, 'elsewhere' AS city, %d AS seq", round, 500+round))
	return s.flow("dim").apply()
}

func (s *star) remove() {
	s.db.drop()
	check(os.RemoveAll(s.dir))
}

// beside sets each time against the same one.
func beside(work string, times samples, rebuild float64) row {
	return row{Work: work, Ours: times, Against: "rebuild", Theirs: slices.Repeat(samples{rebuild}, len(times))}
}

// dimension times a first build and changes to its joins. Where look-ups have an index, it also takes a tenth as many
// customers.
func (e starEngine) dimension(*contest) []row {
	s := e.newStar(scaled(1_000_000))
	defer s.remove()
	first := s.build("dim", e.title+", first build of a dimension of "+count(s.customers)+" customers")
	var moves, prices samples
	for round := range roundsOr(7) {
		moves = append(moves, s.move(round))
	}
	rows := []row{first, beside("the same, 100 addresses change", moves, first.Theirs[0])}
	if e.keyed {
		small := e.newStar(s.customers / 10)
		defer small.remove()
		execute(small.flow("dim").command("run"))
		small.db.settle()
		r := row{Work: "the same, beside a tenth of the customers", Against: "on " + count(small.customers), Target: 2}
		for round := range roundsOr(7) {
			r.Ours, r.Theirs = append(r.Ours, s.move(len(moves)+round)), append(r.Theirs, small.move(round))
		}
		rows = append(rows, r)
	}
	for round := range roundsOr(3) {
		s.feed("plans", 1, fmt.Sprintf("%d AS id, -1 AS price, 2000 AS seq", round))
		prices = append(prices, s.flow("dim").apply())
	}
	s.rebuild("dim")
	return append(rows, beside("the same, one plan in 100 changes its price", prices, first.Theirs[0]))
}

// facts times a first build, and how it follows the dimension.
func (e starEngine) facts(*contest) []row {
	s := e.newStar(scaled(1_000_000))
	defer s.remove()
	execute(s.flow("dim").command("run"))
	orders := 10 * s.customers
	s.feed("orders", orders, "i AS id, hash(i * 8 + 5) % $n AS customer_id, i % 1000 AS amount, hash(i) % 2000 AS seq")
	s.db.settle()
	first := s.build("facts", e.title+", first build of the facts of "+count(orders)+" orders")
	var moves samples
	for round := range roundsOr(5) {
		s.move(round)
		moves = append(moves, s.flow("facts").apply())
	}
	s.rebuild("facts")
	return []row{first, beside("the same, following 100 addresses", moves, first.Theirs[0])}
}
