// Package spark tests scd2c on Spark with Delta Lake. A batch takes many seconds there, so each test checks much
// in few of them, and most take DuckDB's answers for the right ones.
package spark

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
)

func TestMain(m *testing.M) { rig.Main(m) }

func needSpark(t *testing.T) {
	rig.Need(t, rig.Spark)
	t.Parallel()
}

// extra is needSpark for a test that the usual suite has no time for.
func extra(t *testing.T) {
	if os.Getenv("SCD2C_TEST_ALL") == "" {
		t.Skip("SCD2C_TEST_ALL=1 runs it")
	}
	needSpark(t)
}

func connect(t *testing.T, address string) *engine.Conn {
	db, err := drivers.Open(address, engine.Options{})
	rig.Must(t, err)
	conn, err := db.Connect(t.Context())
	rig.Must(t, err)
	t.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	return conn
}

// twins are one flow on Spark and on DuckDB.
type twins struct {
	t           *testing.T
	spark, duck *rig.Flow
}

func newTwins(t *testing.T, spec string) twins {
	return twins{t, rig.NewFlow(t, rig.Spark, spec), rig.NewFlow(t, rig.DuckDB, spec)}
}

func (w twins) each(do func(f *rig.Flow)) {
	do(w.duck)
	do(w.spark)
}

func (w twins) do(command string, args ...string) {
	w.t.Helper()
	w.each(func(f *rig.Flow) { f.Do(command, args...) })
}

func (w twins) agree(args ...string) {
	w.t.Helper()
	want := w.duck.Show(args...)
	if len(want) == 0 {
		w.t.Fatal("there are no rows to compare")
	}
	rig.EqualLines(w.t, "the rows", w.spark.Show(args...), want)
}

// gateway stands before the server, and passes on the calls that admit lets through. They outlive their client.
// The caller starts it.
func gateway(
	t *testing.T, db rig.Database, admit func(r *http.Request, body string) bool,
) (server *httptest.Server, address string) {
	host, protocols := db.URL(t).Host, new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	proxy.Transport, proxy.FlushInterval = &http.Transport{Protocols: protocols}, -1
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // it fails only if the client is dead
		if !admit(r, string(body)) {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		r = r.WithContext(t.Context())
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.Protocols = true, new(*protocols)
	server.Config.Protocols.SetHTTP2(true)
	t.Cleanup(server.Close)
	return server, strings.Replace(db.Address, host, server.Listener.Addr().String(), 1)
}
