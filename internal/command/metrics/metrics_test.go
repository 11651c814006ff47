package metrics

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/state/store"
)

func TestOnlyAppliedBatchesCount(t *testing.T) {
	server, err := Serve("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Add("idle")
	people := server.Add("people")
	people.Report(runner.Summary{Outcome: runner.Applied, Batch: 1, Counts: store.Counts{Events: 5}})
	people.Report(runner.Summary{Outcome: runner.Skipped, Batch: 1, Counts: store.Counts{Events: 5}})
	people.SinkLag("out", 2, true)
	people.Stopped(io.ErrUnexpectedEOF)

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page, _ := io.ReadAll(response.Body)
	for _, want := range []string{
		`batches_total{flow="idle"} 0`, `flow_up{flow="idle"} 1`,
		`batches_total{flow="people"} 1`, `events_total{flow="people"} 5`, `flow_up{flow="people"} 0`,
		`errors_total{flow="people",kind="fatal"} 1`, `sink_failing{flow="people",sink="out"} 1`,
	} {
		if !strings.Contains(string(page), "\nscd2c_"+want+"\n") {
			t.Errorf("the page lacks %s", want)
		}
	}
}
