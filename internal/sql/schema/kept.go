package schema

import (
	"cmp"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// The columns of KeptIDs.
var (
	DerivedID = hidden("derived_id", value.Varchar(surrogateDigits))
	KeptID    = hidden("kept_id", value.Varchar(MaxKeptID))
	KeptFor   = hidden("key_digest", ir.Digest) // by which forget finds it
)

// MaxKeptID is the most characters in a surrogate key that adopt keeps.
const MaxKeptID = 64

// layOutOutput adds what the spec's output asks for besides columns.
func (l *Layout) layOutOutput() {
	f, name := l.Flow, l.Flow.Target.Name
	if f.KeepsIDs {
		l.KeptIDs = l.table(companion(name, "kept_ids"), "the surrogate keys that adopted versions had", []string{DerivedID.Name}, ir.Required(DerivedID, KeptID, KeptFor))
	}
	if l.Scratch {
		return
	}
	if id := l.Stored.ID; id.Exists() {
		l.Target.Indexes = append(l.Target.Indexes, ir.Index{Name: companion(name, "ids"), Column: id.Name})
	}
	if f.View != "" {
		columns := l.ShownColumns()
		slices.SortStableFunc(columns, func(a, b ir.Column) int {
			return cmp.Compare(slices.Index(f.ViewAdded, a.Name), slices.Index(f.ViewAdded, b.Name))
		})
		l.View = l.table(f.View, "the target without its hidden columns", nil, columns)
		l.View.View = ir.SelectFrom(l.Target.Rows(), l.View.All().Outputs())
	}
}

// surrogateKey is the id of the version of a key that starts at a sequence.
func (l *Layout) surrogateKey(key, first ir.Tuple) ir.Expr {
	derived := SurrogateKey(key, first)
	if l.KeptIDs == nil || !l.Stored.ID.Exists() {
		return derived
	}
	const alias = "kept"
	kept := ir.SelectFrom(ir.Where(l.KeptIDs.As(alias), DerivedID.In(alias).Eq(derived)), ir.Tuple{KeptID.In(alias)}.Outputs())
	return ir.Scalar(ir.Sort{Input: kept}).Else(derived)
}
