// Package cdc decodes the change-capture messages of Debezium, Canal (and TiCDC) and Maxwell.
//
// JSON messages go in. Out comes a record for each changed row, with a
// record.Event: upsert, delete or truncate, the commit time, and the log position
// that orders it. Heartbeats and most DDL give no record.
// Whether the positions of different messages can be compared is for package logorder to say.
//
// Each format has a file, which finds the row and its stamp in a message.
package cdc
