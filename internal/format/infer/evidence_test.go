package infer

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

func TestATypeHoldsEveryCellAsItWasWritten(t *testing.T) {
	for cells, want := range map[string]string{
		"1 -2": "bigint", "1 007": "text", "19.90 5.00": "decimal(18,2)", "1.5 2.25": "decimal(18,6)",
		"1.5e10 2": "double", "2025-03-04 2025-03-04T05:06:07": "timestamp", "TRUE false": "boolean",
	} {
		content := "id,v\n1," + strings.ReplaceAll(cells, " ", "\n1,")
		src := record.Source{Name: "a.csv", Data: strings.NewReader(content), Size: int64(len(content))}
		columns, err := Columns(t.Context(), []record.Source{src}, record.Config{})
		if err != nil || columns[1].Type.String() != want {
			t.Errorf("%s gives %v, %v; want %s", cells, columns, err, want)
		}
	}
}

func TestNumbersOfSeveralSchemasDoNotBecomeText(t *testing.T) {
	for types, want := range map[string]string{
		"int bigint": "bigint", "int double": "double", "bigint decimal(3,2)": "decimal(21,2)", "bigint text": "text",
		"bigint double":           `column "v" is bigint in some of the input and double in the rest`,
		"double decimal(3,2) int": `column "v" is decimal(3,2) in some`,
	} {
		e := evidence{name: "v"}
		for name := range strings.FieldsSeq(types) {
			native, err := value.ParseType(name)
			if err != nil {
				t.Fatal(err)
			}
			e.noteNative(native)
		}
		decided, err := e.decide(&record.Config{})
		got := decided.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s; want %s", types, got, want)
		}
	}
}
