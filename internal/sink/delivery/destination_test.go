package delivery

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/state/store"
)

func TestWhenASinkBeginsAgain(t *testing.T) {
	topic := func(name, of string, brokers ...string) flow.Sink {
		return flow.Sink{Name: name, Of: of, Kafka: &flow.Kafka{Topic: "t", Brokers: brokers}}
	}
	for _, c := range []struct {
		now      flow.Sink
		lastSent int64
		want     string
	}{
		{topic("out", "", "b", "c"), 3, ""},
		{topic("out", "", "c"), 0, ""},
		{topic("out", "", "c"), 3, "has moved from topic t at a to topic t at c"},
		{topic("out", "totals", "a"), 3, "follows another table"},
		{topic("other", "", "a"), 3, "no longer in the spec"},
	} {
		offset := store.SinkOffset{Sink: "out", Destination: "topic t at a\ntopic t at b", LastSent: c.lastSent}
		if got := Change([]flow.Sink{c.now}, offset); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
