package spark

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
)

func TestATokenGoesOverTLSAndIsNeverPrinted(t *testing.T) {
	needSpark(t)
	f := rig.NewFlow(t, rig.Spark, people.Feed)
	server, address := gateway(t, f.Database, func(r *http.Request, _ string) bool {
		return r.Header.Get("Authorization") == "Bearer s3;cret" && r.Header.Get("x-cluster") == "7"
	})
	ca, certificate, key := rig.NewCertificates(t)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	rig.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	for parameters, want := range map[string]string{
		";x-cluster=7;token=s3%3Bcret;tls_ca=" + ca: "has no batch",
		";x-cluster=7;token=s3wrong;tls_ca=" + ca:   "check the token",
		";token=s3wrong;use_ssl=true":               "certificate",
		";token=s3wrong;use_ssl=false;tls_ca=" + ca: "only with TLS",
		";token=s3wrong;session_id=1":               "leave out session_id",
		";token=s3wrong;s3wrong":                    "cannot be read",
	} {
		r := f.Try("show", "--db", address+parameters)
		if printed := r.Stdout + r.Stderr; !strings.Contains(printed, want) ||
			strings.Contains(printed, "s3wrong") || strings.Contains(printed, "cret") {
			t.Errorf("%s: got %+v, want %q", parameters, r, want)
		}
	}
	rig.Exits(t, f.Try("show", "--db", "sc://"+rig.ClosedPort(t)), 1, "cannot reach the server")
	rig.Exits(t, f.Try("show", "--db", f.Address+"_not"), 1, "create the schema first")
}

// The test server ends each call after 2 seconds, so this statement is taken up again until it is cancelled.
func TestALongStatementGoesOnUntilItIsCancelled(t *testing.T) {
	rig.Need(t, rig.Spark) // and not in parallel, since it takes all cores
	db := rig.NewDatabase(t, rig.Spark)
	ctx, cancel := context.WithCancel(t.Context())
	var calls atomic.Int64
	server, address := gateway(t, db, func(r *http.Request, _ string) bool {
		if strings.HasSuffix(r.URL.Path, "ReattachExecute") && calls.Load() > 0 && calls.Add(1) == 4 {
			cancel()
		}
		return true
	})
	server.Start()
	conn := connect(t, address)
	calls.Store(1)
	// It has a task for each core, so that no later statement could run if it went on.
	const endless = "SELECT count(*) FROM range(0, 1000000, 1, 2) " +
		"WHERE java_method('java.lang.Thread', 'sleep', id * 0 + 100) = ''"
	if err := conn.ExecSQL(ctx, endless); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	rig.Lists(t, db.Query(t, "SELECT count(*) FROM range(3)"), "3")

	server.CloseClientConnections()
	server.Close()
	if err := conn.ExecSQL(t.Context(), "SELECT 1"); !retry.Transient(err) {
		t.Errorf("without a server, got %v", err)
	}
}

func TestAReadSeesAnotherWritersFiles(t *testing.T) {
	needSpark(t)
	db, source := rig.NewDatabase(t, rig.Spark), &ir.Table{Name: "plain", Foreign: true}
	db.Exec(t, "CREATE TABLE plain (at TIMESTAMP) USING parquet")
	conn := connect(t, db.Address)
	for _, want := range []string{"1 2025-01-01 00:00:00", "2 2025-01-01 00:00:00"} {
		db.Exec(t, "INSERT INTO plain VALUES (TIMESTAMP '2025-01-01')")
		_, err := conn.Describe(t.Context(), source)
		rig.Must(t, err)
		got, err := conn.Texts(t.Context(), "SELECT count(*) || ' ' || max(at) FROM plain")
		rig.Must(t, err)
		rig.Lists(t, got, want)
	}
}
