// Package story makes up the life of a flow: a random spec, and random batches
// and commands, each with the outcome that package model expects of it.
//
// A seed goes in. Out comes plain data, the same for every engine. Like the
// model, the package must import nothing of the product.
package story
