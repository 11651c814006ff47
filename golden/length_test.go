package golden_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	sixColumns = `{target: history, keys: id, sequence_by: seq, except: op, track: [name, city],
  delete_when: "op = 'D'",
  columns: {id: bigint, name: varchar(24), city: varchar(24), score: int, seq: bigint, op: varchar(1)}}`
	fromDebezium = `{target: customers, keys: id, source: {format: debezium},
  columns: {id: bigint, name: text, city: text, email: text}}`
)

func withoutUndo(spec string) string { return "{keep_undo: 0, " + spec[1:] }

func TestScriptsAndPlansAreShortEnoughToReview(t *testing.T) {
	for _, c := range []struct {
		spec                       string
		transaction, whole, staged int
	}{
		{withoutUndo(sixColumns), 200, 350, 450}, {withoutUndo(fromDebezium), 400, 600, 850},
		{sixColumns, 200, 350, 450}, {fromDebezium, 400, 600, 850},
	} {
		compiled, err := compiler.Compile("flow.yaml", []byte(c.spec))
		if err != nil {
			t.Fatal(err)
		}
		if lines := strings.Count(compiled.String(), "\n"); lines > 40 {
			t.Errorf("%s: the plan has %d lines", compiled.Title, lines)
		}
		for _, dialect := range dialects.All() {
			script := compiled.SQL(dialect)
			most := c.staged
			if emit.Sealed(dialect).Open().Capabilities().Transactions {
				most = c.whole
				transaction := script[strings.Index(script, "\nBEGIN"):strings.Index(script, "\nCOMMIT;\n")]
				if lines := strings.Count(transaction, "\n") + 1; lines > c.transaction {
					t.Errorf("%s, on %s: %d lines from BEGIN to COMMIT", compiled.Title, dialect.Name(), lines)
				}
			}
			if lines := strings.Count(script, "\n"); lines > most {
				t.Errorf("%s, on %s: %d lines", compiled.Title, dialect.Name(), lines)
			}
			for line := range strings.SplitSeq(script, "\n") {
				if utf8.RuneCountInString(line) > 120 {
					t.Errorf("%s, on %s: too long: %s", compiled.Title, dialect.Name(), line)
				}
			}
		}
	}
}
