package sink

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Sinks remember the pids, partitions and records that this file computes, so they must never change.

const (
	maxNameBytes  = 48
	maxTokenBytes = 32
)

// Name is the start of a pid, which all of the batch's partitions share.
func (b *Batch) Name() string {
	return fmt.Sprintf("%s%012d-%.*s", b.TablePrefix(), b.Number, maxTokenBytes, b.Token)
}

// TablePrefix starts every pid of the batch's table, and no pid of a table with another name.
func (b *Batch) TablePrefix() string { return safeName(b.Flow) + "-" }

// numberIn returns the number of the batch that a pid names, if it is one of this batch's table.
func (b *Batch) numberIn(pid string) (int64, bool) {
	rest, same := strings.CutPrefix(pid, b.TablePrefix())
	digits, _, _ := strings.Cut(rest, "-")
	number, err := strconv.ParseInt(digits, 10, 64)
	return number, same && err == nil
}

// HasToken reports whether a pid is of the batch that has the given token in the ledger.
func HasToken(pid, token string) bool {
	fields := strings.Split(pid, "-") // the name has none
	return len(fields) > 2 && strings.HasPrefix(token, fields[2])
}

// pid is at most 128 bytes. A flow's pids sort in the order of their delivery.
func (b *Batch) pid(partition int) string {
	pid := fmt.Sprintf("%s-%04dof%04d", b.Name(), partition, b.Partitions)
	if b.Whole {
		pid += "-whole"
	}
	return pid
}

// safeName makes a name safe for file names and Kafka ids. If it has to change the name,
// it adds a hash of the original, so that different names stay different.
func safeName(name string) string {
	safe := strings.Map(func(r rune) rune {
		if r == '.' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
	safe = strings.TrimLeft(safe, "._") // programs that read folders skip such names
	if safe == name && len(safe) <= maxNameBytes {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s%x", maxNameBytes, safe, sum[:4])
}

// partitionOf is the first 8 bytes of the key's SHA-256, big-endian, modulo
// partitions. What is hashed is, for each key column, a zero byte for NULL, or
// else a one byte, the canonical text's length in 8 bytes, big-endian, and the text.
func partitionOf(change Change, partitions int) int {
	if partitions == 1 {
		return 0
	}
	row, key := change.row(), make([]byte, 0, 128)
	for _, i := range change.Shape.Key {
		if !row[i].Valid {
			key = append(key, 0)
			continue
		}
		key = binary.BigEndian.AppendUint64(append(key, 1), uint64(len(row[i].Text)))
		key = append(key, row[i].Text...)
	}
	sum := sha256.Sum256(key)
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(partitions))
}

// row returns New, or Old for a delete. Either has the key.
func (c Change) row() []value.Value {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// appendRecord appends the JSON object that the built-in writers send for a change.
func appendRecord(dst []byte, pid string, recID int64, change Change) []byte {
	dst = value.AppendJSON(append(dst, `{"pid":`...), value.Of(pid), value.Text.Type())
	dst = strconv.AppendInt(append(dst, `,"rec_id":`...), recID, 10)
	dst = appendKey(append(dst, `,"key":`...), change)
	dst = append(dst, `,"old":`...)
	if change.Old != nil && change.Shape.Bare != nil {
		dst = appendSome(dst, change.Shape, change.Old, change.Shape.Bare)
	} else {
		dst = appendRow(dst, change.Shape, change.Old)
	}
	dst = appendRow(append(dst, `,"new":`...), change.Shape, change.New)
	return append(dst, '}')
}

func appendKey(dst []byte, change Change) []byte {
	return appendSome(dst, change.Shape, change.row(), change.Shape.Key)
}

func appendSome(dst []byte, shape *Shape, row []value.Value, indexes []int) []byte {
	columns, values := make([]value.Column, 0, 4), make([]value.Value, 0, 4)
	for _, i := range indexes {
		columns, values = append(columns, shape.Columns[i]), append(values, row[i])
	}
	return value.AppendObject(dst, columns, values)
}

func appendRow(dst []byte, shape *Shape, row []value.Value) []byte {
	if row == nil {
		return append(dst, "null"...)
	}
	return value.AppendObject(dst, shape.Columns, row)
}
