package spark

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestTheEnvironmentsTokenGoesOnlyToTheFlowsDatabase(t *testing.T) {
	needSpark(t)
	var logins rig.Transcript
	server, address := gateway(t, rig.NewDatabase(t, rig.Spark), func(r *http.Request, _ string) bool {
		logins.Note(fmt.Sprintf("%s has %q", r.Header.Get("x-role"), r.Header.Get("Authorization")))
		return false
	})
	server.Start()
	p := people.NewSerial(t, rig.DuckDB, "")
	run := func(more string, args ...string) {
		p.SetSpec(people.Feed + more)
		rig.Spawn(t, []string{"SPARK_CONNECT_AUTHENTICATE_TOKEN=s3cret"}, "scd2c", p.Args("run", args...)...).Result()
	}
	run("", p.Batch(), "--db", address+";x-role=flow")
	run(fmt.Sprintf("source: {table: changes, db: %q}", address+";x-role=source"))
	run(fmt.Sprintf("sinks: {copy: {table: people, db: %q}}", address+";x-role=mirror"), p.Batch())
	rig.Lists(t, slices.Compact(rig.Lines(logins.String())),
		`flow has "Bearer s3cret"`, `source has ""`, `mirror has ""`)
}
