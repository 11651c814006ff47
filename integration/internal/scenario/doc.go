// Package scenario makes up the life of a flow, and works out with package model what must hold at each step.
//
// Draw turns a seed into a Scenario: a format, a set of features and a list of
// actions, all plain data. Steps turns that into commands, each with its spec,
// its files and its expected outcome. Steps leaves out whatever does not apply
// at the time, so any part of a scenario can be dropped. That is how Shrink works.
//
// To test a new setting of the spec, add it to features and to flow.spec, and
// its meaning to the model. To test a new command, add it to actions.
//
// Like the model, the package must import nothing of the product.
package scenario
