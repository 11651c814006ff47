package changelog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sink"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Read implements sink.Log.
func (l *Log) Read(ctx context.Context, name string, batch *sink.Batch, each func(sink.Change) error) error {
	return l.db.With(ctx, func(c *engine.Conn) error {
		offset, err := l.offset(ctx, c, name)
		if err != nil {
			return err
		}
		table := l.layout.Output(offset.Aggregate)
		query := store.Logged(table, batch.Number)
		p := pairer{shape: &sink.Shape{}, blanked: map[string]bool{}, each: each}
		for i, column := range table.Columns {
			// A column that came later must not appear in a replay of this batch.
			if known, _ := l.layout.Flow.Column(column.Name); offset.Aggregate != "" || known.Since <= batch.Number {
				p.shown, p.shape.Columns = append(p.shown, i), append(p.shape.Columns, column)
			}
		}
		for _, key := range table.Key {
			p.shape.Key = append(p.shape.Key, slices.Index(ir.Refer(p.shape.Columns...).Names(), key.Name))
		}
		if batch.Erases {
			p.shape.Bare = l.keyAndInterval(p.shape, offset.Aggregate)
		}
		for _, name := range table.Identity {
			p.identity = append(p.identity, slices.Index(ir.ColumnsOf(ir.OutputsOf(query.Rows)).Names(), name))
		}
		if offset.Aggregate == "" && l.layout.Flow.Forgets {
			if err := c.Query(ctx, l.blanked(batch.Number), p.noteBlanked); err != nil {
				return err
			}
		}
		if err := c.Query(ctx, query, p.add); err != nil {
			return err
		}
		return p.flush()
	})
}

// blanked is the query for those of a batch's rows whose values a forget has erased since.
func (l *Log) blanked(batch int64) ir.Query {
	t := l.layout
	isForgotten := schema.ForgottenKey.In("f").Eq(schema.KeyDigest(t.Keys.In("c")))
	isBlank := ir.And(schema.Batch.Eq(ir.Int(batch)), ir.And(t.Values.Map(ir.Expr.IsNull)...))
	rows := ir.Where(ir.InnerJoin(t.Changes.As("c"), t.Meta.Forgotten.As("f"), isForgotten), isBlank.In("c"))
	return ir.Query{Rows: ir.SelectFrom(rows, t.Output("").Whole().In("c").Outputs())}
}

// keyAndInterval is never nil, even for an aggregate without groups.
func (l *Log) keyAndInterval(shape *sink.Shape, aggregate string) []int {
	indexes, output := []int{}, l.layout.Flow.Output
	for i, c := range shape.Columns {
		if slices.Contains(shape.Key, i) || aggregate == "" && (c.Name == output.Start || c.Name == output.End) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// pairer joins a row that left with the one that took its place.
type pairer struct {
	shape           *sink.Shape
	shown, identity []int // places in a logged row
	each            func(sink.Change) error
	open            sink.Change
	// blanked has the ids of the changes that only look like none. Leaving one out would renumber its pid's records.
	blanked map[string]bool
}

func (p *pairer) noteBlanked(row []value.Value) error {
	p.blanked[rowID(row, p.identity)] = true
	return nil
}

func (p *pairer) add(row []value.Value) error {
	if id := rowID(row, p.identity); id != p.open.RowID {
		if err := p.flush(); err != nil {
			return err
		}
		p.open = sink.Change{Shape: p.shape, RowID: id}
	}
	values := make([]value.Value, len(p.shown))
	for i, place := range p.shown {
		values[i] = row[place]
	}
	if entered := row[len(row)-1].Text == "true"; entered {
		p.open.New = values
	} else {
		p.open.Old = values
	}
	return nil
}

func (p *pairer) flush() error {
	if slices.Equal(p.open.Old, p.open.New) && !p.blanked[p.open.RowID] {
		return nil
	}
	return p.each(p.open)
}

func rowID(row []value.Value, identity []int) string {
	var text []byte
	for _, i := range identity {
		if row[i].Valid {
			text = append(strconv.AppendInt(text, int64(len(row[i].Text)), 10), ':')
		}
		text = append(append(text, row[i].Text...), ',')
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
