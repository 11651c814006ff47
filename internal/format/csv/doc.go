// Package csv decodes CSV as people and spreadsheets save it.
//
// UTF-8 text goes in. The first rows show the delimiter and which line is the
// header. Out comes a record for each row under the header.
package csv
