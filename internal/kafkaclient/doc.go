// Package kafkaclient reaches the topic that a spec names.
//
// A flow.Kafka goes in, with the user and password in the environment. Out
// comes a client that has authenticated and seen the topic, or an error that
// says in plain words what stands in the way. No error holds a secret.
//
// Packages stream and sink read and write through it; it imports neither.
package kafkaclient
