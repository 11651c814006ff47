// Package record holds the types that package format shares with its decoders.
//
// A decoder takes a Source and a Config, and hands each Record to a Consumer.
// A Record is a list of named Cells, whose text is not yet converted to any type.
// That of a change-capture message has an Event too. Each of those types has its file, and source.go has the errors.
package record
