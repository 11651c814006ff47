package spec

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const schemaFile, referenceFile = "flow.schema.json", "../../docs/spec.md"

// sections gives the parser's keys by their path in a spec, where * is a name that the user chose.
var sections = map[string][]string{
	"": flowKeys, "columns *": columnKeys, "output": outputKeys, "source": sourceKeys, "source kafka": sourceKafkaKeys,
	"aggregates *": aggregateKeys, "sinks *": sinkKeys, "sinks * kafka": sinkKafkaKeys, "join *": inputKeys,
}

func compileSchema(t *testing.T) *jsonschema.Schema {
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func readReference(t *testing.T) string {
	page, err := os.ReadFile(referenceFile)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestSchemaAndReferenceHaveTheParsersKeys(t *testing.T) {
	root, page := compileSchema(t), readReference(t)
	for path, keys := range sections {
		schema := root
		for step := range strings.FieldsSeq(path) {
			if step == "*" {
				schema = schema.AdditionalProperties.(*jsonschema.Schema)
			} else {
				schema = schema.Properties[step]
			}
		}
		equal(t, slices.Sorted(maps.Keys(schema.Properties)), slices.Sorted(slices.Values(keys)))
		for key, property := range schema.Properties {
			if property.Description == "" || !regexp.MustCompile("(?m)^\\|[^|]*`"+key+"`").MatchString(page) {
				t.Errorf("%s %s lacks a description in the schema or a row in the reference", path, key)
			}
		}
	}
}

func TestSchemaHasTheParsersChoices(t *testing.T) {
	root := compileSchema(t)
	for prefix, schema := range map[string]*jsonschema.Schema{"": root,
		"source:\n  snapshots: true\n  ": root.Properties["source"]} {
		for key, property := range schema.Properties {
			if len(property.AnyOf) == 0 || property.AnyOf[0].Enum == nil {
				continue
			}
			var choices []string
			for _, choice := range property.AnyOf[0].Enum.Values {
				choices = append(choices, fmt.Sprint(choice))
			}
			_, err := Parse("flow.yaml", []byte("target: t\nkeys: id\n"+prefix+key+": zzzzzzzz"))
			want := "the choices are " + strings.Join(choices, ", ") + "\n"
			if err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), `"`, "")+"\n", want) {
				t.Errorf("%s: got %v, want %s", key, err, want)
			}
		}
	}
}

func TestSchemaAndParserAgreeOnSamples(t *testing.T) {
	schema := compileSchema(t)
	samples := map[string]bool{
		full:    true,
		minimal: true,
		minimal + "ignore_null_updates: true\nscd: 1":               true,
		minimal + "source: {table: s, cursor: seq, overlap: 1h30m}": true,
		"keys: id":                        false,
		minimal + "trak: v":               false,
		minimal + "scd: 3":                false,
		minimal + "source: {format: xml}": false,
		minimal + "sinks: {a: {dir: d, partitions: 257}}": false,
		minimal + "aggregates: {a: {group_by: v}}":        false,
	}
	const vars = minimal + "vars: {one: 1, yes: true, kind: csv, wait: 5m, mark: ';', name: DB}\n"
	for _, text := range []string{
		"scd: ${one}", "keep_undo: ${wait}", "sinks: {a: {dir: d, partitions: '${one}'}}",
		"source: {format: '${kind}', header: '${yes}', delimiter: '${mark}'}",
		"source: {table: s, db_env: 'A_${name}'}",
	} {
		samples[vars+text] = true
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readReference(t), -1) {
		samples[block[1]] = true
	}
	for text, valid := range samples {
		converted, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(converted))
		if err != nil {
			t.Fatal(err)
		}
		_, parseErr := Parse("flow.yaml", []byte(text))
		if schemaErr := schema.Validate(document); (schemaErr == nil) != valid || (parseErr == nil) != valid {
			t.Errorf("%s\nschema: %v\nparser: %v", text, schemaErr, parseErr)
		}
	}
}
