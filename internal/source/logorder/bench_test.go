package logorder_test

import "testing"

// BenchmarkPlace includes the decoding of the messages.
func BenchmarkPlace(b *testing.B) {
	messages := make([]string, 100_000)
	for i := range messages {
		messages[i] = message("u", i%1000, i, i/100, i/100, binlog(1, 3, 10*i, 0))
	}
	f := resolve(b, "")
	for b.Loop() {
		if _, err := play(b, f, "", messages); err != nil {
			b.Fatal(err)
		}
	}
}
