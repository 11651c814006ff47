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
// The package imports only value.
package ir
