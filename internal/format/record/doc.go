// Package record holds the types that package format shares with its decoders.
//
// A decoder takes a Source and a Config, and hands each Record to a Consumer.
// A Record is a list of named Cells, whose text is not yet converted to any type.
package record
