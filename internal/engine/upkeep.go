package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Purger is the Driver of an engine that leaves deleted rows in its files for good.
type Purger interface {
	// Purge rewrites the files that hold the tables. It may fail with ErrFileLocked.
	Purge(ctx context.Context, c *Conn, tables []*ir.Table) error
}

// Purge takes what was deleted from some stored tables out of the engine's files. Work tables are lost.
// The tables must exist, and the first is the target.
func (c *Conn) Purge(ctx context.Context, tables ...*ir.Table) error {
	purger, needed := c.db.driver.(Purger)
	if !needed {
		return nil
	}
	if !c.Capabilities().TemporaryTables { // the work tables have the rows too, also those that a dead writer has left
		if err := errors.Join(c.staged.Close(ctx), c.CatchUp(ctx, tables[0])); err != nil {
			return err
		}
	}
	if err := c.Suspend(); err != nil {
		return err
	}
	return c.db.waitForLock(ctx, c.db.Name(), func() (held bool, err error) {
		err = purger.Purge(ctx, c, tables)
		return errors.Is(err, ErrFileLocked), err
	})
}

// Dependencies is the Driver of an engine that will not drop or retype what a view reads.
type Dependencies interface {
	// Dependents is the query for the name of each view of a table or view, and the column that it reads.
	Dependents(d emit.Dialect, t *ir.Table) string
	// Definition is the query for the text of a view.
	Definition(d emit.Dialect, t *ir.Table) string
}

// Dependents names, for each column of a table or view, the views that read it. Those that read no column are under "".
func (c *Conn) Dependents(ctx context.Context, t *ir.Table) (map[string][]string, error) {
	readers := map[string][]string{}
	driver, tracks := c.db.driver.(Dependencies)
	if !tracks {
		return readers, nil
	}
	sql := driver.Dependents(c.dialect, t)
	return readers, c.QuerySQL(ctx, sql, []value.Type{ir.Text, ir.Text}, func(row []value.Value) error {
		readers[row[1].Text] = append(readers[row[1].Text], row[0].Text)
		return nil
	})
}

// ViewDefinition is the text of a view, as the engine spells it, or "" if there is no such view.
func (c *Conn) ViewDefinition(ctx context.Context, t *ir.Table) (string, error) {
	sql := "SELECT view_definition FROM information_schema.views WHERE " + emit.Expression(c.dialect, t.Listed())
	if driver, tracks := c.db.driver.(Dependencies); tracks {
		sql = driver.Definition(c.dialect, t)
	}
	texts, err := c.Texts(ctx, sql)
	return strings.Join(texts, ""), err
}
