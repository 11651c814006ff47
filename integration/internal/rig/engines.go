package rig

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The engines.
const (
	DuckDB   = "duckdb"
	MySQL    = "mysql"
	MariaDB  = "mariadb"
	TiDB     = "tidb"
	Postgres = "postgres"
	Trino    = "trino"
	Spark    = "spark" // which Each never takes
)

// Servers are the engines that hold a session for a client, with transactions and locks.
var Servers = []string{MySQL, MariaDB, TiDB, Postgres}

// trinoTest is the test, in any package, whose subtests Each runs on Trino alone. A batch takes seconds there.
const trinoTest = "TestOnTrino"

// Each runs a subtest on each engine but Trino, or on each of those named.
func Each(t *testing.T, test func(t *testing.T, engine string), only ...string) {
	t.Helper()
	for _, engine := range enginesFor(t, only) {
		t.Run(engine, func(t *testing.T) {
			Need(t, engine)
			test(t, engine)
		})
	}
}

func enginesFor(t *testing.T, named []string) []string {
	engines := slices.Clone(named)
	if len(named) == 0 {
		engines = slices.Concat([]string{DuckDB}, Servers, []string{Trino})
	}
	top := topTest(t)
	if top == trinoTest {
		return slices.DeleteFunc(engines, func(engine string) bool { return engine != Trino })
	}
	if wanted := exhaustive() || len(named) > 0; !wanted || !Has(Trino) {
		engines = slices.DeleteFunc(engines, func(engine string) bool { return engine == Trino })
	}
	if exhaustive() {
		return engines
	}
	sparing.Lock()
	defer sparing.Unlock()
	return slices.DeleteFunc(engines, func(engine string) bool { return slices.Contains(spared[top], engine) })
}

func topTest(t *testing.T) string {
	top, _, _ := strings.Cut(t.Name(), "/")
	return top
}

// exhaustive reports whether every test is to run on every engine that is there.
func exhaustive() bool { return os.Getenv("SCD2C_TEST_ALL") != "" }

var (
	sparing sync.Mutex
	spared  = map[string][]string{} // the engines that Each leaves out, by the name of the test
)

func spare(t *testing.T, engines ...string) {
	sparing.Lock()
	defer sparing.Unlock()
	spared[topTest(t)] = engines
}

// OnOneEngine is for a test of what is decided in Go, such as how input is read, a flag or a message.
// Each then takes PostgreSQL, where a small batch costs a third of what it does on DuckDB, or else DuckDB.
func OnOneEngine(t *testing.T) {
	other := Postgres
	if Has(Postgres) {
		other = DuckDB
	}
	spare(t, other, MySQL, MariaDB, TiDB)
}

// OnEachDriver is for a test of a driver, its locks or its transactions, and not of what SQL means.
// Each then leaves out MariaDB, which has MySQL's driver and InnoDB.
func OnEachDriver(t *testing.T) { spare(t, MariaDB) }

// Slow leaves a test out of go test -short.
func Slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
}

// Has reports whether an engine is there to test on. Under -short only DuckDB is.
func Has(engine string) bool { return engine == DuckDB || !testing.Short() && serverURL(engine) != "" }

// Need skips the test if the engine is absent. In CI it fails instead, except for TiDB, which the scripts cannot start.
func Need(t testing.TB, engine string) {
	t.Helper()
	switch {
	case Has(engine):
	case engine == TiDB:
		t.Skip("there is no TiDB cluster; name one in SCD2C_TEST_TIDB")
	default:
		lacks(t, engine+" server")
	}
}

// lacks ends a test for want of a server or a program. A whole run in CI must have them all.
func lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" && !testing.Short() {
		t.Fatalf("there is no %s; scripts/test provides one", what)
	}
	t.Skipf("there is no %s; scripts/test provides one", what)
}

func serverURL(engine string) string { return os.Getenv("SCD2C_TEST_" + strings.ToUpper(engine)) }
