// Package emit prints ir as SQL.
//
// It is the one emitter: it decides the shape of every statement, in the subset of SQL that all engines share, and
// asks a Dialect for each word on which they differ. The same steps always give the same text. Names and values
// reach the text only through Dialect.Quote and Dialect.Literal.
//
//   - dialect.go and call.go are what a dialect implements, and text.go has its helpers.
//   - script.go, statement.go, query.go and expr.go print a statement as one long line, from the top down.
//   - combined.go prints several steps as one statement.
//   - tokens.go and layout.go break that line.
//   - tree.go and tree_expr.go print steps as trees of operators, in no engine's SQL.
//
// The package imports no driver, and never asks which dialect it has.
package emit
