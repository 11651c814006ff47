package engine

import (
	"context"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/retry"
)

// A follower never ends, so it makes room for others. A command asks for the flow by holding a
// second lock, the turn, while it waits for the flow's. A DuckDB file is left closed now and then.

// requestSuffix has a space, which the lock of no sink has.
const requestSuffix = flow.ReservedPrefix + " turn"

func requestFor(lock *ir.Table) *ir.Table {
	return &ir.Table{Schema: lock.Schema, Name: lock.Name + requestSuffix}
}

func isRequest(lock *ir.Table) bool { return strings.HasSuffix(lock.Name, requestSuffix) }

// LockRequested reports whether a command has asked for the lock. It leaves a DuckDB file closed.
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

// Closing a DuckDB file costs a checkpoint, so busy followers keep it for a while, and then leave a gap.
const (
	longestHold = 3 * time.Second
	// Gap is how long a file must stay closed for a waiting process to be sure to see that.
	Gap = longestPoll + 50*time.Millisecond
)

// SharedFile is the Driver of a file that only one process can have open, for all of its connections.
type SharedFile interface {
	// Held is how long this process has had the file without a Gap, or 0 after one.
	Held() time.Duration
	// Renew starts that count again.
	Renew()
}

// LeaveGap waits for a Gap if the process has had its DuckDB file for long. The followers of one
// process all call it before they work, so they all pause together. Work tables are lost.
func (c *Conn) LeaveGap(ctx context.Context) error {
	file, shared := c.db.driver.(SharedFile)
	if !shared || file.Held() < longestHold {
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
