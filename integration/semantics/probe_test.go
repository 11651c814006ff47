package semantics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// probe is a flow with the assertions that the tests of its meaning share.
type probe struct {
	*rig.Flow
	t     *testing.T
	spec  string
	files int
}

// probeEach runs a test on each engine, in parallel with all others.
func probeEach(t *testing.T, spec string, test func(p *probe), only ...string) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		test(&probe{Flow: rig.NewFlow(t, engine, spec), t: t, spec: spec})
	}, only...)
}

// respec sets the spec to the first one, with each old text replaced by the new one after it.
func (p *probe) respec(pairs ...string) { p.SetSpec(strings.NewReplacer(pairs...).Replace(p.spec)) }

// startOver goes back to the first spec, on a new database.
func (p *probe) startOver() {
	p.Database = rig.NewDatabase(p.t, p.Engine)
	p.respec()
}

// csv writes a file whose lines are given with | between them.
func (p *probe) csv(lines string) string {
	p.files++
	return p.Write(fmt.Sprintf("%d.csv", p.files), strings.ReplaceAll(lines, "|", "\n")+"\n")
}

func (p *probe) feed(lines string, args ...string) string {
	p.t.Helper()
	return p.Do("run", append(args, p.csv(lines))...)
}

// rows is the target, or an aggregate, in the form that csv takes.
func (p *probe) rows(args ...string) string {
	p.t.Helper()
	return strings.Join(strings.Split(strings.TrimSpace(p.Do("show", append(args, "--format", "csv")...)), "\n"), "|")
}

func (p *probe) shows(want string, args ...string) {
	p.t.Helper()
	if got := p.rows(args...); got != want {
		p.t.Errorf("show %q:\n got %s\nwant %s", args, got, want)
	}
}
