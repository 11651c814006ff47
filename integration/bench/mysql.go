//go:build cgo

package main

import (
	"net/url"
	"os"
	"os/exec"
	"strings"
)

type mySQL struct {
	admin url.URL
	name  string
}

func newMySQL() database {
	admin, name := newDatabase("SCD2C_TEST_MYSQL")
	m := mySQL{admin, name}
	execute(m.client("CREATE DATABASE " + name))
	return m
}

func (m mySQL) address() string           { return m.admin.JoinPath(m.name).String() }
func (mySQL) input(parquet string) string { return asCSV(parquet) }
func (mySQL) settle()                     {}
func (m mySQL) drop()                     { execute(m.client("DROP DATABASE " + m.name)) }

// client is the stock one, with a script to run.
func (m mySQL) client(script string, args ...string) *exec.Cmd {
	cmd := exec.Command("mysql", append([]string{
		"--no-defaults", "--local-infile", "--ssl-mode=DISABLED", "--skip-column-names",
		"--host", m.admin.Hostname(), "--port", m.admin.Port(), "--user", m.admin.User.Username(),
	}, args...)...)
	password, _ := m.admin.User.Password()
	cmd.Env, cmd.Stdin = append(os.Environ(), "MYSQL_PWD="+password), strings.NewReader(script)
	return cmd
}

// run times a script with LOAD DATA, which the server allows only for that time.
func (m mySQL) run(script string) float64 {
	was := must(m.client("SELECT @@local_infile; SET GLOBAL local_infile = ON").Output())
	defer execute(m.client("SET GLOBAL local_infile = " + string(was)))
	return m.script(script)
}

func (m mySQL) script(text string) float64 { return execute(m.client(text, m.name)) }

func (m mySQL) rebuild(w *workload, file string) float64 { return m.run(w.mysqlRebuild(file)) }
func (m mySQL) merge(w *workload, file string) float64   { return m.run(w.mysqlMerge(file)) }
