package crash

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/engine"
)

var moveWrites = regexp.MustCompile(`^(ALTER|CREATE|DROP|DO|COMMIT)`)

// dieAfter lets no statement pass as done from the nth write on, so that nothing can be tidied up.
func dieAfter(n int) engine.Options {
	return engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if moveWrites.MatchString(sql) {
			n--
		}
		if n <= 0 {
			return rig.ErrInjected
		}
		return nil
	}}
}

// After each kill the spec asks for the same place, the old one, or a third.
func TestAMoveSurvivesAKill(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + people.Aggregate + "sinks: {totals: {of: by_city, dir: out/totals}}\n"
		p := people.New(t, on, spec)
		specs := []string{spec, p.Localized(spec + "state_schema: a\n"), p.Localized(spec + "state_schema: b\n")}
		p.Do("run", p.Batch())
		all, at, stride := p.Tables(t), 0, 1
		if on == rig.DuckDB && os.Getenv("SCD2C_TEST_EVERY") == "" { // most of its writes are in one transaction
			stride = 7
		}
		for n := 1; ; n += stride {
			p.SetSpec(specs[(at+1)%3])
			_, err := admin.Migrate(t.Context(), p.Config(dieAfter(n)), nil, true)
			if err == nil {
				if n < len(all) {
					t.Fatalf("only %d statements were seen", n)
				}
				break
			} else if !errors.Is(err, rig.ErrInjected) {
				t.Fatal(err)
			}
			for _, spec := range specs {
				p.SetSpec(spec)
				if r := p.Try("status"); r.Code != 0 {
					rig.Exits(t, r, 2, "scd2c migrate")
				}
			}
			at = (at + n) % 3
			p.SetSpec(specs[at])
			p.Do("migrate", "--yes")
			own := slices.Concat(p.Tables(t), p.TablesIn(p.Schema("a")), p.TablesIn(p.Schema("b")))
			own = slices.DeleteFunc(own, func(name string) bool { return name == "__scd2c_default_schema" })
			if len(own) != len(all) {
				t.Fatalf("a kill at write %d has left %v", n, own)
			}
		}
		p.Do("run", p.Batch())
		rig.EqualLines(t, "the target", p.Shown(), p.WantedRows())
		p.Do("verify")
	})
}

func TestSpecsWithOtherStateSchemasExcludeEachOther(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + "source: {files: feed/*.csv}\n"
		p := people.New(t, on, spec)
		p.Batch()
		follower := p.Spawn("run", "--follow")
		follower.Until("it has a batch", func() bool { return len(p.Shown()) > 0 })
		p.SetSpec(p.Localized(spec + "state_schema: a\n"))
		rig.Exits(t, p.Try("migrate", "--yes", "--wait", "0s"), 1, "another process")
		rig.Exits(t, p.Try("run", "--wait", "0s"), 1, "another process")
		rig.Exits(t, follower.Stop(os.Interrupt), 0)
	})
}
