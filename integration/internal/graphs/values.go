package graphs

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// kind is a type, narrowed so that values of one kind often meet.
type kind int

const (
	number kind = iota // as a key of numbers has
	code               // as a key of text has
	zone               // as a key's second column has
	word               // any other text
	moment
	truth
)

type column struct {
	name string
	kind kind
}

// Times run from 1 to lastTime. A valid_time may lie a little outside.
const (
	lastTime  = 24
	jitter    = 3
	farFuture = 9000 // the open_end
)

// clock is the type of a graph's times.
type clock string

var epoch = time.Date(2025, 2, 20, 23, 59, 50, 0, time.UTC)

func (c clock) text(n int64) string {
	switch c {
	case "date":
		return epoch.AddDate(0, 0, int(n)).Format(time.DateOnly)
	case "timestamp":
		return epoch.Add(time.Duration(n) * time.Second).Format("2006-01-02T15:04:05")
	}
	return strconv.FormatInt(n, 10)
}

func (c clock) parse(text string) int64 {
	for n := int64(-jitter); n <= lastTime+jitter; n++ {
		if c.text(n) == text {
			return n
		}
	}
	return farFuture
}

// hashed spells a time as a surrogate key takes it.
func (c clock) hashed(n int64) string {
	return choose(c == "timestamp", strings.Replace(c.text(n), "T", " ", 1)+".000000", c.text(n))
}

const codePrefix = "key-"

// codeOf spells the nth key of text. Neighbours are ones that a server's collation would confuse.
func codeOf(n int) string {
	return fmt.Sprint(codePrefix, n/4, []string{"a", "A", "á", "a "}[n%4])
}

// value draws a value of a kind. Some numbers and codes are no flow's key.
func (w *world) value(k kind) string {
	switch k {
	case number:
		return strconv.Itoa(w.IntN(w.ids + 1))
	case code:
		return codeOf(w.IntN(w.ids + 1))
	case zone:
		return strconv.Itoa(w.IntN(2))
	case moment:
		return w.clock.text(w.Int64N(lastTime + 2))
	case truth:
		return pick(w.dice, "true", "false")
	}
	return pick(w.dice, "Ann", "Ann ", "ann", "Bo", "")
}
