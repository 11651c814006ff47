// Package semantics tests what a flow means: its history, aggregates, types, expressions and maintenance commands.
package semantics
