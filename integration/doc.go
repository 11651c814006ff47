// Package integration tests the whole program on real engines. Each test runs
// unchanged on DuckDB, PostgreSQL, MySQL and MariaDB, and on TiDB if SCD2C_TEST_TIDB names a
// cluster, against one expected result. Each folder has one subject.
// Run them with scripts/test, which starts the servers.
package integration
