// Package textio undoes a file's compression and encoding.
//
// A record.Source goes in. Out comes an Input, which reads its decompressed
// bytes: in UTF-8 once ToUTF8 has been called, and line by line through Lines.
package textio
