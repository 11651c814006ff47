package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// A follower never ends, so it makes room for others. A command requests the flow's lock by holding a second one
// while it waits. An embedded database is also left closed now and then.

// requestSuffix has a space, which the lock of no sink has. Earlier releases know the lock by this name.
const requestSuffix = flow.ReservedPrefix + " turn"

func requestFor(lock *ir.Table) *ir.Table {
	return &ir.Table{Schema: lock.Schema, Name: lock.Name + requestSuffix}
}

// ConnectAsWriter connects as the only holder of the lock that the table names, until Close.
func (db *DB) ConnectAsWriter(ctx context.Context, target *ir.Table, what string) (*Conn, error) {
	c := &Conn{db: db, private: true}
	wanted := []*ir.Table{target}
	if db.options.RequestLock {
		wanted = []*ir.Table{requestFor(target), target}
	}
	err := db.waitForLock(ctx, what, func() error {
		for len(c.unlocks) < len(wanted) {
			unlock, err := c.lock(ctx, wanted[len(c.unlocks)])
			if err != nil {
				return err
			} else if unlock == nil {
				return diag.Lock.Errorf("%w to %s", ErrBusy, what).WithRetry().
					WithHint("wait for it to finish or stop it; --wait sets how long to wait")
			}
			c.unlocks = append(c.unlocks, unlock)
		}
		return nil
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
	if c.Embedded() {
		return lockBeside(c.db.file.Path(), target)
	}
	if err := c.resume(ctx); err != nil {
		return nil, err
	}
	if !c.Capabilities().Locks {
		if strings.HasSuffix(target.Name, requestSuffix) {
			return func() {}, nil
		}
		return func() {}, c.CatchUp(ctx, target)
	}
	take, release := c.dialect.Lock(target, 0)
	if taken, err := c.texts(ctx, "SELECT "+take, ir.Boolean); err != nil || !slices.Contains(taken, "true") {
		return nil, err
	}
	// Closing would release it too, but only once the server has noticed.
	return func() { _, _ = c.link.Conn.ExecContext(context.Background(), release) }, nil
}

// lockBeside locks a small file beside an embedded database, which a writer lets go of between batches.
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

// LockRequested reports whether a command has asked for the lock. It leaves an embedded database closed.
func (c *Conn) LockRequested(ctx context.Context, lock *ir.Table) (bool, error) {
	unlock, err := c.lock(ctx, requestFor(lock))
	if unlock != nil {
		unlock()
	}
	return unlock == nil && err == nil, err
}

// AwaitRequests waits until no command asks for the lock any more, however long that takes.
func (db *DB) AwaitRequests(ctx context.Context, lock *ir.Table) error {
	c := &Conn{db: db, private: true}
	defer func() { _ = c.Close() }() // it wrote nothing
	for {
		if wanted, err := c.LockRequested(ctx, lock); !wanted {
			return err
		}
		if err := retry.Sleep(ctx, longestPoll); err != nil {
			return err
		}
	}
}

// Closing a database's file costs a checkpoint, so busy followers keep it for a while, and then leave a gap.
const (
	longestHold = 3 * time.Second
	// Gap is how long a file must stay closed for a waiting process to be sure to see that.
	Gap = longestPoll + 50*time.Millisecond
)

// LeaveGap waits for a Gap if the process has had its embedded database for long. The followers of one
// process all call it before they work, so they all pause together. Work tables are lost.
func (c *Conn) LeaveGap(ctx context.Context) error {
	file := c.db.file
	if file == nil || file.Held() < longestHold {
		return nil
	}
	if err := c.Suspend(); err != nil {
		return err
	}
	for began := time.Now(); file.Held() >= longestHold && retry.Sleep(ctx, 10*time.Millisecond) == nil; {
		if time.Since(began) > longestHold { // another flow's long batch must not hold this one up
			file.Renew()
		}
	}
	return nil
}
