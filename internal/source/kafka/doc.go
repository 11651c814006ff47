// Package kafka cuts a Kafka topic into micro-batches.
//
// A topic and the stored position go in. Out come batches of JSON Lines, one line for
// each committed message, and the offsets that each batch reaches. The flow's database
// holds those offsets; a consumer group only gets a copy, for monitoring.
//
//	kafka.go     the source: where it starts, and how long it waits for messages
//	batch.go     messages as the lines of a batch, until it is full
//	position.go  the stored position, and its copy in the group
//	reader.go    fetching from the partitions' leaders
//	gaps.go      the losses that no broker reports
//	registry.go  messages of a schema registry, as JSON
package kafka
