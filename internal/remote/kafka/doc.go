// Package kafka connects to the Kafka topic that a spec names.
//
// A flow.Kafka goes in, with the user and password in the environment. Out comes
// a client that has logged in and found the topic, or an error that says what is
// wrong and what to check. No error holds a secret.
//
// Packages source/kafka and sink read and write through it; it imports neither.
package kafka
