package semantics

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

// costInput writes the spec of a flow in f's folder and database.
func costInput(f *rig.Flow, name, text string) *rig.Flow {
	in := *f
	in.SpecPath = f.Write(name+".yaml", "target: "+name+"\n"+text+"\n")
	return &in
}

func sequenced(keys, columns string) string {
	return "keys: [" + keys + "]\nsequence_by: seq\ncolumns: {" + columns + ", seq: int}"
}

func applyLines(f *rig.Flow, lines ...string) {
	f.Do("run", f.Write("events.csv", strings.Join(lines, "\n")+"\n"))
}

// rowsJoined runs a joined flow, and returns how many rows it worked out.
func rowsJoined(f *rig.Flow) string {
	count, _, _ := strings.Cut(regexp.MustCompile(`\d+ rows? joined`).FindString(f.Do("run")), " ")
	f.Do("verify")
	return count
}

var (
	transactionStart = regexp.MustCompile(`(?m)^(BEGIN ISOLATION|START TRANSACTION|BEGIN;).*$`)
	readCounter      = regexp.MustCompile(`Handler_read\w*\D+(\d+)`)
)

// rowsRead runs the compiled script, and returns how many rows and index entries its transaction has read.
func rowsRead(t *testing.T, f *rig.Flow) (read int) {
	counters := f.Pick("", "SHOW SESSION STATUS LIKE 'Handler_read%';",
		"SELECT 'Handler_read ' || sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "+
			"WHERE relnamespace = current_schema()::regnamespace;")
	script := transactionStart.ReplaceAllString(f.Do("compile"), "$0\n"+counters)
	r := f.Pipe(t, strings.Replace(script, "\nCOMMIT;", "\n"+counters+"\nCOMMIT;", 1))
	rig.Exits(t, r, 0)
	found := readCounter.FindAllStringSubmatch(r.Stdout, -1)
	for i, match := range found {
		n, err := strconv.Atoi(match[1])
		rig.Must(t, err)
		if i < len(found)/2 {
			n = -n
		}
		read += n
	}
	return read
}

func TestChangedAddressesReadNoMoreRowsAmongMoreCustomers(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]struct{ names, columns, on, value string }{
		"a number":    {"code", "code: bigint", "code: code", "%d"},
		"a text":      {"code", "code: text", "code: code", "street %d"},
		"two columns": {"land,code", "land: varchar(2), code: int", "land: land, code: code", "no,%d"},
		"three texts": {"a,b,c", "a: text, b: text, c: text", "a: a, b: b, c: c", "no,%d,first floor"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				var read []int
				for _, n := range []int{400, 4000} {
					f := rig.NewFlow(t, engine, "target: dim\nfrom: customers.yaml\nselect: {city: address.city}\n"+
						"join: {address: {flow: addresses.yaml, on: {"+key.on+"}}}\n")
					addresses := costInput(f, "addresses", sequenced(key.names, key.columns+", city: varchar(9)"))
					people, places := []string{"id," + key.names + ",seq"}, []string{key.names + ",city,seq"}
					moves := slices.Clone(places)
					for i := range n {
						address := fmt.Sprintf(key.value, i)
						people = append(people, fmt.Sprintf("%d,%s,10", i, address))
						places = append(places, address+",Oslo,0")
						if i < 5 {
							moves = append(moves, address+",Bergen,20")
						}
					}
					applyLines(costInput(f, "customers", sequenced("id", "id: int, "+key.columns)), people...)
					applyLines(addresses, places...)
					f.Do("run")
					applyLines(addresses, moves...)
					read = append(read, rowsRead(t, f))
					rig.Lists(t, f.Query(t, "SELECT COUNT(*) FROM dim WHERE city = 'Bergen'"), "5")
				}
				if read[1] < 5 || read[1] > read[0] {
					t.Errorf("rows read among 400 and 4,000 customers: %v", read)
				}
			}, rig.Postgres, rig.MySQL, rig.MariaDB)
		})
	}
}

// newPrices has customers who hold plan 1 at different times. Its price changes at 100, 200 and 300.
func newPrices(t *testing.T, engine, missing string) (dim, customers, plans *rig.Flow) {
	dim = rig.NewFlow(t, engine, "target: dim\nfrom: customers.yaml\nselect: {price: plan.price}\n"+
		"join: {plan: {flow: plans.yaml, on: {id: plan_id}, missing: "+missing+"}}\n")
	customers = costInput(dim, "customers", sequenced("id", "id: int, plan_id: int"))
	plans = costInput(dim, "plans", sequenced("id", "id: int, price: int"))
	applyLines(customers, "id,plan_id,seq",
		"1,1,10", "1,2,50", // before the plan's first version
		"2,1,110", "2,2,250", // until the change
		"3,1,260", "3,2,270", // during it
		"4,1,300", // from its end on
		"5,2,10")  // never
	applyLines(plans, "id,price,seq", "1,10,100", "1,20,200", "1,30,300", "2,99,0")
	dim.Do("run")
	return dim, customers, plans
}

func TestAPriceChangeJoinsOnlyTheCustomersWhoHadThePlanThen(t *testing.T) {
	t.Parallel()
	for missing, beforeFirst := range map[string]string{"nulls": "0", "nearest": "2"} {
		t.Run(missing, func(t *testing.T) {
			rig.Each(t, func(t *testing.T, engine string) {
				dim, _, plans := newPrices(t, engine, missing)
				applyLines(plans, "id,price,seq", "1,25,250")
				rig.Equal(t, "the rows of customer 3", rowsJoined(dim), "2")
				applyLines(plans, "id,price,seq", "1,40,400")
				rig.Equal(t, "the rows of customer 4", rowsJoined(dim), "2")
				applyLines(plans, "id,price,seq", "1,5,60")
				rig.Equal(t, "the rows of customer 1, if the first price reaches back", rowsJoined(dim), beforeFirst)
			})
		})
	}
}

func TestALateEventJoinsOnlyTheFactsOfItsKeyAndTimes(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "target: facts\nfrom: orders.yaml\nselect: {version: customer.version}\n"+
			"join: {customer: {flow: customers.yaml, on: {id: customer_id}, at: seq}}\n")
		customers := costInput(f, "customers",
			sequenced("id", "id: int, city: text")+"\noutput: {surrogate_key: version}")
		applyLines(customers, "id,city,seq", "1,Oslo,0", "1,Rome,50", "2,Bern,0")
		orders := []string{"id,customer_id,seq"}
		for i := range 200 { // each customer has one at each time below 100
			orders = append(orders, fmt.Sprintf("%d,%d,%d", i, 1+i/100, i%100))
		}
		applyLines(costInput(f, "orders", sequenced("id", "id: int, customer_id: int")+"\nscd: 1"), orders...)
		rig.Equal(t, "the first batch", rowsJoined(f), "200")
		applyLines(customers, "id,city,seq", "1,Lyon,43")
		rig.Equal(t, "the orders from 43 until 50", rowsJoined(f), "7")
		applyLines(customers, "id,city,seq", "2,Graz,97")
		rig.Equal(t, "the orders from 97 on", rowsJoined(f), "3")
	})
}

func joinIndexes(t *testing.T, f *rig.Flow) []string {
	return f.Query(t, f.Pick("",
		"SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() "+
			"AND table_name = 'customers' AND index_name LIKE '%join%'",
		"SELECT pg_get_indexdef(indexrelid, 1, true) FROM pg_index "+
			"WHERE indrelid = 'customers'::regclass AND indexrelid::regclass::text LIKE '%join%'"))
}

func TestAJoiningColumnHasAnIndexForAsLongAsItIsJoined(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		dim, customers, _ := newPrices(t, engine, "nulls")
		rig.Lists(t, joinIndexes(t, dim), "plan_id")

		customers.Do("reset", "--yes")
		applyLines(customers, "id,plan_id,seq", "1,1,10")
		dim.Do("run")
		rig.Lists(t, joinIndexes(t, dim), "plan_id")

		costInput(dim, "customers", sequenced("id", "id: int, plan_id: smallint"))
		customers.Do("migrate", "--yes")
		dim.Do("run")
		rig.Lists(t, joinIndexes(t, dim), "plan_id")

		costInput(dim, "customers", sequenced("id", "id: int, tariff: smallint"))
		renamed := strings.Replace(rig.ReadFile(t, dim.SpecPath), "plan_id", "tariff", 1)
		dim.SetSpec(renamed)
		customers.Do("migrate", "--rename", "plan_id=tariff", "--yes")
		dim.Do("migrate", "--yes")
		dim.Do("run")
		rig.Lists(t, joinIndexes(t, dim), "tariff")

		other := costInput(dim, "other", strings.TrimPrefix(renamed, "target: dim\n"))
		other.Do("run")
		dim.Do("reset", "--yes")
		rig.Lists(t, joinIndexes(t, dim), "tariff")
		other.Do("reset", "--yes")
		rig.Lists(t, joinIndexes(t, dim))
	}, rig.Postgres, rig.MySQL, rig.MariaDB)
}

// statementsOnRecord applies a file, and counts the statements that read or write the record or the list of readers.
func statementsOnRecord(t *testing.T, f *rig.Flow, text string) (n int) {
	uses := regexp.MustCompile(`(FROM|INTO|UPDATE|JOIN|EXISTS) \S*__scd2c_(touched|readers)`)
	config := f.Config(engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		n += len(uses.FindAllString(sql, 1))
		return nil
	}})
	rig.Must(t, runner.Run(t.Context(), config, runner.Job{Files: []string{f.Write("events.csv", text)}}))
	return n
}

func TestOnlyAFlowThatIsJoinedKeepsARecord(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		dim := rig.NewFlow(t, engine, "target: dim\nfrom: plans.yaml\nselect: {price: price}\n")
		plans := costInput(dim, "plans", sequenced("id", "id: int, price: int"))
		keeps := func(want bool, seq int) {
			t.Helper()
			statements := statementsOnRecord(t, plans, fmt.Sprintf("id,price,seq\n1,%d,%[1]d\n", seq))
			hasTable := slices.Contains(plans.Tables(t), "plans__scd2c_touched")
			if hasTable != want || (statements > 0) != want {
				t.Errorf("at %d: has a record table: %t; statements on it: %d", seq, hasTable, statements)
			}
		}
		keeps(false, 1)
		keeps(false, 2)
		dim.Do("run")
		keeps(true, 3)
		dim.Do("reset", "--yes")
		applyLines(plans, "id,price,seq", "1,4,4")
		rig.Lists(t, plans.Query(t, "SELECT COUNT(*) FROM plans__scd2c_touched"), "0")
	})
}

func TestTheRecordKeepsOnlyWhatAReaderLacks(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		dim, _, plans := newPrices(t, engine, "nulls")
		slow := costInput(dim, "slow", "from: plans.yaml\nselect: {price: price}")
		slow.Do("run")
		afterBatch := func(n int) []string {
			applyLines(plans, "id,price,seq", fmt.Sprintf("2,%d,%[1]d", n))
			return plans.Query(t, "SELECT DISTINCT __scd2c_batch FROM plans__scd2c_touched ORDER BY 1")
		}
		rig.Lists(t, afterBatch(2), "2")
		dim.Do("run")
		rig.Lists(t, afterBatch(3), "2", "3")
		slow.Do("run")
		rig.Lists(t, afterBatch(4), "3", "4")
		dim.Do("run")
		slow.Do("run")
		rig.Lists(t, afterBatch(5), "5")
	})
}

func TestAJoinedFlowsSurrogateKeyHasAnIndex(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		dim, _, _ := newPrices(t, engine, "nulls")
		dim.SetSpec(rig.ReadFile(t, dim.SpecPath) + "\noutput: {surrogate_key: sk}\n")
		dim.Do("reset", "--yes")
		dim.Do("run")
		rig.Lists(t, dim.Query(t, dim.Pick("",
			"SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() "+
				"AND index_name LIKE '%ids'",
			"SELECT pg_get_indexdef(indexrelid, 1, true) FROM pg_index WHERE indexrelid::regclass::text LIKE '%ids'",
		)), "sk")
	}, rig.MySQL, rig.Postgres)
}
