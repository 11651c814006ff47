// Package csv decodes CSV as people and spreadsheets save it.
//
// UTF-8 text goes in. The first rows show the delimiter and which line is the
// header (layout.go). Out comes a record for each row under the header, but for the totals and notes
// at the end (trailer.go). Package xlsx lays out its sheets with both.
package csv
