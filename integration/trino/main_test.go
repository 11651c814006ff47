// Package trino tests what is particular to an engine without transactions: the staged commit, and the cluster's
// connection.
package trino

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newFlow(t *testing.T, spec string) *people.Flow {
	rig.Need(t, rig.Trino)
	return people.New(t, rig.Trino, spec)
}

// gateway stands before the cluster, and passes on the requests that admit lets through. The caller starts it.
func gateway(t *testing.T, db rig.Database, admit func(*http.Request) bool) (server *httptest.Server, address string) {
	u := db.URL(t)
	cluster := &url.URL{Scheme: "http", Host: u.Host}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(cluster)
		r.SetXForwarded()
		r.Out.Header.Del("Authorization")
	}, ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }}
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(r) {
			proxy.ServeHTTP(w, r)
		} else {
			http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	u.Host = server.Listener.Addr().String()
	return server, u.String()
}

func workTables(p *people.Flow) []string {
	return slices.DeleteFunc(p.Tables(p.T), func(name string) bool { return !strings.Contains(name, "__scd2c_work_") })
}
