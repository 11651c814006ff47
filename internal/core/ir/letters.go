package ir

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Engines change case by different versions of Unicode: MariaDB by one of about 2000, MySQL by 9, and the others
// by recent ones. These classes hold the letters that gained another case in between, up to Unicode 17.
var disputed = map[Op]string{
	OpLower: "[\u0220\u023A-\u024E\u0370-\u0376\u037F\u03CF-\u03D8\u03F4-\u03FF\u048A\u04C0\u04C5" +
		"\u04C9\u04CD\u04F6\u04FA-\u052E\u10A0-\u10CD\u13A0-\u13F5\u1C89-\u1CBF\u1E9E\u1EFA-\u1EFE" +
		"\u2132\u2183\u2C00-\u2CF2\uA640-\uA69A\uA722-\uA7F5\U00010400-\U00010427\U000104B0-\U000104D3" +
		"\U00010570-\U00010595\U00010C80-\U00010CB2\U00010D50-\U00010D65\U000118A0-\U000118BF" +
		"\U00016E40-\U00016E5F\U00016EA0-\U00016EB8\U0001E900-\U0001E921]",
	OpUpper: "[\u0180\u019A-\u019B\u019E\u023C-\u0252\u025C\u0261\u0264-\u0266\u026A-\u026C\u0271" +
		"\u027D\u0282\u0287\u0289\u028C\u029D-\u029E\u0371-\u037D\u03D7-\u03D9\u03F2-\u03FB" +
		"\u048B\u04C6\u04CA\u04CE-\u04CF\u04F7\u04FB-\u052F\u10D0-\u10FF\u13F8-\u13FD\u1C80-\u1C8A" +
		"\u1D79-\u1D8E\u1EFB-\u1EFF\u214E\u2184\u2C30-\u2D2D\uA641-\uA69B\uA723-\uA7F6\uAB53-\uABBF" +
		"\U00010428-\U0001044F\U000104D8-\U000104FB\U00010597-\U000105BC\U00010CC0-\U00010CF2\U00010D70-\U00010D85" +
		"\U000118C0-\U000118DF\U00016E60-\U00016E7F\U00016EBB-\U00016ED3\U0001E922-\U0001E943]",
}

// Recased is a column or a literal whose letters reach a Lower or an Upper.
type Recased struct {
	Text Expr
	By   Op
}

// Disputed is a regular expression for the letters that engines would change differently.
func (r Recased) Disputed() string { return disputed[r.By] }

// IsDisputed holds where the text has such a letter. It is never NULL.
func (r Recased) IsDisputed() Expr { return Holds(Test(OpFinds, r.Text.AsText(), Str(r.Disputed()))) }

// RecasedIn lists, once each, what the expressions change the case of.
func RecasedIn(exprs ...Expr) (all []Recased) {
	var follow func(e Expr, by Op)
	follow = func(e Expr, by Op) {
		if e.Type.Kind != value.Text && e.Type.Kind != value.JSON || e.Op == OpSHA256 {
			return
		}
		known := func(r Recased) bool {
			return r.By == by && r.Text.Of == e.Of && r.Text.Name == e.Name && r.Text.Value == e.Value
		}
		if len(e.Args) == 0 && !slices.ContainsFunc(all, known) {
			all = append(all, Recased{e, by})
		}
		for _, arg := range e.Args {
			follow(arg, by)
		}
	}
	for _, e := range exprs {
		e.Walk(func(node Expr) {
			if node.Op == OpLower || node.Op == OpUpper {
				follow(node.Args[0], node.Op)
			}
		})
	}
	return all
}
