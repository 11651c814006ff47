package spark

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// chunkBytes bounds the memory of a load, here and on the server, where one task reads a chunk.
const chunkBytes = 8 << 20

// attachment starts a quoted text that stands for a table. The dialect prints no such character.
const attachment = "'\x01rows:"

func (*cluster) Encode(dst []byte, s *engine.Spool, row []value.Value) []byte {
	return s.AppendJSON(dst, row, "'")
}

// Load sends each chunk beside its statement, and so keeps it out of the text that the server records and shows.
func (*cluster) Load(ctx context.Context, c *engine.Conn, s *engine.Spool) error {
	columns := make([]string, len(s.Table.Columns))
	for i, column := range s.Table.Columns {
		cell := fmt.Sprintf("cells[%d]", i)
		if column.Type.Kind == value.Blob {
			cell = emit.Function("unhex", cell)
		}
		columns[i] = emit.Cast(s.Dialect, cell, column.Type) + " AS " + s.Dialect.Quote(column.Name)
	}
	const load = "SELECT %s FROM (SELECT explode(from_json(chunk, 'array<array<string>>', " +
		"map('mode', 'FAILFAST'))) AS cells FROM %s%s')"
	return c.LoadStaged(ctx, s, chunkBytes, func(rows []byte) string {
		return fmt.Sprintf(load, emit.List(columns), attachment, asArrow("["+string(rows)+"]"))
	})
}

// asArrow is a table of one cell, in base 64.
func asArrow(chunk string) string {
	schema := arrow.NewSchema([]arrow.Field{{Name: "chunk", Type: arrow.BinaryTypes.String}}, nil)
	cells := array.NewStringBuilder(memory.DefaultAllocator)
	cells.Append(chunk)
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	stream := ipc.NewWriter(encoder, ipc.WithSchema(schema))
	// To write to memory cannot fail.
	_ = stream.Write(array.NewRecordBatch(schema, []arrow.Array{cells.NewArray()}, 1))
	_, _ = stream.Close(), encoder.Close()
	return text.String()
}

// relationOf is the Relation for a statement, which reads each of its attachments as a local relation with a name.
func relationOf(sql string) message {
	pieces := strings.Split(sql, attachment)
	var tables message
	for i := 1; i < len(pieces); i++ {
		encoded, rest, _ := strings.Cut(pieces[i], "'")
		stream, _ := base64.StdEncoding.DecodeString(encoded) // asArrow has encoded it
		name, local := fmt.Sprint("__scd2c_chunk_", i), field(11, field(1, stream))
		pieces[i], tables = name+rest, append(tables, field(2, field(16, field(1, local), field(2, name)))...)
	}
	statement := field(10, field(1, strings.Join(pieces, "")))
	if tables == nil {
		return statement
	}
	return field(41, field(1, statement), tables)
}
