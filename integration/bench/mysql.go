//go:build cgo

package main

import (
	"bufio"
	"database/sql"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

type mySQL struct {
	server   *url.URL
	database string
}

func newMySQL(dir string) site {
	if os.Getenv("SCD2C_TEST_MYSQL") == "" {
		log.Panic("there is no MySQL server; scripts/benchmark starts one")
	}
	m := mySQL{server: must(url.Parse(os.Getenv("SCD2C_TEST_MYSQL")))}
	database := strings.ReplaceAll(filepath.Base(dir), "-", "_")
	m.session(func(db *sql.DB) { must(db.Exec("CREATE DATABASE " + database)) })
	m.database = database
	return m
}

func (m mySQL) address() string           { return m.server.JoinPath(m.database).String() }
func (mySQL) input(parquet string) string { return asCSV(parquet) }
func (m mySQL) close() {
	m.session(func(db *sql.DB) { must(db.Exec("DROP DATABASE " + m.database)) })
}

func (m mySQL) session(f func(*sql.DB)) {
	config := mysql.NewConfig()
	config.User, config.Net, config.Addr, config.DBName = m.server.User.Username(), "tcp", m.server.Host, m.database
	config.Passwd, _ = m.server.User.Password()
	db := sql.OpenDB(must(mysql.NewConnector(config)))
	db.SetMaxOpenConns(1)
	f(db)
	check(db.Close())
}

func (m mySQL) startMerge(w *workload) (took time.Duration) {
	merged, batch := w.serverTables()
	file := asCSV(w.files[0])
	mysql.RegisterLocalFile(file)
	m.session(func(db *sql.DB) {
		must(db.Exec("SET @was = @@local_infile, GLOBAL local_infile = ON"))
		defer func() { must(db.Exec("SET GLOBAL local_infile = @was")) }()
		for _, statement := range []string{
			mysqlSettings, merged, batch,
			"LOAD DATA LOCAL INFILE '" + file + "' INTO TABLE batch FIELDS TERMINATED BY ',' IGNORE 1 LINES",
			"INSERT INTO merged " + w.rebuild("batch", mysqlDiffers),
		} {
			took += timed(func() { must(db.Exec(statement)) })
		}
	})
	return took
}

func (m mySQL) merge(w *workload, file string) time.Duration {
	_, batch := w.serverTables()
	return timed(func() {
		m.session(func(db *sql.DB) {
			for _, statement := range append(append([]string{batch}, inserts(file)...), w.mysqlMerge()...) {
				trace("baseline: "+statement, timed(func() { must(db.Exec(statement)) }))
			}
		})
	})
}

// inserts loads a workload's CSV file, none of whose values needs quoting, by multi-row INSERT.
func inserts(path string) (statements []string) {
	file := must(os.Open(path))
	defer func() { check(file.Close()) }()
	lines := bufio.NewScanner(file)
	lines.Scan() // the header
	for more := lines.Scan(); more; {
		var rows []string
		for size := 0; more && size < 1<<20; more = lines.Scan() {
			rows, size = append(rows, "('"+strings.ReplaceAll(lines.Text(), ",", "','")+"')"), size+len(lines.Bytes())
		}
		statements = append(statements, "INSERT INTO batch VALUES "+strings.Join(rows, ","))
	}
	check(lines.Err())
	return statements
}
