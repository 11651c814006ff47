// Package semantics tests what a flow means: its history, aggregates, types, expressions and maintenance commands.
package semantics

import (
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestOnTrino(t *testing.T) {
	rig.Need(t, rig.Trino)
	t.Run("expressions", TestExpressionsMeanTheSameEverywhere)
	t.Run("functions", TestFunctionsAgreeWithGoOnRandomValues)
	t.Run("casts", TestACastOfTextIsExactOrABadRow)
	t.Run("derived columns", TestDerivedColumnsPlayEveryRole)
	t.Run("surrogate keys", TestEveryKeyTypeGivesOneSurrogateKey)
	t.Run("a table's values", TestATableIsNeverMisread)
	t.Run("a query", TestAQueryIsReadAsATable)
	t.Run("truncates and ties", TestAnEarlierTruncateHoldsBackTheTimeOfATiesWinner)
}
