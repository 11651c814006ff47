package rig

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
)

// KeepOpen spares each command the opening of a DuckDB file.
// No other process or driver can use the file until the test ends.
func (f *Flow) KeepOpen() {
	f.t.Helper()
	db, err := drivers.Open(f.Address, engine.Options{})
	Must(f.t, err)
	conn, err := db.Connect(context.Background())
	Must(f.t, err)
	f.kept = conn
	f.t.Cleanup(func() { Must(f.t, errors.Join(conn.Close(), db.Close())) })
}

// UseThreads lets a DuckDB file that is kept open work in parallel, which shows SQL that relies on the order of rows.
func (f *Flow) UseThreads() {
	f.t.Helper()
	f.threaded = true
	if f.Engine == DuckDB {
		Must(f.t, f.kept.ExecSQL(context.Background(), "SET threads = 2"))
	}
}

// Suspend closes the file that KeepOpen holds. The function that it returns opens it again.
func (f *Flow) Suspend() (resume func()) {
	if f.kept == nil {
		return func() {}
	}
	Must(f.t, f.kept.Suspend())
	return func() {
		Must(f.t, f.kept.ExecSQL(context.Background(), "SELECT 1"))
		if f.threaded {
			f.UseThreads()
		}
	}
}

// Pipe runs a script in the engine's own client, as the script's header says to.
func (d Database) Pipe(t *testing.T, script string) Result {
	t.Helper()
	if d.Engine == Trino {
		return d.sendEach(t, script)
	}
	client, args := d.Engine, []string{"-bail", d.Address}
	if d.Engine == Postgres {
		client, args = "psql", []string{"-X", "-qAt", "-v", "ON_ERROR_STOP=1", d.Address}
	} else if d.Engine != DuckDB {
		u := d.URL(t)
		password, _ := u.User.Password()
		args = []string{"--no-defaults", "--batch", "--protocol=tcp", "--host=" + u.Hostname(), "--port=" + u.Port(),
			"--user=" + u.User.Username(), "--password=" + password, strings.TrimPrefix(u.Path, "/")}
	}
	if d.Engine == TiDB {
		client = MySQL
	}
	if _, err := exec.LookPath(client); err != nil {
		lacks(t, client+" client")
	}
	var stdout, stderr strings.Builder
	command := exec.Command(client, args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(script), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	code := command.ProcessState.ExitCode()
	if client == "psql" && code == 3 { // its code for an error in a script
		code = 1
	}
	return Result{code, stdout.String(), stderr.String()}
}
