package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
	"github.com/scd2c/scd2c/internal/engine"
)

// shortTransaction is how long the table's present writers get to end, since a busy table always has some.
const shortTransaction = 250 * time.Millisecond

// MayGainRows looks for writers by their locks, which any account may list.
// Behind a view or partitions, any table's count.
func (*server) MayGainRows(ctx context.Context, c *engine.Conn, values ir.Relation) (bool, error) {
	table := regclass(c.Dialect(), ir.Scanned(values)[0])
	writers := "SELECT virtualtransaction FROM pg_locks WHERE mode = 'RowExclusiveLock'" +
		" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())" +
		" AND (relation = " + table +
		" OR (SELECT relkind <> 'r' OR relhassubclass FROM pg_class WHERE oid = " + table + "))"
	before, err := c.Texts(ctx, writers)
	if err != nil || len(before) == 0 {
		return false, err
	}
	if err := retry.Sleep(ctx, shortTransaction); err != nil {
		return false, err
	}
	after, err := c.Texts(ctx, writers)
	return slices.ContainsFunc(after, func(writer string) bool { return slices.Contains(before, writer) }), err
}
