package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Pass runs steps over work tables that have just been made, and leaves out each step that an empty one makes pointless.
// Most batches have no tie, truncate or gap, and planning a statement can cost more than running it.
type Pass struct {
	conn  *Conn
	empty map[string]bool
}

// NewPass takes the steps that made the work tables. Until its last step, nothing else may write to those.
func (c *Conn) NewPass(made []ir.Step) Pass {
	p := Pass{c, map[string]bool{}}
	for _, step := range made {
		if create, ok := step.Statement.(ir.Create); ok && create.Table.Work && c.staged == nil { // a staged session does this itself
			p.empty[create.Table.Name] = true
		}
	}
	return p
}

func (p Pass) isEmpty(t *ir.Table) bool { return t.Work && p.empty[t.Name] }

// Run executes one step, unless it has nothing to do.
func (p Pass) Run(ctx context.Context, step ir.Step) error {
	if slices.ContainsFunc(ir.Needs(step.Statement), p.isEmpty) {
		return nil
	}
	if replace, ok := step.Statement.(ir.Replace); ok {
		delete(p.empty, replace.New.Into.Name)
	}
	insert, ok := step.Statement.(ir.Insert)
	if !ok || !p.isEmpty(insert.Into) {
		return p.conn.Run(ctx, []ir.Step{step}, nil)
	}
	for _, sql := range emit.Statement(p.conn.dialect, insert) {
		rows, err := p.conn.execCounting(ctx, sql)
		if rows != 0 {
			delete(p.empty, insert.Into.Name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.Name(), err)
		}
	}
	return nil
}
