package trino

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestOnlyWhatIsSafeIsSentAgain(t *testing.T) {
	for _, c := range []struct {
		answers  []int // to the first requests
		requests string
		passes   bool
	}{
		{[]int{429, 200, 429, 503, 502}, "POST POST GET GET GET GET", true},
		{[]int{502}, "POST", false},
	} {
		var requests []string
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests = append(requests, r.Method)
			switch n := len(requests) - 1; {
			case n < len(c.answers) && c.answers[n] != http.StatusOK:
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(c.answers[n])
			case r.Method == http.MethodPost:
				fmt.Fprintf(w, `{"id": "q", "nextUri": "http://%s/page"}`, r.Host)
			default:
				fmt.Fprint(w, `{"id": "q"}`)
			}
		}))
		driver, err := Open("trino://me@"+gateway.Listener.Addr().String()+"/lake/shop", engine.Options{})
		if err != nil {
			t.Fatal(err)
		}
		err = engine.New(driver, engine.Options{}).With(t.Context(), func(conn *engine.Conn) error {
			return conn.ExecSQL(t.Context(), "DROP TABLE t")
		})
		gateway.Close()
		if got := strings.Join(requests, " "); got != c.requests || (err == nil) != c.passes || err != nil &&
			!retry.Transient(err) {
			t.Errorf("%v: the requests were %s, and the error %v", c.answers, got, err)
		}
	}
}
