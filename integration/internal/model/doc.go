// Package model is the oracle of the integration tests: what a flow means,
// written as plainly as possible and recomputed from nothing each time.
//
// Every event received goes in, in order of arrival. Out comes the history that
// the target must hold, or the conflict for which a batch must be refused.
// Sequences and times are integers and values are text; a test maps them to
// real types. Events that skip_when discards are left out by the test.
//
// The package must import nothing of the project, so that it cannot share a mistake with it.
package model
