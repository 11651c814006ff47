package format_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
)

// The marker is a secret's digits. What a reader makes of them, a time or a base64 decimal, is a secret too.
const marker = "1739284655"

var madeOfMarker = []string{marker[:7], marker[3:], "1,739", "2025-02-11", "1970-01-21", "284.655", "236914529"}

// spellingsOfMarker are texts that some type, or some syntax, refuses.
var spellingsOfMarker = []string{
	"#", "#x", "0#", "+#", "-#", "#.5", "#.1234567", "#e999", "##", "####", "1,739,284,655", "(#)", "1.739.284.655",
	"#00", "2025-02-11 #", "02/11/25", "2025-02-11T25:00:00", "2025-02-11T10:00:00.#", `"#`, `"a"#`, `\"#`, `"\u#"`,
	`{"#":1}`, `{"a":#x}`, `{"#":1,"#":2}`, `[#]`, `["#"`, "#\xff", "#\x00", "#,#", "#\n#", "&x#;", "<x#>", "€#",
}

// secretInputs gives an input of each kind with the text in each of its places, as a value and as a name.
func secretInputs(t *testing.T, text string) map[string]string {
	type row struct {
		ID string   `parquet:"id"`
		V  string   `parquet:"v"`
		N  []string `parquet:"n,list"`
	}
	var table bytes.Buffer
	if err := parquet.Write(&table, []row{{"1", text, []string{text}}, {text, "1", nil}}); err != nil {
		t.Fatal(err)
	}
	const (
		canal   = `{"isDdl":false,"es":1,"table":"t","type":"INSERT",`
		maxwell = `{"database":"d","ts":1,"table":"t",`
		connect = `{"schema":{"fields":[{"field":"v","optional":true,`
	)
	inputs := map[string]string{
		"values.csv": "id,v\n1,1.739\n2,@\n@,1\n3,1,@\n@\n4,1\nexported at 1 @\n",
		"header.csv": "id,v,@\n1,1,1\n", "twice.csv": "id,v,@,@\n", "none.csv": "@,@x\n1,1\n",
		"nameless.csv": "id,v,\n1,1,@\n", "odd.csv": "id,x@\n1,1\n2,2\n3,@\n", "null.csv": "id,x@\n1,1\n2,N/A\n",
		"units.csv": "id,x@\nkg,kg\n1,1\n2,2\n", "marks.csv": "id;x@\n1;1,739\n",
		"values.jsonl": `{"id":1,"v":"@"}` + "\n" + `{"id":2,"v":@}` + "\n" + `{"id":3,"v":{"a":@}}` + "\n@",
		"names.jsonl":  `{"id":1,"@":[{"a":1}]}`, "array.json": `[{"id":1,"v":@},@ @]`,
		"rows.json":     "{\n\"@\":{\"@\":1}}",
		"default.jsonl": connect + `"type":"string","default":"@"}]},"payload":{"id":1,"v":"@"}}`,
		"decimal.jsonl": connect + `"name":"org.apache.kafka.connect.data.Decimal"}]},"payload":{"id":1,"v":"@"}}`,
		"a.debezium": debezium("c", "null", `{"id":1,"v":"@"}`, fromMySQL) + debezium("@", "null", "null", fromMySQL) +
			`{"a":"@"}` + "\n" + `{"op":"c","source":{"table":"@"}}`,
		"a.canal-json": canal + `"mysqlType":{"v":"blob"},"data":[{"id":"1","v":"@"}]}` + "\n" +
			canal + `"_tidb":{"commitTs":"@"}}` + "\n" +
			`{"isDdl":true,"es":1,"type":"ALTER","sql":"ALTER TABLE t DROP PARTITION @"}`,
		"a.maxwell": maxwell + `"type":"@"}` + "\n" + maxwell + `"type":"insert","position":"@"}`,
	}
	for name, content := range inputs {
		inputs[name] = strings.ReplaceAll(content, "@", text)
	}
	inputs["a.parquet"] = table.String()
	inputs["a.avro"] = avroFile(t, idAndText, "null", avroRow{"id": 1, "v": text})
	inputs["schema.avro"] = strings.Replace(
		inputs["a.avro"],
		`"name":"v","type":"string"`,
		`"name":"v","type":"`+marker[:6]+`"`,
		1,
	)
	inputs["a.xlsx"] = workbook(t, "", textRow("id", "v")+textRow("1", text)+textRow("2", "1", text))
	for name, kind := range map[string]string{"error.xlsx": "e", "shared.xlsx": "s", "number.xlsx": "n"} {
		cells := fmt.Sprintf(`<row><c><v>1</v></c><c t="%s"><v>%s</v></c></row>`, kind, text)
		inputs[name] = workbook(t, "", textRow("id", "v")+cells)
	}
	return inputs
}

// messagesOf gives all that reading an input and inferring its types say.
func messagesOf(t *testing.T, src format.Source, cfg format.Config) string {
	var said []any
	cfg.Warn = func(warning *diag.Error) { said = append(said, warning) }
	cfg.WarnOnce = func(_ string, warning *diag.Error) { said = append(said, warning) }
	err := format.Read(t.Context(), src, cfg, func(row *format.Row) error {
		if row.Problem != nil {
			said = append(said, row.Problem, cfg.Reason(row.Problem))
		}
		return nil
	})
	cfg.Columns = nil
	_, inferring := infer.Columns(t.Context(), []format.Source{src}, cfg)
	return fmt.Sprintln(append(said, err, inferring)...)
}

func TestNoMessageQuotesTheInputOfAFlowWithSecrets(t *testing.T) {
	types := []string{"int", "bigint", "decimal(12,0)", "double", "varchar(3)", "date", "timestamp", "json", "blob"}
	shows := func(said string) bool {
		return strings.Contains(said, marker[:6]) ||
			slices.ContainsFunc(madeOfMarker, func(made string) bool { return strings.Contains(said, made) })
	}
	random, quoting := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for _, spelling := range spellingsOfMarker {
		inputs := secretInputs(t, strings.ReplaceAll(spelling, "#", marker))
		for _, name := range slices.Sorted(maps.Keys(inputs)) {
			for attempt := range 8 {
				content := inputs[name]
				if at := random.IntN(len(content)); attempt >= 6 { // damage it too
					content = content[:at] + marker + content[min(len(content), at+random.IntN(12)):]
				}
				reading := flow.Reading{TimeUnit: []string{"", "ms"}[random.IntN(2)]}
				if _, kind, _ := strings.Cut(name, "."); flow.Format(kind).HasEnvelope() {
					reading.Format, reading.OnlyTable = flow.Format(kind), []string{"", "t"}[random.IntN(2)]
				} else if name == "rows.json" {
					reading.Rows = "rows"
				}
				cfg := config(t, "id int; v "+types[random.IntN(len(types))], reading)
				cfg.Columns[1].Inferred, cfg.Columns[1].OnDelete = random.IntN(2) == 0, random.IntN(2) == 0
				cfg.IgnoreUnknown = name == "a.parquet"
				quoting[name] = quoting[name] || shows(messagesOf(t, source(name, content), cfg))

				cfg.Secrets = []string{[]string{"v", "another"}[random.IntN(2)]}
				said := messagesOf(t, source(name, content), cfg)
				if shows(said) && !strings.Contains(said, "the feed holds rows of both") { // tables are no values
					t.Fatalf("%s, %q as %s:\n%s", name, content, cfg.Columns[1].Type, said)
				}
			}
		}
	}
	for name, quotes := range quoting {
		if !quotes {
			t.Errorf("no message quotes %s even without secrets, so it tests nothing", name)
		}
	}
}

func TestAFlowWithSecretsStillNamesItsColumnsAndPlaces(t *testing.T) {
	cfg := config(t, "id int; pin int", flow.Reading{})
	cfg.Secrets = []string{"pin"}
	expect(t, transcript(source("a.csv", "id,pin\nx,1\n2,123456789012\n"), cfg),
		`NULL|1 bad line 2 [0]: column "id": (hidden) is not a valid int…`+"\n"+
			`2|NULL bad line 3 [1]: column "pin": the secret value cannot be read…`)
	expect(t, transcript(source("a.csv", "id,pun\n"), cfg),
		"error: a.csv:1: missing column \"pin\"\nhint: the input has (hidden); is that \"pin\" misspelled?")
}
