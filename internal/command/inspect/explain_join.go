package inspect

import (
	"context"
	"strconv"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Lineage says which version of each input is behind each piece of a joined key's time.
type Lineage struct {
	Columns []value.Column
	Rows    [][]value.Value
}

// explainJoined reads the inputs as they are now.
func explainJoined(ctx context.Context, s *session.Session, texts []string, onlySQL bool) (x Explanation, err error) {
	l, err := s.LiveJoin()
	if err != nil {
		return x, err
	}
	key, err := ParseKey(texts, l.Flow.KeyColumns(), true)
	if err != nil {
		return x, err
	}
	p := compiler.For(l).ExplainJoined(l.KeyLiteral(key))
	if x.Key = render.Described(l.Flow.KeyColumns(), key); onlySQL {
		x.SQL = s.Script(p)
		return x, nil
	}
	var pieces [][]value.Value
	err = s.Conn.Run(ctx, append(p.Before, p.Transaction...), func(_ ir.Step, row []value.Value) {
		pieces = append(pieces, append([]value.Value(nil), row...))
	})
	x.Lineage = &Lineage{}
	if l.History() {
		t := l.Flow.IntervalType()
		x.Lineage.Columns = []value.Column{{Name: "from", Type: t}, {Name: "to", Type: t}}
	}
	times := len(x.Lineage.Columns)
	for _, name := range []string{"join", "flow", "key", "version", "batch", "source"} {
		column := value.Column{Name: name, Type: ir.Text}
		if name == "batch" {
			column.Type = ir.BigInt
		}
		x.Lineage.Columns = append(x.Lineage.Columns, column)
	}
	sources := map[string]string{}
	for _, piece := range pieces {
		rest := piece[times:]
		for _, in := range l.Flow.Join.Inputs {
			width := 1 + len(in.Flow.Keys) + in.Flow.SCD - 1
			described, sourceErr := describeVersion(ctx, s, in, rest[:width], sources)
			if sourceErr != nil {
				return x, sourceErr
			}
			x.Lineage.Rows, rest = append(x.Lineage.Rows, append(piece[:times:times], described...)), rest[width:]
		}
	}
	if behind, _ := joiner.Behind(ctx, s, l); len(behind) > 0 { // it is only a note
		s.Notef("this is by the inputs as they are now; the target is behind %s", behind[0].Target)
	}
	return x, err
}

// describeVersion takes a batch, a key and perhaps a start. Sources remembers what the ledgers have said.
func describeVersion(
	ctx context.Context, s *session.Session, in flow.Input, version []value.Value, sources map[string]string,
) ([]value.Value, error) {
	row := make([]value.Value, 6)
	row[0], row[1] = value.Value{Text: in.Alias, Valid: in.Alias != ""}, value.Of(in.Target.String())
	batch, keys := version[0], in.Flow.KeyColumns()
	if !batch.Valid {
		return row, nil
	}
	name := in.Target.String() + " " + strconv.FormatInt(engine.Integer(batch), 10)
	if _, known := sources[name]; !known {
		entry, err := store.New(s.Conn, schema.NewMetaTables(in.Target, in.Flow.Home)).Batch(ctx, engine.Integer(batch))
		if err != nil {
			return nil, err
		} else if entry != nil {
			sources[name] = entry.Source
		}
	}
	row[2], row[4], row[5] = value.Of(render.Described(keys, version[1:1+len(keys)])), batch, value.Of(sources[name])
	if in.Flow.SCD == 2 {
		row[3] = version[len(version)-1]
	}
	return row, nil
}
