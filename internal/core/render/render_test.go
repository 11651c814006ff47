package render

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
)

var columns = []value.Column{{Name: "n", Type: value.BigInt.Type()}, {Name: "text", Type: value.Text.Type()}}

// null stands for NULL among the cells given to printed.
const null = "<null>"

func printed(t *testing.T, open func(io.Writer) Rows, rows ...[]string) string {
	t.Helper()
	var out strings.Builder
	printer := open(&out)
	row := make([]value.Value, 0, 8) // callers reuse their row
	for _, cells := range rows {
		row = row[:0]
		for _, text := range cells {
			row = append(row, value.Value{})
			if text != null {
				row[len(row)-1] = value.Value{Text: text, Valid: true}
			}
		}
		if err := printer.Add(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := printer.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func as(format string) func(io.Writer) Rows {
	return func(w io.Writer) Rows { return New(format, w, columns) }
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		null: "", "": `""`, "plain": "plain", "a-b": "a-b", " a": `" a"`, `say "hi"`: `"say ""hi"""`, "a;=1": `"a;=1"`,
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "\t=1": "\"'\t=1\"",
		"\r=1": "\"'\r=1\"",
	} {
		equal(t, printed(t, as("csv"), []string{"-1", text}), "n,text\n-1,"+want+"\n")
	}
	equal(t, printed(t, func(w io.Writer) Rows { return New("csv", w, []value.Column{{Name: "=A1"}}) }), "'=A1\n")
}

func TestTableAlignsAndTellsValuesApart(t *testing.T) {
	got := printed(
		t,
		func(w io.Writer) Rows { return New("table", w, []value.Column{columns[1], columns[0]}) },
		[]string{
			"東京",
			"1",
		},
		[]string{null, null},
		[]string{"NULL", "-20"},
		[]string{"", "3"},
		[]string{"a ", "4"},
		[]string{"\x1b[m", "5"},
	)
	equal(t, got, `text       n
------  ----
東京       1
NULL    NULL
"NULL"   -20
""         3
"a "       4
\x1b[m     5
`)
}

func TestTableCutsNothingPastTheMeasuredRows(t *testing.T) {
	rows := make([][]string, measuredRows+5)
	for i := range rows {
		rows[i] = []string{"1", "a"}
	}
	long := strings.Repeat("x", 2*widestColumn)
	got := printed(t, as("table"), append(rows, []string{"1000", long})...)
	if !strings.HasSuffix(got, "\n1  a\n1000  "+long+"\n") || strings.Count(got, "\n") != len(rows)+3 {
		t.Errorf("got %d lines that end in %q", strings.Count(got, "\n"), got[len(got)-200:])
	}
}

type fullDisk struct{}

var errFull = errors.New("full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteErrorsAreReported(t *testing.T) {
	for _, format := range Formats {
		rows := New(format, fullDisk{}, columns)
		if err := errors.Join(rows.Add(make([]value.Value, 2)), rows.Close()); !errors.Is(err, errFull) {
			t.Errorf("%s: got %v", format, err)
		}
	}
}

func TestTimeline(t *testing.T) {
	timeline := Timeline{
		Columns: append(
			columns[:2:2],
			value.Column{Name: "from", Type: columns[0].Type},
			value.Column{Name: "to", Type: columns[0].Type},
		),
		Key:     []string{"n"},
		Start:   "from",
		End:     "to",
		OpenEnd: "99",
	}
	equal(
		t,
		printed(
			t,
			timeline.To,
			[]string{"7", "Ann", "1", "2"},
			[]string{"7", "Bo", "2", "3"},
			[]string{"7", "Bo", "5", "99"},
		),
		`n = 7

● 1
│   text: Ann
● 2
│   text: Ann → Bo
○ 3  deleted
┆
● 5
│   text: Bo
▼ current
`,
	)
	equal(t, printed(t, timeline.To, []string{"7", null, "1", "2"}), "n = 7\n\n● 1\n│   text: NULL\n○ 2  deleted\n")
	equal(t, printed(t, timeline.To), "the key has no version\n")
}

func TestPrintable(t *testing.T) {
	equal(t, Printable("é\x1b]0;x\a\u009b\u202e\xff\n\t", "\n"), `é\x1b]0;x\a\u009b\u202e\ufffd`+"\n"+`\t`)
}

func TestTail(t *testing.T) {
	equal(t, Tail("feed/a.csv", 10), "feed/a.csv")
	equal(t, Tail("feed/a.csv", 7), "…/a.csv")
	equal(t, Tail("東京大阪", 6), "…大阪")
	equal(t, Tail("a", -3), "…")
}
