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
		return nil, diag.Data.Errorf("the flow's stored meaning cannot be read: %w", err).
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
	if m.SCD != 1 && m.SCD != 2 || len(m.Keys) == 0 || len(m.SequenceTypes()) == 0 || slices.ContainsFunc(m.Sequence, flow.Expression.IsZero) {
		return nil, errors.New("it lacks scd, keys or an order")
	}
	if m.OrderRecipe != flow.FirstRecipe && m.OrderRecipe != flow.FullRecipe {
		return nil, fmt.Errorf("the order_recipe %d is unknown", m.OrderRecipe)
	}
	for _, key := range m.Keys {
		if _, ok := m.Column(key); !ok {
			return nil, fmt.Errorf("the key %s is not a column", diag.Quote(key))
		}
	}
	columns := make([]value.Column, len(m.Columns))
	for i, column := range m.Columns {
		columns[i] = column.Column
	}
	conditions, values := m.Expressions()
	return &m, errors.Join(
		recompileDerive(&m),
		recompile(conditions, columns, (*expr.Syntax).CheckCondition),
		recompile(values, columns, (*expr.Syntax).Check),
	)
}

func recompile(expressions []*flow.Expression, columns []value.Column, check func(*expr.Syntax, []value.Column) (flow.Expression, *expr.Error)) error {
	for _, e := range expressions {
		var compiled flow.Expression
		syntax, err := expr.Parse(e.Text)
		if err == nil {
			compiled, err = check(syntax, columns)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", diag.Quote(e.Text), err)
		}
		e.Expr = compiled.Expr
	}
	return nil
}

func recompileDerive(m *flow.Meaning) error {
	columns := make([]value.Column, len(m.Columns))
	for i, column := range m.Columns {
		columns[i] = column.AsRead().Column
	}
	for i := range m.Derive {
		err := recompile([]*flow.Expression{&m.Derive[i].Expression}, columns, func(s *expr.Syntax, columns []value.Column) (flow.Expression, *expr.Error) {
			return s.CheckDerivation(columns, m.Derive[:i])
		})
		if err != nil {
			return err
		}
	}
	return nil
}
