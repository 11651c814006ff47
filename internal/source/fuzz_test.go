package source_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/capture/binlog"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
	"github.com/scd2c/scd2c/internal/source/capture/wal"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// FuzzNames reads one line as an address, a place in each log, a list of batches and a snapshot's path.
// Nothing connects.
func FuzzNames(f *testing.F) {
	for _, text := range []string{
		"mysql://ann:" + password + "@db:3306/shop?tls=true", "trino://ann:" + password + "@[::1]:8443/lake/shop",
		"postgres://ann:" + password + "@db/shop?sslmode=disable&port=1", "sc://db:1/;schema=a;token=" + password,
		"0/16B3748@1", "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:7:tag:3", "0-1-9,7-1-2", "2,5-7",
		"a/dt=2025-03-04/part-00001.csv.gz", "2025/03/04.csv", "version=7/stock_20250304T050607123+0100_v2.csv",
	} {
		f.Add(text)
	}
	var logs []dblog.Server
	openers := map[string]func(string) (dblog.Server, error){"mysql": binlog.Open, "postgres": wal.Open}
	for scheme, open := range openers {
		server, err := open(scheme + "://ann@db/shop")
		if err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { _ = server.Close() })
		logs = append(logs, server)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkAddress(t, text)
		for _, server := range logs {
			checkRoundTrip(t, text, server.Parse)
		}
		checkRoundTrip(t, text, program.ParseBatches)
		checkRoundTrip(t, text, source.ParseVersion)
		if v, err := source.VersionOf(text, ""); err != nil && diag.From(err).Hint == "" || err == nil && !v.Same(v) {
			t.Errorf("the path has the version %v, %v", v, err)
		}
	})
}

const password = "s3cr3t"

var (
	hasPassword = regexp.MustCompile(`^\w+://[^:/@]*:[^@]*` + password + `.*@|^sc://.*;token=` + password).MatchString
	// The fuzzer is not to read whatever files it can spell.
	namesFile = regexp.MustCompile(`(?i)file|tls_|cert|key|service|[?;].*%`).MatchString
)

func checkAddress(t *testing.T, text string) {
	if !strings.Contains(text, "://") || namesFile(text) {
		return
	}
	db, err := drivers.Open(text, engine.Options{})
	shown := fmt.Sprint(err)
	if err == nil {
		shown = db.Name()
		_ = db.Close()
	} else if diag.ExitCode(err) != diag.Misused {
		t.Errorf("the address is not blamed: %v", err)
	}
	if hasPassword(text) && strings.Count(text, password) == 1 && strings.Contains(shown, password) {
		t.Errorf("the password is shown: %s", shown)
	}
}

func checkRoundTrip[T fmt.Stringer](t *testing.T, text string, parse func(string) (T, error)) {
	first, err := parse(text)
	if err != nil {
		return
	}
	if again, err := parse(first.String()); err != nil || again.String() != first.String() {
		t.Errorf("it prints as %v, which reads as %v, %v", first, again, err)
	}
}
