package connections

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestJSONTellsADeadServerFromAWrongLogin(t *testing.T) {
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "{target: dim, keys: id, sequence_by: seq}")
		address := f.URL(t)
		fails := func(want string) {
			f.Address = address.String()
			r := f.Try("status", "--json")
			rig.Exits(t, r, 1)
			rig.Contains(t, r.Stdout, `"kind":"connection",`+want)
			if strings.Contains(r.Stdout, "s3cret") {
				t.Errorf("the password is shown: %s", r.Stdout)
			}
		}
		address.User = url.UserPassword("nobody_at_all", "s3cret")
		fails(`"retryable":false`)

		gone, err := net.Listen("tcp", "127.0.0.1:0")
		rig.Must(t, err)
		address.Host = gone.Addr().String()
		rig.Must(t, gone.Close())
		fails(`"retryable":true`)
	}, rig.Postgres, rig.MySQL)
}
