package rig

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
)

// Instance is a MySQL or MariaDB server of one test's own, which can be stopped and copied.
type Instance struct {
	Server
	t        T
	dir      string
	settings []string
	process  *Background
}

// StartInstance is StartServer for a test that does more to the server.
func StartInstance(t T, engine string, settings ...string) *Instance {
	t.Helper()
	s := &Instance{t: t, dir: TempDir(t), settings: settings}
	s.Engine = engine
	s.CA, s.Certificate, s.Key = NewCertificates(t)
	common := s.common()
	if engine == MySQL {
		if r := Spawn(t, nil, realPath(t, "mysqld"), append(common, "--initialize-insecure")...).Result(); r.Code != 0 {
			t.Fatalf("mysqld: %s", r.Stderr)
		}
	} else if r := Spawn(t, nil, realPath(t, "mariadb-install-db"), common[0], common[2],
		"--auth-root-authentication-method=normal", "--skip-test-db").Result(); r.Code != 0 {
		t.Fatalf("mariadb-install-db: %s", r.Stderr)
	}
	return s.listen()
}

// StartBinlog starts a server to capture from. Its commits outlast a kill,
// and its defaults would spoil a careless copy.
func StartBinlog(t T, engine string) *Instance {
	settings := []string{"--log-bin=binlog", "--relay-log=relay", "--binlog-row-metadata=FULL", "--server-id=1",
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2", "--default-time-zone=+09:00",
		"--transaction-isolation=READ-COMMITTED", "--character-set-server=utf8mb4", "--local-infile"}
	if engine == MySQL {
		settings = append(settings, "--gtid-mode=ON", "--enforce-gtid-consistency=ON",
			"--innodb-log-writer-threads=OFF")
	} else {
		settings = append(settings, "--binlog-format=ROW", "--log-slave-updates", "--log-bin-compress",
			"--debug-no-sync", "--innodb-log-file-size=16M")
	}
	return StartInstance(t, engine, settings...)
}

// Copy starts another server on a copy of the files of one that is stopped, with more settings.
func (s *Instance) Copy(settings ...string) *Instance {
	s.t.Helper()
	other := &Instance{Server: s.Server, t: s.t, dir: TempDir(s.t), settings: slices.Concat(s.settings, settings)}
	data := filepath.Join(other.dir, "data")
	Must(s.t, os.CopyFS(data, os.DirFS(filepath.Join(s.dir, "data"))))
	Must(s.t, os.RemoveAll(filepath.Join(data, "auto.cnf"))) // which holds MySQL's UUID
	return other.listen()
}

// Stop ends the server with a signal.
func (s *Instance) Stop(signal os.Signal) { s.process.Stop(signal) }

// Start starts a server that was stopped, at the same address.
func (s *Instance) Start() {
	s.t.Helper()
	s.serve(s.URL(s.t).Port()).Says(instanceReady)
}

const instanceReady = "ready for connections"

func (s *Instance) common() []string {
	me, err := user.Current()
	Must(s.t, err)
	common := []string{"--no-defaults", "--user=" + me.Username, "--datadir=" + filepath.Join(s.dir, "data"),
		"--tmpdir=" + s.dir, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF"}
	if s.Engine == MySQL {
		common = append(common, "--innodb-flush-method=nosync", "--mysqlx=OFF", "--skip-log-bin",
			"--performance-schema=OFF", "--auto-generate-certs=OFF")
	}
	return common
}

func (s *Instance) listen() *Instance {
	s.t.Helper()
	s.Socket = filepath.Join(s.dir, "socket")
	s.Address = "mysql://root@" + serveOnLoopback(s.t, instanceReady, s.serve) + "/"
	return s
}

func (s *Instance) serve(port string) *Background {
	s.process = Spawn(s.t, nil, realPath(s.t, s.Engine+"d"), slices.Concat(s.common(), s.settings,
		[]string{"--socket=" + s.Socket, "--bind-address=127.0.0.1", "--port=" + port,
			"--ssl-ca=" + s.CA, "--ssl-cert=" + s.Certificate, "--ssl-key=" + s.Key})...)
	return s.process
}
