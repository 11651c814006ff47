//go:build cgo

package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// tool keeps the history of the table customers, in the same database.
type tool struct {
	name           string
	files          map[string]string      // of its project
	command        func(day int) []string // day 0 is the first load
	table, endTime string                 // its history, and the column that is NULL in a current row
}

// job is what each tool is set up for.
type job struct {
	address   string
	snapshots bool // the table holds every row, and not only those that changed
}

func (j job) onServer() bool { return strings.Contains(j.address, "://") }

// tools has SQLMesh last, since it leaves the server the most to clean up.
func (j job) tools() []tool {
	if j.onServer() {
		return []tool{j.scd2c(), j.ingestr(), j.dlt(), j.dbt(), j.sqlmesh()}
	}
	return []tool{j.scd2c(), j.dlt(), j.dbt(), j.sqlmesh()}
}

// connection is in the YAML of dbt and SQLMesh, which differ in their name for a file.
func (j job) connection(fileKey string) string {
	if !j.onServer() {
		return fmt.Sprintf("type: duckdb, %s: %q", fileKey, j.address)
	}
	u := must(url.Parse(j.address))
	password, _ := u.User.Password()
	return fmt.Sprintf("type: postgres, host: %q, port: %s, user: %q, password: %q, database: %q",
		u.Hostname(), u.Port(), u.User.Username(), password, u.Path[1:])
}

func daily(command ...string) func(int) []string { return func(int) []string { return command } }

func (j job) scd2c() tool {
	spec := "sequence_by: updated_at\nsource: {table: customers}\n"
	if j.snapshots {
		spec = "source: {table: customers, snapshots: true}\n"
	}
	return tool{
		name: "scd2c", table: "history", endTime: `"__END_AT"`,
		files:   map[string]string{"flow.yaml": "target: history\nkeys: id\n" + spec},
		command: daily(must(filepath.Abs(must(exec.LookPath(*program)))), "run", "flow.yaml", "--db", j.address),
	}
}

func (j job) ingestr() tool {
	command := []string{
		installed("ingestr", "ingestr"), "ingest", "--yes", "--progress", "log", "--incremental-strategy", "scd2",
		"--source-uri", j.address, "--source-table", "public.customers", "--primary-key", "id",
		"--dest-uri", j.address, "--dest-table", "ingestr.history",
	}
	if !j.snapshots {
		command = append(command, "--incremental-key", "updated_at")
	}
	return tool{name: "ingestr", table: "ingestr.history", endTime: "_scd_valid_to", command: daily(command...)}
}

//go:embed dlt_pipeline.py
var dltPipeline string

func (j job) dlt() tool {
	address := j.address
	if j.onServer() {
		u := must(url.Parse(address))
		password, _ := u.User.Password()
		u.User = url.UserPassword(u.User.Username(), cmp.Or(password, "unused")) // dlt insists on one
		address = u.String()
	}
	command := []string{installed("dlt", "python"), "pipeline.py", address}
	if !j.snapshots {
		command = append(command, "id")
	}
	return tool{
		name: "dlt", table: "dlt.history", endTime: "_dlt_valid_to",
		files: map[string]string{"pipeline.py": dltPipeline}, command: daily(command...),
	}
}

const dbtSnapshot = `sources: [{name: app, schema: %s, tables: [{name: customers}]}]
snapshots:
  - name: history
    relation: source('app', 'customers')
    config: {unique_key: id, strategy: timestamp, updated_at: updated_at, hard_deletes: %s}
`

func (j job) dbt() tool {
	deletes := "ignore"
	if j.snapshots {
		deletes = "invalidate"
	}
	return tool{
		name: "dbt", table: "dbt.history", endTime: "dbt_valid_to",
		files: map[string]string{
			"dbt_project.yml":       "name: daily\nprofile: daily\n",
			"profiles.yml":          "daily: {outputs: {default: {schema: dbt, " + j.connection("path") + "}}}\n",
			"snapshots/history.yml": fmt.Sprintf(dbtSnapshot, j.schema(), deletes),
		},
		command: daily(installed("dbt", "dbt"), "snapshot"),
	}
}

func (j job) schema() string {
	if j.onServer() {
		return "public"
	}
	return "main"
}

const (
	sqlmeshConfig = `gateways: {local: {connection: {%s}}}
model_defaults: {dialect: duckdb, start: %s}
`
	sqlmeshModel = `MODEL (name mesh.history, kind SCD_TYPE_2_BY_TIME (unique_key id, invalidate_hard_deletes %t));
SELECT %s FROM %s.customers
`
)

// sqlmesh runs a model once for each day, so each command says which day it is.
func (j job) sqlmesh() tool {
	sqlmesh := installed("sqlmesh", "sqlmesh")
	return tool{
		name: "SQLMesh", table: "mesh.history", endTime: "valid_to",
		files: map[string]string{
			"config.yaml":        fmt.Sprintf(sqlmeshConfig, j.connection("database"), dateOf(0)),
			"models/history.sql": fmt.Sprintf(sqlmeshModel, j.snapshots, typed(customer), j.schema()),
		},
		command: func(day int) []string {
			if day == 0 {
				return []string{sqlmesh, "plan", "--auto-apply", "--no-prompts", "--execution-time", dateOf(1)}
			}
			return []string{sqlmesh, "run", "--skip-janitor", "--end", dateOf(day)}
		},
	}
}

var peersFolder = sync.OnceValue(func() string { return installPeers() })

func installPeers(args ...string) string {
	install := exec.Command("scripts/install-peers", args...)
	install.Stderr = os.Stderr
	folder, err := install.Output()
	if err != nil {
		log.Panicf("cannot install the peers, for which the benchmark must run in the project's root: %v", err)
	}
	return strings.TrimSpace(string(folder))
}

func installed(peer, program string) string {
	return filepath.Join(peersFolder(), peer, "bin", program)
}

// setUp writes the tool's project, and returns its folder.
func (t tool) setUp() string {
	dir := must(os.MkdirTemp(*folder, t.name+"-"))
	for name, text := range t.files {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		check(os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

// run times a day's command. The project is also the tool's home, so it neither reads nor leaves a user's settings.
func (t tool) run(dir string, day int) float64 {
	command := t.command(day)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HOME="+dir, "DLT_DATA_DIR="+dir, "DO_NOT_TRACK=1",
		"DBT_SEND_ANONYMOUS_USAGE_STATS=false", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS=true",
		"RUNTIME__DLTHUB_TELEMETRY=false", "INGESTR_DISABLE_TELEMETRY=true")
	return execute(cmd)
}
