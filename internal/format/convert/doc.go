// Package convert turns a cell into a value of its column's type.
//
// A record.Cell goes in, spelled as people and producers write it: 1.234,5, 4 Mar 2025,
// milliseconds since 1970, a base64 decimal. Out comes the canonical value.Value. A
// cell that could mean two things, such as 03/04/2025, gives an error whose hint
// names the setting that decides. convert.go chooses by the type, and each kind of spelling has a file.
package convert
