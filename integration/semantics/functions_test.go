package semantics

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// sample is a row of random arguments. A nil field is NULL.
type sample struct {
	ID int     `json:"id"`
	S  *string `json:"s"`
	T  *string `json:"t"`
	At *string `json:"at"`
	TZ *string `json:"tz"`
	On *string `json:"day"`
}

const secondsLayout = "2006-01-02T15:04:05"

func drawSample(r *rand.Rand, id int) sample {
	text := func() *string {
		if r.IntN(6) == 0 {
			return nil
		}
		pieces := []string{"-", "-", "--", " ", "a", "A", "é", "e\u0301", "😀", "%", `\`, "'", "\n"}
		var b strings.Builder
		for range r.IntN(8) {
			b.WriteString(pieces[r.IntN(len(pieces))])
		}
		return new(b.String())
	}
	year := []int{1, 99, 1582, 1969, 2024, 9999}[r.IntN(6)]
	at := time.Date(year, 1, 1+r.IntN(365), 0, 0, r.IntN(86400), 0, time.UTC).Format(secondsLayout)
	if r.IntN(4) == 0 {
		at = fmt.Sprintf("%04d-%s", year, []string{"01-01T00:00:00", "12-31T23:59:59", "03-31T23:59:59"}[r.IntN(3)])
	}
	row := sample{ID: id, S: text(), T: text()}
	if r.IntN(8) > 0 {
		row.At, row.TZ, row.On = new(at+".999999"), new(at+".999999Z"), new(at[:10])
	}
	return row
}

// references computes each expression in Go.
func references() map[string]func(sample) *string {
	ofS := func(f func(string) string) func(sample) *string {
		return func(row sample) *string {
			if row.S == nil {
				return nil
			}
			return new(f(*row.S))
		}
	}
	ofPresent := func(f func([]string) string, more ...string) func(sample) *string {
		return func(row sample) *string {
			texts := slices.Clone(more)
			for _, text := range []*string{row.S, row.T} {
				if text != nil {
					texts = append(texts, *text)
				}
			}
			if len(texts) == 0 {
				return nil
			}
			return new(f(texts))
		}
	}
	all := map[string]func(sample) *string{
		"sha256(s)": ofS(func(s string) string {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(s)))
		}),
		"replace(s, '--', 'é')": ofS(func(s string) string { return strings.ReplaceAll(s, "--", "é") }),
		"replace(s, 'a', '')":   ofS(func(s string) string { return strings.ReplaceAll(s, "a", "") }),
		`replace(s, '\', '$1')`: ofS(func(s string) string { return strings.ReplaceAll(s, `\`, "$1") }),
		"concat_ws(', ', 'x', s, t)": ofPresent(func(texts []string) string {
			return strings.Join(texts, ", ")
		}, "x"),
		"concat_ws('', t)":             func(row sample) *string { return cmp.Or(row.T, new("")) },
		"greatest(s, t)":               ofPresent(slices.Max),
		"least(s, t)":                  ofPresent(slices.Min),
		"greatest(s, 'a', t)":          ofPresent(slices.Max, "a"),
		"least(concat(s, ''), t, 'a')": ofPresent(slices.Min, "a"),
	}
	for _, n := range []int{0, 1, 3} {
		all[fmt.Sprintf("left(s, %d)", n)] = ofS(func(s string) string {
			return string([]rune(s)[:min(n, len([]rune(s)))])
		})
		all[fmt.Sprintf("right(s, %d)", n)] = ofS(func(s string) string {
			return string([]rune(s)[max(0, len([]rune(s))-n):])
		})
		for _, separator := range []string{"-", "--", "😀", "a"} {
			all[fmt.Sprintf("split_part(s, '%s', %d)", separator, n+1)] = ofS(func(s string) string {
				return append(strings.Split(s, separator), "", "", "")[n]
			})
		}
	}
	for _, unit := range []string{"year", "quarter", "month", "week", "day", "hour", "minute", "second"} {
		for column, layout := range map[string]string{
			"at": secondsLayout, "tz": secondsLayout + "Z", "day": time.DateOnly,
		} {
			all[fmt.Sprintf("date_trunc('%s', %s)", unit, column)] = func(row sample) *string {
				if row.At == nil {
					return nil
				}
				at, _ := time.Parse(secondsLayout, *row.At)
				return new(truncated(at, unit).Format(layout))
			}
		}
	}
	return all
}

func truncated(at time.Time, unit string) time.Time {
	year, month, day := at.Date()
	switch unit {
	case "year":
		month, day = 1, 1
	case "quarter":
		month, day = month-(month-1)%3, 1
	case "month":
		day = 1
	case "week":
		day -= (int(at.Weekday()) + 6) % 7
	case "hour", "minute", "second":
		step, _ := time.ParseDuration("1" + unit[:1])
		return at.Truncate(step)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

func TestFunctionsAgreeWithGoOnRandomValues(t *testing.T) {
	r, want := rand.New(rand.NewPCG(1, 2)), references()
	spec := "target: dim\nkeys: id\nsequence_by: id\nscd: 1\nexcept: [s, t, at, tz, day]\n" +
		"columns: {id: int, s: text, t: text, at: timestamp, tz: timestamptz, day: date}\nderive:\n"
	expressions := slices.Sorted(maps.Keys(want))
	for i, expression := range expressions {
		spec += fmt.Sprintf("  c%d: %q\n", i, expression)
	}
	var rows []sample
	var file strings.Builder
	for id := range 300 {
		rows = append(rows, drawSample(r, id))
		rig.Must(t, json.NewEncoder(&file).Encode(rows[id]))
	}
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.Write("rows.jsonl", file.String()))
		lines := p.Show()
		rig.Equal(p.t, "the number of rows", fmt.Sprint(len(lines)), fmt.Sprint(len(rows)))
		failed := map[string]bool{}
		for id, line := range lines {
			var shown map[string]json.RawMessage
			rig.Must(p.t, json.Unmarshal([]byte(line), &shown))
			for i, expression := range expressions {
				var got *string
				rig.Must(p.t, json.Unmarshal(shown[fmt.Sprint("c", i)], &got))
				if right := want[expression](rows[id]); !failed[expression] && asJSON(got) != asJSON(right) {
					failed[expression] = true
					p.t.Errorf("%s is %s, want %s, in %s", expression, asJSON(got), asJSON(right), asJSON(rows[id]))
				}
			}
		}
	})
}

func asJSON[T any](v T) string {
	text, _ := json.Marshal(v) // only strings and numbers come here
	return string(text)
}

// For each type, texts and what a cast makes of them. A text without a result is a bad row.
var castsOfText = [][2]string{
	{"SIGNED", `12→12|+7→7|-007→-7|5.00→5|5.→5|9223372036854775807→9223372036854775807|` +
		`-9223372036854775808→-9223372036854775808|` +
		`9223372036854775808|1.5|1e3|12x| 12|12 |` + "12\n" + `||0x10|1_000|-|１２|1,000`},
	{"DECIMAL(5,2)", `1.5→1.50|-.5→-0.50|999.990→999.99|0012→12.00|-0→0.00|1000|1.234|.|1e1|NaN||1,5`},
	{"DOUBLE", `1.5→1.5|-1e3→-1000|.1→0.1|5.→5|-0→0|1E+199→1e+199|0.30000000000000004→0.30000000000000004|` +
		`9e308|1e-324|1e999|NaN|Infinity|1e||1.5d|` + strings.Repeat("9", 400)},
	{"DATE",
		`2024-02-29→"2024-02-29"|0001-01-01→"0001-01-01"|9999-12-31→"9999-12-31"|2024-02-29 00:00:00→"2024-02-29"|` +
			`2023-02-29|2024-04-31|2024-01-00|0000-01-01|2024-1-2|20240102|02/03/2024|2024-02-29 10:00:00|today|`},
	{"DATETIME", `2024-02-29→"2024-02-29T00:00:00"|2024-02-29T23:59:59.999999→"2024-02-29T23:59:59.999999"|` +
		`2024-02-29 10:00:00Z→"2024-02-29T10:00:00"|` +
		`2024-03-01 00:30:00+01:00→"2024-02-29T23:30:00"|2024-02-29 10:00:00-14:00→"2024-03-01T00:00:00"|` +
		`2024-02-29 10:00:00-00:30→"2024-02-29T10:30:00"|` +
		`2024-02-29 10:00:00+14:30|2024-02-29 10:00:00+19:00|2024-02-29 24:00:00|2024-02-29 10:00:60|` +
		`2024-02-29 10:00:00.1234567|9999-12-31 23:00:00-05:00|infinity|`},
}

func TestACastOfTextIsExactOrABadRow(t *testing.T) {
	spec := "target: dim\nkeys: id\nsequence_by: id\nscd: 1\non_bad_row: quarantine\n" +
		"columns: {id: int, kind: int, s: text}\nexcept: [kind, s]\nderive:\n"
	var file strings.Builder
	var want, places []string
	for kind, c := range castsOfText {
		spec += fmt.Sprintf("  c%d: IF(kind = %[1]d, CAST(s AS %s), NULL)\n", kind, c[0])
		for item := range strings.SplitSeq(c[1], "|") {
			id := len(want) + len(places) + 1
			text, result, fits := strings.Cut(item, "→")
			fmt.Fprintf(&file, `{"id":%d,"kind":%d,"s":%s}`+"\n", id, kind, asJSON(text))
			if row := fmt.Sprintf(`{"id":%d,"c0":null,"c1":null,"c2":null,"c3":null,"c4":null}`, id); fits {
				want = append(want, strings.Replace(row, fmt.Sprintf(`"c%d":null`, kind),
					fmt.Sprintf(`"c%d":%s`, kind, result), 1))
			} else {
				places = append(places, fmt.Sprintf(`rows.jsonl:%d","reason":"derive \"c%d\": `, id, kind))
			}
		}
	}
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.Write("rows.jsonl", file.String()))
		rig.EqualLines(p.t, "the target", p.Show(), want)
		rig.Contains(p.t, strings.Join(p.Show("--quarantine"), "\n"), places...)
	})
}
