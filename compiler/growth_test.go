package compiler_test

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/dialects"
)

func TestAScriptGrowsInProportionToADeepExpression(t *testing.T) {
	for _, dialect := range dialects.All() {
		size := func(depth int) int {
			where := strings.Repeat("(id / ", depth) + "id" + strings.Repeat(")", depth)
			p, err := compiler.Compile(
				"flow.yaml",
				[]byte("target: t\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int}\nwhere: "+where+" > 0\n"),
			)
			if err != nil {
				t.Fatal(err)
			}
			return len(p.SQL(dialect))
		}
		if first, second := size(40)-size(20), size(60)-size(40); second > first*11/10 {
			t.Errorf("on %s, twenty more levels add %d bytes, and the next twenty %d", dialect.Name(), first, second)
		}
	}
}
