// Package kafka cuts a Kafka topic into micro-batches.
//
// A topic and the stored position go in. Out come batches of JSON Lines, one line for
// each committed message, and the offsets that each batch reaches. The flow's database
// holds those offsets; a consumer group only gets a copy, for monitoring.
package kafka
