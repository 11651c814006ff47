package logorder_test

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source/logorder"
)

// FuzzPositions plays each line as a batch, so each starts from what the one before has stored.
func FuzzPositions(f *testing.F) {
	for i, c := range cases {
		f.Add(strings.Join(c.messages, "\n"), uint8(i%4))
	}
	flow := resolve(f, "")
	config := format.Config{Reading: flow.Source.Reading}
	for _, c := range flow.Columns {
		config.Columns = append(config.Columns, format.Column{Column: c.Column, Key: flow.IsKey(c)})
	}
	f.Fuzz(func(t *testing.T, feed string, partitions uint8) {
		stored := ""
		for i, line := range strings.Split(feed, "\n") {
			log, err := logorder.Open(flow, &config, stored, func(int, int64) string { return "here" })
			if err != nil {
				t.Fatalf("%s: %v", stored, err)
			}
			var message *format.Message // of a file, if there are no partitions
			if n := int(partitions % 4); n > 0 {
				message = &format.Message{Topic: "t", Partition: int32(i % n), Offset: int64(i / n), Spread: n > 1}
			}
			src := format.Source{Name: "f", Data: strings.NewReader(line), Size: int64(len(line))}
			err = format.Read(t.Context(), src, config, func(row *format.Row) error {
				_, _, err := log.Place(0, row, message)
				return err
			})
			next := stored
			if err == nil {
				next, _, err = log.Close(false)
			}
			if err == nil {
				stored = next
			} else if diag.From(err).Kind == diag.Internal {
				t.Errorf("the feed is not blamed: %v", err)
			}
		}
	})
}
