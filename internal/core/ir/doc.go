// Package ir is the relational form between a flow and its SQL.
//
// A Program is a list of Steps. Each holds one Statement (create, insert, keyed
// update, keyed delete, must-be-empty) over Relations (scan, filter, project,
// join, union all, aggregate, window) of typed Exprs. The compiler builds
// programs and package emit prints them. A node says what is meant, never how an
// engine spells it, and is not changed once built.
//
// Verify holds every statement to the rules that all engines need: columns
// resolve, types agree, and no work table is read twice in one statement.
//
// The nodes are in expr.go, relation.go, statement.go, combined.go and table.go; tuple.go and the build files make
// them. The rest ask questions of them: what an empty table makes pointless (empty.go), whose case is changed
// (letters.go), and when a text is parsed (parse.go).
//
// The package imports only value.
package ir
