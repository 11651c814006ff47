package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

// Restore reads the JSON of a flow.Meaning and compiles its expressions again.
func Restore(stored []byte) (*flow.Meaning, error) {
	m, err := restore(stored)
	if err != nil {
		return nil, diag.Schema.Errorf("the flow's stored meaning cannot be read: %w", err).
			WithHint("use the version of scd2c that wrote it, or a later one")
	}
	return m, nil
}

func restore(stored []byte) (*flow.Meaning, error) {
	var m flow.Meaning
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields() // a field of a later version changes what the tables mean
	if err := decoder.Decode(&m); err != nil {
		return nil, err
	}
	hasOrder := len(m.SequenceTypes()) > 0 && !slices.ContainsFunc(m.Sequence, flow.Expression.IsZero)
	if m.SCD != 1 && m.SCD != 2 || len(m.Keys) == 0 || !hasOrder {
		return nil, errors.New("it lacks scd, keys or an order")
	}
	if m.OrderRecipe != flow.FirstRecipe && m.OrderRecipe != flow.FullRecipe {
		return nil, fmt.Errorf("the order_recipe %d is unknown", m.OrderRecipe)
	}
	for _, key := range m.Keys {
		if _, ok := m.Column(key); !ok {
			return nil, fmt.Errorf("the key %s is not a column", quote(key))
		}
	}
	var columns, asRead []value.Column
	for _, column := range m.Columns {
		columns, asRead = append(columns, column.Column), append(asRead, column.AsRead().Column)
	}
	for i := range m.Derive {
		use := expr.Use{Derivation: true, Earlier: m.Derive[:i]}
		if err := recompile(asRead, use, &m.Derive[i].Expression); err != nil {
			return nil, err
		}
	}
	conditions, values := m.Expressions()
	return &m, errors.Join(
		recompile(columns, expr.Use{Condition: true}, conditions...), recompile(columns, expr.Use{}, values...))
}

func recompile(columns []value.Column, use expr.Use, expressions ...*flow.Expression) error {
	for _, e := range expressions {
		var compiled flow.Expression
		syntax, err := expr.Parse(e.Text)
		if err == nil {
			compiled, err = syntax.Check(columns, use)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", quote(e.Text), err)
		}
		e.Expr = compiled.Expr
	}
	return nil
}
