package trino

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestASecretGoesOnlyOverTLSAndShowsNowhere(t *testing.T) {
	const secret = "open-sesame"
	p := newFlow(t, people.Feed)
	basic := base64.StdEncoding.EncodeToString([]byte("tester:" + secret))
	server, address := gateway(t, p.Database, func(r *http.Request) bool {
		given := r.Header.Get("Authorization")
		return given == "Basic "+basic || given == "Bearer "+secret
	})
	ca, certificate, key := rig.NewCertificates(t)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	rig.Must(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // one client is meant to distrust it
	server.StartTLS()
	var inClear atomic.Bool
	plain, plainAddress := gateway(t, p.Database, func(*http.Request) bool { inClear.Store(true); return false })
	plain.Start()

	login := func(address, password string) string { return strings.Replace(address, "@", ":"+password+"@", 1) }
	file, trusted := p.Write("secret", secret+"\n"), "?tls_ca="+ca
	for _, c := range []struct {
		address string
		code    int
		says    string
	}{
		{login(address, secret) + trusted, 0, ""},
		{address + trusted + "&password_file=" + file, 0, ""},
		{address + trusted + "&token_file=" + file, 0, ""},
		{login(address, secret+"!") + trusted, 1, "refuses the login"},
		{login(address, secret), 1, "tls_ca names the server's authority"},
		{login(plainAddress, secret), 1, "needs TLS"},
		{login(plainAddress, secret) + "?tls=false", 2, "only with TLS"},
		{plainAddress + "?tls=false&token_file=" + file, 2, "only with TLS"},
	} {
		r := p.Try("status", "--db", c.address)
		rig.Exits(t, r, c.code, c.says)
		if strings.Contains(r.Stdout+r.Stderr, secret) ||
			strings.Contains(r.Stderr, basic[:20]) {
			t.Errorf("the secret is shown: %s%s", r.Stdout, r.Stderr)
		}
	}
	if inClear.Load() {
		t.Error("a request was sent without TLS")
	}
}

func TestWrongAddressesAreExplained(t *testing.T) {
	p := newFlow(t, people.Feed)
	cluster, file := strings.TrimSuffix(p.Address, p.URL(t).Path), p.Batch()
	rig.Exits(t, p.Try("run", file, "--db", cluster+"/lake"), 2, "a catalog and a schema")
	rig.Exits(t, p.Try("run", file, "--db", cluster+"/nowhere/shop"), 1, "SHOW CATALOGS")
	rig.Exits(t, p.Try("run", file, "--db", cluster+"/memory/default"), 1, "Iceberg connector")
	rig.Exits(t, p.Try("run", file, "--db", cluster+"/lake/nowhere"), 1, "CREATE SCHEMA")
	rig.Exits(t, p.Try("run", file, "--db", "trino://tester@"+rig.ClosedPort(t)+"/lake/shop"), 1, "cannot reach")
}

func TestTheClusterReadsATableOfAnotherCatalog(t *testing.T) {
	p := newFlow(t, "")
	source := "memory.default." + path.Base(p.Address)
	p.SetSpec(strings.Replace(people.Table, "table: changes", "table: "+source, 1))
	p.Exec(t, strings.Replace(people.TableDDL, "changes", source, 1))
	t.Cleanup(func() { p.Exec(t, "DROP TABLE "+source) })
	var loaded atomic.Bool
	server, address := gateway(t, p.Database, func(r *http.Request) bool {
		sql, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(sql))
		if bytes.Contains(sql, []byte("Oslo")) {
			loaded.Store(true)
		}
		return err == nil
	})
	server.Start()
	for first := range 2 {
		p.Exec(t, strings.Replace(p.Insertion(10*first, 10), "changes", source, 1))
		rig.Contains(t, p.Do("run", "--db", address), ": 10 events read")
	}
	rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
	if loaded.Load() {
		t.Error("a row went through the program")
	}
	local := rig.NewDatabase(t, rig.DuckDB)
	rig.Exits(t, p.Try("run", "--db", local.Address), 2, "names a catalog")
}
