package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// StartPostgres starts a server with TLS.
// Its user postgres needs no password, and all others follow the rules, which are lines of pg_hba.conf.
func StartPostgres(t T, rules []string, settings ...string) Server {
	t.Helper()
	dir := TempDir(t)
	s := Server{Socket: dir}
	s.CA, s.Certificate, s.Key = NewCertificates(t)
	for name, text := range map[string]string{
		"ca.pem": ReadFile(t, s.CA), "server.pem": ReadFile(t, s.Certificate) + ReadFile(t, s.Key),
		"hba.conf": "local all all trust\nhost all postgres 127.0.0.1/32 trust\n" + strings.Join(rules, "\n"),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	data := filepath.Join(dir, "data")
	Exits(t, spawnUnprivileged(t, dir, "initdb", "--pgdata="+data, "--username=postgres", "--no-sync",
		"--encoding=UTF8", "--locale=C").Result(), 0)
	host := serveOnLoopback(t, "ready to accept connections", func(port string) *Background {
		return spawnUnprivileged(t, dir, "postgres", append([]string{"-D", data, "-k", dir, "-h",
			"127.0.0.1", "-p", port, "--fsync=off", "--hba-file=" + dir + "/hba.conf",
			"--ssl=on", "--ssl-ca-file=" + dir + "/ca.pem", "--ssl-cert-file=" + dir + "/server.pem",
			"--ssl-key-file=" + dir + "/server.pem"}, settings...)...)
	})
	s.Database = Database{Postgres, "postgres://postgres@" + host + "/postgres"}
	return s
}

// PgBouncer returns another address of the database, at which a pooler in the given mode answers.
func (d Database) PgBouncer(t *testing.T, mode string) string {
	t.Helper()
	if _, err := exec.LookPath("pgbouncer"); err != nil {
		lacks(t, "pgbouncer on PATH")
	}
	u, dir := d.URL(t), TempDir(t)
	password, _ := u.User.Password()
	login := "user=" + u.User.Username()
	if password != "" {
		login += " password=" + password
	}
	u.Host = serveOnLoopback(t, "process up", func(port string) *Background {
		settings := fmt.Sprintf("[databases]\n%s = host=%s port=%s %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"+
			"listen_port = %s\nunix_socket_dir =\nauth_type = any\npool_mode = %s\n",
			u.Path[1:], u.Hostname(), u.Port(), login, port, mode)
		Must(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(settings), 0o600))
		return spawnUnprivileged(t, dir, "pgbouncer", filepath.Join(dir, "pgbouncer.ini"))
	})
	return u.String()
}

// spawnUnprivileged starts a program that refuses to run as root.
// Under root it runs as nobody, who is given the folder.
func spawnUnprivileged(t T, dir, program string, args ...string) *Background {
	t.Helper()
	command := append([]string{realPath(t, program)}, args...)
	if os.Geteuid() == 0 {
		Must(t, exec.Command("chown", "-R", "nobody", dir).Run())
		command = slices.Concat([]string{"setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"}, command)
	}
	b := Spawn(t, nil, command[0], command[1:]...)
	t.Cleanup(func() { // a server that is killed leaves its other processes behind
		if b.command.Process.Signal(syscall.SIGINT) == nil {
			b.Result()
		}
	})
	return b
}
