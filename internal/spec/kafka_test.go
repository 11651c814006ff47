package spec_test

import (
	"testing"

	"github.com/scd2c/scd2c/internal/spec"
)

func TestALoginGoesInClearOnlyIfThatIsWritten(t *testing.T) {
	for keys, want := range map[string]struct{ tls, plainRegistry bool }{
		"":                        {false, false},
		"sasl: plain":             {true, false},
		"sasl: plain, tls: false": {false, true},
	} {
		text := "target: t\nkeys: id\nsource:\n  format: debezium\n" +
			"  kafka: {brokers: b, topic: t, registry: 'http://r', " + keys + "}"
		s, err := spec.Parse("flow.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Settings.Source.Kafka; got.TLS != want.tls || got.Registry.Plain != want.plainRegistry {
			t.Errorf("%q gives %+v", keys, got)
		}
	}
}
