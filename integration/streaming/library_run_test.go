package streaming

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c"
	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestAProgramFollowsAndRepairsAFlow(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		spec := people.Feed + "source: {files: feed}\n" + people.Aggregate + people.Sinks
		p := people.New(t, on, spec)
		flow, err := scd2c.OpenSpec(p.SpecPath, []byte(spec), p.Address, nil)
		rig.Must(t, err)
		p.Batch()
		p.Batch()
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		batches, ended := make(chan int64, 2), make(chan error, 1)
		go func() {
			defer close(batches)
			ended <- flow.Run(ctx, scd2c.RunOptions{
				Follow: true, BatchInterval: 20 * time.Millisecond,
				Report: func(_ string, s scd2c.Summary) { batches <- s.Batch },
			})
		}()
		<-batches
		rig.Must(t, flow.Undo(ctx, <-batches))
		p.Events = p.Events[:10]
		stop()
		rig.Must(t, <-ended)
		p.Check()

		p.Write("feed/wrong.csv", people.Header+",1,Cy,Oslo,1,U\n")
		if err := flow.Run(t.Context(), scd2c.RunOptions{}); err == nil {
			t.Fatal("a bad file was accepted")
		}
		status, err := flow.Status(t.Context())
		rig.Must(t, err)
		rig.Contains(t, strings.Join(status.Problems, "\n"), "the last run failed",
			"input waits")
		if status.Batches != 2 || status.LastApplied.IsZero() {
			t.Fatalf("got %+v", status)
		}
		p.Exec(t, "UPDATE by_city SET people = 99")
		differences, err := flow.Verify(t.Context())
		rig.Must(t, err)
		rig.Contains(t, strings.Join(differences, "\n"), "by_city")
	}, rig.DuckDB, rig.Postgres)
}
