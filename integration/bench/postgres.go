//go:build cgo

package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"strings"
)

// newDatabase returns the address of a server's admin, and a name that is free on it.
func newDatabase(variable string) (admin url.URL, name string) {
	if os.Getenv(variable) == "" {
		log.Panicf("%s names no server; scripts/benchmark starts one", variable)
	}
	return *must(url.Parse(os.Getenv(variable))), fmt.Sprintf("bench_%d", rand.Uint32())
}

type postgres struct {
	admin url.URL
	name  string
}

func newPostgres() database {
	admin, name := newDatabase("SCD2C_TEST_POSTGRES")
	execute(psql(admin.String(), "--command", "CREATE DATABASE "+name))
	return postgres{admin, name}
}

func psql(address string, args ...string) *exec.Cmd {
	return exec.Command("psql", append([]string{"-X", "--quiet", "--set", "ON_ERROR_STOP=1", address}, args...)...)
}

func (p postgres) address() string {
	u := p.admin
	u.Path = "/" + p.name
	return u.String()
}

func (postgres) input(parquet string) string { return asCSV(parquet) }
func (p postgres) settle()                   { p.script("VACUUM ANALYZE; CHECKPOINT;") }

func (p postgres) drop() {
	execute(psql(p.admin.String(), "--command", "DROP DATABASE "+p.name+" WITH (FORCE)"))
}

// script runs in the stock client.
func (p postgres) script(text string) float64 {
	cmd := psql(p.address())
	cmd.Stdin = strings.NewReader(text)
	return execute(cmd)
}

func (p postgres) rebuild(w *workload, file string) float64 { return p.script(w.postgresRebuild(file)) }

func (p postgres) merge(w *workload, file string) float64 {
	return p.script(w.postgresSession() + w.postgresMerge(file))
}

func (p postgres) mergeSession(w *workload) (func(string) float64, func()) {
	session := converse(psql(p.address()))
	session.tell(w.postgresSession())
	return func(file string) float64 { return session.ask(w.postgresMerge(file)+"\\echo done\n", "done") }, session.end
}
