package avro

import (
	"strings"
	"testing"
)

func TestAMessageBecomesJSONOrSaysWhyNot(t *testing.T) {
	schema, err := Parse(`{"type":"record","name":"r","fields":[
		{"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"note","type":["null","string"]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for message, want := range map[string]string{
		"\x02\x02\x02a":    `{"day":"1970-01-02","note":"a"}`,
		"\x02\x00":         `{"day":"1970-01-02","note":null}`,
		"\x02\x02\x02\xff": "is not UTF-8",
		"\x02\x04":         "has no choice 2",
		"\x02\x00\x00":     "bytes follow the end of a record",
	} {
		text, problem := schema.AppendMessage(nil, []byte(message))
		if problem == nil && string(text) != want || problem != nil && !strings.HasSuffix(problem.Message, want) {
			t.Errorf("%q gives %s, %v; want %s", message, text, problem, want)
		}
	}
}
