// Package json decodes plain rows from JSON Lines, JSON arrays and indented objects.
//
// UTF-8 text goes in, and out comes a record for each object. If Kafka Connect
// wrapped the object with its schema, the schema gives the cells their types.
// Package cdc builds on Items, Parser and ConnectSchemas.
package json
