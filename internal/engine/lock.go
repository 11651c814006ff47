package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/gofrs/flock"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// ConnectAsWriter connects as the only holder of the lock that the table names, until Close.
func (db *DB) ConnectAsWriter(ctx context.Context, target *ir.Table, what string) (*Conn, error) {
	c := &Conn{db: db, private: true}
	wanted := []*ir.Table{target}
	if db.options.RequestLock {
		wanted = []*ir.Table{requestFor(target), target}
	}
	err := db.waitForLock(ctx, what, func() (held bool, err error) {
		for len(c.unlocks) < len(wanted) {
			unlock, err := c.lock(ctx, wanted[len(c.unlocks)])
			if err != nil {
				return false, err
			} else if unlock == nil {
				return true, diag.Lock.Errorf("%w to %s", ErrBusy, what).WithRetry().
					WithHint("wait for it to finish or stop it; --wait sets how long to wait")
			}
			c.unlocks = append(c.unlocks, unlock)
		}
		return false, nil
	})
	if err == nil {
		err = c.resume(ctx)
	}
	if err != nil {
		_ = c.Close() // err says more
		return nil, err
	}
	return c, nil
}

// lock returns nil if another process holds the lock.
func (c *Conn) lock(ctx context.Context, target *ir.Table) (unlock func(), err error) {
	if path, isFile := c.db.driver.File(); isFile {
		return lockBeside(path, target)
	}
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	if !c.Capabilities().Locks {
		if isRequest(target) {
			return func() {}, nil
		}
		return func() {}, c.CatchUp(ctx, target)
	}
	take, release := c.dialect.Lock(target, 0)
	err = c.QuerySQL(ctx, "SELECT "+take, []value.Type{ir.Boolean}, func(row []value.Value) error {
		if row[0].Text == "true" {
			// Closing would release it too, but only once the server has noticed.
			unlock = func() { _, _ = c.link.Conn.ExecContext(context.Background(), release) }
		}
		return nil
	})
	return unlock, err
}

// lockBeside locks a small file beside a DuckDB file, which a writer lets go of between batches.
func lockBeside(database string, target *ir.Table) (unlock func(), err error) {
	if database == "" {
		return func() {}, nil
	}
	sum := sha256.Sum256([]byte(strings.ToLower(target.String())))
	lock := flock.New(fmt.Sprintf("%s.%x.lock", database, sum[:4]))
	if taken, err := lock.TryLock(); err != nil {
		return nil, diag.Connection.Errorf("cannot write beside %s: %w", database, err).
			WithHint("check that its folder exists and is writable")
	} else if !taken {
		return nil, nil
	}
	// The last holder may have removed the file just after it was opened here.
	held, err := lock.Stat()
	if named, statErr := os.Stat(lock.Path()); err != nil || statErr != nil || !os.SameFile(held, named) {
		return nil, lock.Unlock()
	}
	return func() {
		_ = os.Remove(lock.Path()) // a file that stays behind does no harm
		_ = lock.Unlock()
	}, nil
}
