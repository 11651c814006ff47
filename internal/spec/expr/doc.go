// Package expr turns the SQL expressions of a spec into typed ir expressions.
//
// Parse needs no columns. It checks the text's tokens, hands it to the TiDB parser,
// and keeps a small tree of the constructs that mean the same on every engine.
// Check resolves that tree's names, gives it types, and rewrites it into the
// operations of package ir, with the casts that their arguments need.
// What cannot be computed exactly is refused.
//
// Check also gives the canonical text: keywords in upper case, each column in
// double quotes and spelled as declared, and only the parentheses that matter.
// That text is stored in users' databases. It does not depend on the columns'
// types, and parses back to the same expression.
//
// tokens.go refuses what the parser would misread, parse.go calls it, and convert.go makes the tree of tree.go.
// check.go types that, with coerce.go, arithmetic.go and functions.go. expr.go has the ways in.
//
// The package knows nothing of YAML or of any dialect.
package expr
