package sources

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/spec"
)

func TestASourceRefusesWhatItCannotServe(t *testing.T) {
	const topic = "kafka: {brokers: 'localhost:9092', topic: changes}"
	follow, fromStart := source.Limits{Follow: true}, source.Limits{FromStart: true}
	for _, c := range []struct {
		source  string
		request source.Request
		want    string
	}{
		{"format: csv", source.Request{}, "nothing to read"},
		{"format: csv", source.Request{Files: []string{"missing.csv"}}, "cannot read missing.csv"},
		{"format: csv", source.Request{Files: []string{"missing.csv"}, Limits: follow}, ""},
		{"files: in", source.Request{Limits: fromStart}, "--from-start is for"},
		{"table: app", source.Request{Limits: fromStart}, "--from-start is for"},
		{"table: app", source.Request{Limits: follow}, "which rows of app are new"},
		{"table: app, cursor: at", source.Request{Limits: fromStart}, ""},
		{topic, source.Request{Limits: fromStart}, ""},
		{topic, source.Request{BatchID: "monday"}, "--batch-id does not apply"},
		{topic, source.Request{BatchID: "monday", Files: []string{"-"}}, ""},
	} {
		parsed, err := spec.Parse("flow.yaml", []byte("target: t\nkeys: [id]\nsequence_by: at\nsource: {"+c.source+"}"))
		if err != nil {
			t.Fatal(err)
		}
		c.request.Spec = parsed
		err = Check(t.Context(), c.request)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.source, err, c.want)
		}
	}
}
