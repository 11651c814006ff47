package load

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/spec"
)

func check(t *testing.T, input string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", input, err, want)
	}
}

func sampleOf(text string) sample { return sample{text: text, length: int64(len(text))} }

func TestTextThatWouldNotSortAsMeant(t *testing.T) {
	for pair, want := range map[string]string{
		"0998|1002":             "",
		"2025-03-04|2025-11-01": "",
		"00dec0|00feb1":         "",
		"998|1002":              "differ in length",
		"04 Mar 25|11 Feb 25":   "is a time",
		"03/04/25|11/02/25":     "is a time",
		"open|shut":             "is a word",
	} {
		a, b, _ := strings.Cut(pair, "|")
		err := misorder(sampleOf(a), sampleOf(b))
		check(t, pair, err, want)
		if err != nil && strings.Contains(diag.From(err).WithoutValues().Error(), a) {
			t.Errorf("%v does not know its values", err)
		}
	}
}

func TestNamesThatAreCountedWithoutPadding(t *testing.T) {
	for pair, want := range map[string]string{
		"c_09.csv|c_10.csv": "", "a_9.csv|b_10.csv": "", "c_9.csv|c_10.csv": "c_10.csv would come before c_9.csv",
	} {
		a, b, _ := strings.Cut(pair, "|")
		check(t, pair, checkNameOrder("file", []sample{sampleOf(a)}, []sample{sampleOf(b)}), want)
	}
}

func TestATableIsHeldToTheRulesOfAHeader(t *testing.T) {
	parsed, err := spec.Parse("flow.yaml", []byte(`
target: people
keys: [id]
sequence_by: at
source: {table: app}
columns: {id: bigint, at: bigint, city: {type: text, from: town}}`))
	if err != nil {
		t.Fatal(err)
	}
	f, err := parsed.Resolve(spec.Known{})
	if err != nil {
		t.Fatal(err)
	}
	for names, want := range map[string]string{
		"ID at town":      "",
		"id town":         `app lacks the column "at"`,
		"id at town age":  `unknown column "age"`,
		"id at town city": `"city"`,
	} {
		check(t, names, checkColumns("app", f, strings.Fields(names)), want)
	}
}
