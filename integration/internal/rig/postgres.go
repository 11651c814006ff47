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

// Cluster is a PostgreSQL server of one test's own, which can be stopped and replicated.
type Cluster struct {
	Server
	t        T
	settings []string
	process  *Background
}

// StartPostgres starts a server with TLS.
// Its user postgres needs no password, and all others follow the rules, which are lines of pg_hba.conf.
func StartPostgres(t T, rules []string, settings ...string) Server {
	t.Helper()
	return StartCluster(t, rules, settings...).Server
}

// StartCluster is StartPostgres for a test that does more to the server.
func StartCluster(t T, rules []string, settings ...string) *Cluster {
	t.Helper()
	return newCluster(t, rules, settings, "initdb", "--username=postgres", "--encoding=UTF8", "--locale=C")
}

// StartReplica starts a standby that follows the server through the slot "standby".
func (c *Cluster) StartReplica(rules []string, settings ...string) *Cluster {
	c.t.Helper()
	backup := filepath.Join(filepath.Dir(realPath(c.t, "postgres")), "pg_basebackup")
	source := fmt.Sprintf("--dbname=host=%s port=%s user=postgres dbname=postgres", c.Socket, c.URL(c.t).Port())
	return newCluster(c.t, rules, settings, backup, source, "--write-recovery-conf", "--checkpoint=fast",
		"--create-slot", "--slot=standby")
}

// Stop shuts the server down: in order for SIGINT, and as by a crash for SIGQUIT.
func (c *Cluster) Stop(signal os.Signal) { c.process.Stop(signal) }

// Start starts a server that was stopped, at the same address.
func (c *Cluster) Start() {
	c.t.Helper()
	c.serve(c.URL(c.t).Port()).Says(clusterReady)
}

const clusterReady = "database system is ready to accept"

func (c *Cluster) serve(port string) *Background {
	dir := c.Socket
	c.process = spawnUnprivileged(c.t, dir, "postgres", append([]string{"-D", dir + "/data", "-k", dir, "-h",
		"127.0.0.1", "-p", port, "--fsync=off", "--hba-file=" + dir + "/hba.conf",
		"--ssl=on", "--ssl-ca-file=" + dir + "/ca.pem", "--ssl-cert-file=" + dir + "/server.pem",
		"--ssl-key-file=" + dir + "/server.pem"}, c.settings...)...)
	return c.process
}

// newCluster starts a server on the files that a program makes.
func newCluster(t T, rules, settings []string, program string, args ...string) *Cluster {
	t.Helper()
	dir := TempDir(t)
	s := &Cluster{Server: Server{Socket: dir}, t: t, settings: settings}
	s.CA, s.Certificate, s.Key = NewCertificates(t)
	for name, text := range map[string]string{
		"ca.pem": ReadFile(t, s.CA), "server.pem": ReadFile(t, s.Certificate) + ReadFile(t, s.Key),
		"hba.conf": "local all,replication all trust\nhost all postgres 127.0.0.1/32 trust\n" +
			strings.Join(rules, "\n"),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	Exits(t, spawnUnprivileged(t, dir, program, append(args, "--pgdata="+dir+"/data", "--no-sync")...).Result(), 0)
	s.Database = Database{Postgres, "postgres://postgres@" + serveOnLoopback(t, clusterReady, s.serve) + "/postgres"}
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
