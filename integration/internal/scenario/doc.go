// Package scenario makes up the life of a flow, and works out with package model what must hold at each step.
//
// A seed gives a format, a set of features and a list of actions, all plain data. Those are turned into commands,
// each with its spec, its input and its expected outcome. Whatever does not apply at the time is left out, so any
// part of a scenario can be dropped. That is how it is shrunk.
//
// To test a new setting of the spec, add it to features and to flow.spec, and its meaning to the model. One that
// only says how input comes or where changes go belongs in surroundings. To test a new command, add it to actions.
//
// Like the model, the package must import nothing of the product.
package scenario
