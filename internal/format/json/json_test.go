package json

import (
	"testing"

	"github.com/scd2c/scd2c/internal/format/record"
)

func TestPaths(t *testing.T) {
	var paths Paths
	members, err := paths.parser.Members(`{"a":{"B":[1.50,"x\n"],"c":null},"a.d":true,"e":1,"E":2}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"a.b.0": "1.50", "a.b.1": "x\n", "a.d": "true", "E": "2", "a.c.x": "none", "a.b.2": "none",
		"e.x": `"e" holds "1", which is no object and so has no "x"`,
	} {
		found, has := paths.Find(members, path)
		if !has {
			found.Text = "none"
		}
		if found.Text != want {
			t.Errorf("%s is %q, want %q", path, found.Text, want)
		}
	}
}

func TestAConnectSchemaDecodesItsValues(t *testing.T) {
	const schema = `{"fields":[{"field":"day","name":"io.debezium.time.Date"},{"field":"prices","items":
		{"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}}]}`
	var parser Parser
	cells, _ := parser.Members(`{"day":20151,"prices":["B88=",null]}`, nil)
	new(ConnectSchemas).Apply(schema, "", cells, &record.Config{})
	if got, want := record.Nest(cells, true), `{"day":"2025-03-04","prices":[19.99,null]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
