package value

import (
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

var spellings = []struct{ typ, text, want string }{
	{"boolean", "TRUE", "true"},
	{"boolean", "0", "false"},
	{"int", "-2147483648", "-2147483648"},
	{"int", "+007", "7"},
	{"int", "-0", "0"},
	{"int", "1.000", "1"},
	{"int", "1.5e3", "1500"},
	{"bigint", "9223372036854775807", "9223372036854775807"},
	{"decimal(5,2)", "-.5", "-0.50"},
	{"decimal(5,2)", "-0.000", "0.00"},
	{"decimal(5,2)", "999.9900", "999.99"},
	{"decimal(3,3)", "1e-3", "0.001"},
	{"decimal(3,3)", "0", "0.000"},
	{"decimal(38,0)", strings.Repeat("9", 38), strings.Repeat("9", 38)},
	{"double", "1.0", "1"},
	{"double", "-0.0", "0"},
	{"double", "0.10000000000000001", "0.1"},
	{"double", "0.1000000000000000055511", "0.1"},
	{"double", "1E21", "1e+21"},
	{"double", "1e-07", "1e-7"},
	{"double", "4.9e-324", "5e-324"},
	{"double", "9007199254740992", "9007199254740992"},
	{"varchar(2)", "é ", "é "},
	{"date", "2024-02-29 00:00:00", "2024-02-29"},
	{"time", "05:06", "05:06:00"},
	{"time", "05:06:07.00012", "05:06:07.000120"},
	{"timestamp", "2025-03-04", "2025-03-04T00:00:00"},
	{"timestamp", "2025-03-04 05:06:07.000000000", "2025-03-04T05:06:07"},
	{"timestamp", "2025-03-04T00:30:00+0100", "2025-03-03T23:30:00"},
	{"timestamptz", "2025-03-04 05:06:07.5+00", "2025-03-04T05:06:07.500000Z"},
	{"timestamptz", "0001-01-01 00:00:00-05:30", "0001-01-01T05:30:00Z"},
	{"uuid", "0123456789ABCDEF0123456789abcdef", "01234567-89ab-cdef-0123-456789abcdef"},
	{
		"json",
		` {"b": [1.0, 1e2, -0, 12345678901234567890123], "a": {"y":"\u00e9\/<\n", "x":null}} `,
		`{"a":{"x":null,"y":"é/<\n"},"b":[1,100,0,12345678901234567890123]}`,
	},
	{"json", `{"a b":1,"a":10e399}`, `{"a":1e+400,"a b":1}`},
	{"blob", "\x00\xff", "\x00\xff"},
}

func mustType(t testing.TB, name string) Type {
	typ, err := ParseType(name)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func TestParseGivesTheCanonicalText(t *testing.T) {
	for _, c := range spellings {
		typ := mustType(t, c.typ)
		if got, err := Parse(c.text, typ); err != nil || got != Of(c.want) {
			t.Errorf("%s %q = %q, %v; want %q", c.typ, c.text, got.Text, err, c.want)
		}
		if typ.Kind == JSON {
			continue
		}
		if n := testing.AllocsPerRun(5, func() { _, _ = Parse(c.want, typ) }); n > 0 {
			t.Errorf("%s %q allocates", c.typ, c.want)
		}
	}
}

func TestParseNeverRoundsCutsOrZeroes(t *testing.T) {
	for typ, texts := range map[string][]string{
		"boolean":      {"", "2", "yes"},
		"int":          {"", "-", ".", "1.5", "2147483648", "1e", "1e99999999999", " 1", "0x10", "1_000", "1e1_0"},
		"bigint":       {"9223372036854775808", "1e400"},
		"decimal(5,2)": {"1.005", "1000", "1e-3", "NaN"},
		"double":       {"NaN", "Inf", "1e309", "1e-400", "9007199254740993", "0x1p2", "3.14159265358979323846"},
		"varchar(2)":   {"abc", "\xff", "a\x00"},
		"date":         {"2025-02-29", "0000-00-00", "0000-01-01", "2025-03-04 00:00:01", "2025-3-4", "2025-03-04T"},
		"time":         {"24:00:00", "05:06:07.0000001", "05:06:07+01", "05:06:07.", "5:06"},
		"timestamptz":  {"9999-12-31T23:00:00-02:00", "2025-03-04 05:06:60", "2025-03-04 05:06:07 CET"},
		"uuid":         {"0123", strings.Repeat("g", 32)},
		"json": {"", "{", "[1,]", "1 2", `{"a":1,"\u0061":2}`, `"\ud800"`, "\"\xff\"", strings.Repeat("[",
			101) + strings.Repeat("]", 101)},
	} {
		for _, text := range texts {
			if got, err := Parse(text, mustType(t, typ)); err == nil {
				t.Errorf("%s %q = %q, want an error", typ, text, got.Text)
			}
		}
	}
}

func TestEverySpellingOfADoubleReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		f := math.Float64frombits(random.Uint64())
		if random.IntN(2) == 0 {
			f = random.Float64() * math.Pow10(random.IntN(40)-15)
		}
		want, err := json.Marshal(f)
		if err != nil {
			continue
		}
		for _, text := range []string{strconv.FormatFloat(f, 'g', 17, 64), strconv.FormatFloat(f, 'f', -1, 64),
			strconv.FormatFloat(f, 'E', 25, 64)} {
			if got, err := Parse(text, Double.Type()); err != nil || got.Text != string(want) {
				t.Fatalf("%s = %q, %v; want %s", text, got.Text, err, want)
			}
		}
	}
}

func TestAppendObject(t *testing.T) {
	columns := []Column{
		{`a"`, DecimalType(4, 2)},
		{"b", Text.Type()},
		{"c", Blob.Type()},
		{"d", JSON.Type()},
		{"e", Date.Type()},
	}
	got := AppendObject(nil, columns, []Value{Of("1.50"), Of("<é>\n"), Of("\x01\x02"), Of(`{"k":1}`), {}})
	if want := `{"a\"":1.50,"b":"<é>\n","c":"AQI=","d":{"k":1},"e":null}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	var types []Type
	for i, c := range spellings {
		types = append(types, mustType(f, c.typ))
		f.Add(c.text, uint(i))
	}
	f.Add("numeric(9, 2)", uint(0))
	f.Add("1.5d", uint(0))
	f.Fuzz(func(t *testing.T, text string, which uint) {
		if named, err := ParseType(text); err == nil && mustType(t, named.String()) != named {
			t.Fatalf("the type %q prints as %s", text, named)
		}
		if length, _ := ParseDuration(text); length < 0 {
			t.Fatalf("%q lasts %s", text, length)
		}
		typ := types[which%uint(len(types))]
		v, err := Parse(text, typ)
		if err != nil {
			return
		}
		if again, err := Parse(v.Text, typ); err != nil || again != v {
			t.Fatalf("%s %q = %q, which reads as %q, %v", typ, text, v.Text, again.Text, err)
		}
		if !json.Valid(AppendJSON(nil, v, typ)) {
			t.Fatalf("%s %q prints as invalid JSON", typ, text)
		}
		if typ.IsNumber() && typ.Kind != Double && strings.Trim(v.Text, "0.") != "" {
			before, _ := new(big.Rat).SetString(text)
			if after, _ := new(big.Rat).SetString(v.Text); before.Cmp(after) != 0 {
				t.Fatalf("%s %q changed to %q", typ, text, v.Text)
			}
		}
	})
}

func BenchmarkParseTimes(b *testing.B) {
	for _, c := range []struct {
		name, text string
		kind       Kind
	}{
		{"date", "2025-03-04", Date},
		{"timestamp", "2025-03-04T05:06:07", Timestamp},
		{"database", "2025-03-04 05:06:07.000120", Timestamp},
		{"offset", "2025-03-04T05:06:07+01:00", TimestampTZ},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse(c.text, c.kind.Type()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
