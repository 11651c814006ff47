package format_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

type avroRow = map[string]any

// avroFile writes a block for each row. A row that is bytes is taken as encoded.
func avroFile(t testing.TB, fields string, codec ocf.CodecName, rows ...any) string {
	var file strings.Builder
	encoder, err := ocf.NewEncoder(
		`{"type":"record","name":"row","fields":[`+fields+`]}`,
		&file,
		ocf.WithCodec(codec),
		ocf.WithBlockLength(1),
		ocf.WithEncoderSchemaCache(&avro.SchemaCache{}),
		ocf.WithSchemaMarshaler(ocf.FullSchemaMarshaler),
	)
	for _, row := range rows {
		if encoded, is := row.([]byte); is && err == nil {
			_, err = encoder.Write(encoded)
		} else if err == nil {
			err = encoder.Encode(row)
		}
	}
	if err != nil || encoder.Close() != nil {
		t.Fatal(err)
	}
	return file.String()
}

const idAndText = `{"name":"id","type":"int"},{"name":"v","type":["null","string"]}`

func TestAvroTypes(t *testing.T) {
	for _, c := range []struct {
		schema         string
		given          any
		typeName, want string
	}{
		{`"boolean"`, true, "boolean", "true"},
		{`"long"`, int64(math.MinInt64), "bigint", "-9223372036854775808"},
		{`"float"`, float32(3.14), "double", "3.14"},
		{`"double"`, math.NaN(), "double", "NULL bad …"},
		{`"string"`, "a\"\n\\é", "text", "a\"\n\\é"},
		{`"string"`, "\xff", "", "NULL bad line 1 …not UTF-8…"},
		{`"bytes"`, []byte{0, 255}, "blob", "AP8="},
		{`["null","int"]`, nil, "int", "NULL"},
		{`["int","string"]`, 7, "bigint", "7"},
		{`{"type":"enum","name":"e","symbols":["A","B"]}`, "B", "text", "B"},
		{`{"type":"array","items":{"type":"map","values":"int"}}`, []map[string]int{{"a": 1}, {}}, "json",
			`[{"a":1},{}]`},
		{`["null",{"type":"record","name":"n","fields":[{"name":"next","type":["null","n"]}]}]`,
			avroRow{"n": avroRow{"next": avroRow{"n": avroRow{"next": nil}}}}, "json", `{"next":{"next":null}}`},
		{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, big.NewRat(-5, 2), "decimal(9,2)",
			"-2.50"},
		{`{"type":"fixed","name":"d","size":8,"logicalType":"decimal","precision":18,"scale":3}`, big.NewRat(1, 8),
			"decimal(18,3)", "0.125"},
		{`{"type":"int","logicalType":"date"}`, 20151, "date", "2025-03-04"},
		{`{"type":"int","logicalType":"time-millis"}`, 61001, "time", "00:01:01.001000"},
		{`{"type":"long","logicalType":"timestamp-micros"}`, int64(-1), "timestamptz", "1969-12-31T23:59:59.999999Z"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, int64(math.MaxInt64), "timestamptz",
			"NULL bad …source.out_of_range…"},
		{`{"type":"long","logicalType":"local-timestamp-nanos"}`, int64(1), "timestamp",
			"NULL bad …source.sub_microseconds…"},
		{`{"type":"fixed","name":"u","size":16,"logicalType":"uuid"}`, [16]byte{15: 1}, "uuid",
			"00000000-0000-0000-0000-000000000001"},
		{`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`, int64(5), "timestamp",
			"1970-01-01T00:00:00.000005"},
		{`{"type":"string","connect.name":"io.debezium.data.Json"}`, `{"a": 1}`, "json", `{"a":1}`},
		{`{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale",` +
			`"type":"int"},{"name":"value","type":"bytes"}]}`,
			avroRow{"scale": 2, "value": []byte{7, 0xcf}}, "decimal(38,18)", "19.990000000000000000"},
	} {
		src := source("-", avroFile(t, `{"name":"v","type":`+c.schema+`}`, ocf.Null, avroRow{"v": c.given}))
		if c.typeName == "" {
			c.typeName = "text"
		}
		expect(t, inferred(format.Config{}, src), "v "+c.typeName)
		expect(t, transcript(src, config(t, "v "+c.typeName, flow.Reading{})), c.want)
	}
}

func TestAvroFiles(t *testing.T) {
	cfg := config(t, "id int; v text", flow.Reading{})
	for _, codec := range []ocf.CodecName{ocf.Null, ocf.Deflate, ocf.Snappy, ocf.ZStandard} {
		content := avroFile(t, idAndText, codec, avroRow{"id": 1, "v": "a"}, avroRow{"id": 2, "v": nil})
		expect(t, transcript(source("-", content), cfg), "1|a\n2|NULL")
		// Only a cut between blocks goes unnoticed, since the format has no footer.
		for end := len("Obj\x01"); end < len(content); end++ {
			if !strings.HasSuffix(content[:end], content[len(content)-16:]) {
				expect(t, transcript(source("-", content[:end]), cfg), "…cut short or damaged…")
			}
		}
	}
	one := avroFile(t, idAndText, ocf.Null, avroRow{"id": 1, "v": "a"})
	for content, want := range map[string]string{
		avroFile(t, idAndText, ocf.Null, []byte{2, 4}):      "error: -:1: …has no choice 2…",
		avroFile(t, idAndText, ocf.Null, []byte{2, 0, 0}):   "1|NULL\nerror: …bytes follow the end…",
		avroFile(t, `{"name":"id","type":"int"}`, ocf.Null): `error: -: missing column "v"…`,
		avroFile(t, `{"name":"id","type":"int"},{"name":"v","type":{"type":"array","items":"null"}}`, ocf.Null,
			[]byte{2, 0xfe, 0xff, 0xff, 0xff, 0x7f, 0}): "error: -:1: …over 1000 times as long…",
		one + "\x02\xfe\xff\xff\xff\x7f":                        "1|a\nerror: -:2: a block is larger than the limit…",
		strings.Replace(one, "codec\x08null", "codec\x04xz", 1): `error: -: the Avro codec "xz" is not read…`,
	} {
		expect(t, transcript(source("-", content), cfg), want)
	}
	expect(t, transcript(source("a.avro", ""), cfg), "error: a.avro: the input is empty…")
	expect(t, transcript(source("a.avro", "id,v\n1,a"), cfg), "error: a.avro: the input is not an Avro container file…")
}

func TestDebeziumInAnAvroFile(t *testing.T) {
	const fields = `{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id",` +
		`"type":"int"},
		{"name":"made","type":{"type":"int","connect.name":"io.debezium.time.Date"}}]}]},{"name":"after",` +
		`"type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"},` +
		`{"name":"lsn","type":"long"},{"name":"ts_ms","type":"long"}]}},
		{"name":"op","type":"string"}`
	image, at := avroRow{
		"Value": avroRow{"id": 7, "made": 20151},
	}, avroRow{
		"connector": "postgresql",
		"lsn":       int64(5),
		"ts_ms":     int64(1741064767000),
	}
	src := source(
		"-",
		avroFile(
			t,
			fields,
			ocf.Deflate,
			avroRow{"before": nil, "after": image, "source": at, "op": "c"},
			avroRow{"before": image, "after": nil, "source": at, "op": "d"},
		),
	)
	if kind, err := format.Detect(src, flow.Reading{}); kind != flow.Debezium || err != nil {
		t.Errorf("detected %s, %v", kind, err)
	}
	reading := flow.Reading{Format: flow.Debezium}
	expect(t, inferred(format.Config{Reading: reading}, src), "id int; made date")
	expect(
		t,
		transcript(src, config(t, "id int; made date", reading)),
		"upsert 7|2025-03-04 @5,5,0"+when+"\ndelete 7|2025-03-04 @5,5,0"+when,
	)
	expect(t, transcript(src, config(t, "id int; made date", flow.Reading{})), "error: …set source.format: debezium")
}

func TestDamagedBinaryFilesNeverPanic(t *testing.T) {
	for _, content := range []string{
		avroFile(t, idAndText, ocf.Null, avroRow{"id": 1, "v": "a"}), avroFile(t, idAndText, ocf.Snappy,
			avroRow{"id": 1, "v": "a"}),
		workbook(t, "", textRow("id", "v")+`<row><c s="1"><v>1</v></c><c t="s"><v>1</v></c></row>`),
	} {
		for i := 0; i < len(content); i += 1 + len(content)/500 {
			for _, damage := range []string{"\x00", "\x7f", "\xfe\xff\xff\xff\x7f"} {
				checkRows(
					t,
					source("-", content[:i]+damage+content[min(i+len(damage), len(content)):]),
					config(t, "id int; v text", flow.Reading{}),
				)
			}
		}
	}
}

// handMadeAvro takes a schema as it is, where the library's writer would refuse or rewrite it.
func handMadeAvro(fields string, row []byte) string {
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	const sync = "0123456789abcdef"
	schema := `{"type":"record","name":"a-row","fields":[` + fields + `]}`
	return "Obj\x01\x02" + sized("avro.schema") + sized(schema) + "\x00" + sync + "\x02" + sized(string(row)) + sync
}

func TestAvroThatOtherReadersTake(t *testing.T) {
	const fields = `{"name":"unit-price","type":["string","null"],"default":null},{"name":"größe \"x\"",` +
		`"type":"int"},` +
		`{"name":"big","type":{"type":"bytes","logicalType":"big-decimal"}}`
	src := source("-", handMadeAvro(fields, []byte{0, 2, 'a', 14, 8, 4, 0x07, 0xcf, 4}))
	cfg := config(
		t,
		"unit-price text; size int; big decimal(9,2)",
		flow.Reading{Mappings: flow.Mappings{"size": mapping(`größe "x"`)}},
	)
	expect(t, transcript(src, cfg), "a|7|19.99")
}
