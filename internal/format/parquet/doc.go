// Package parquet decodes Parquet files, and in write.go writes them.
//
// A file goes in, and out comes a record for each row. Flat columns carry their
// types; lists, maps and structs become JSON. Schema tells whether an engine can
// load the file directly instead.
package parquet
