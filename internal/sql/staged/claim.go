package staged

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// reserved is in the name of every table and column that is scd2c's own.
const reserved = "__scd2c_"

// The table of claims has a row for each lock. Like the list of outcomes in it, it belongs to the stored format.
var (
	claimLock     = ir.Col("lock_name", ir.Text)
	claimNumber   = ir.Col("commits", ir.BigInt)
	claimToken    = ir.Col("token", ir.Text) // of the last commit, and new for each
	claimDone     = ir.Col("done", ir.Boolean)
	claimOutcomes = ir.Col("outcomes", ir.Text)
)

// Claims is the table that stands in for a flow's locks.
// A lock is named as a table: the target, or that with a reserved ending.
func Claims(lock *ir.Table) *ir.Table {
	lock = cmp.Or(lock.Stem, lock)
	owner, _, _ := strings.Cut(lock.Name, reserved)
	return &ir.Table{
		Schema: lock.Schema, Name: owner + reserved + "claims", Purpose: "the last commit, and whether it is finished",
		Key:     []string{claimLock.Name},
		Columns: ir.Required(claimLock, claimNumber, claimToken, claimDone, claimOutcomes),
	}
}

// claim is a lock's row.
type claim struct {
	exists   bool
	number   int64
	token    string
	open     bool
	outcomes []listing
}

// listing is an outcome as its claim names it. The outcome is in the schema of the claims.
type listing struct {
	Table    string   `json:"table"`
	Key      []string `json:"key"`
	Columns  []string `json:"columns"`
	Replaces bool     `json:"replaces,omitempty"`
	Shown    bool     `json:"shown,omitempty"` // the table is in the target's schema, and that is another

	// Formats 1 and 2 name an Outcome, which is a whole table. Their programs must not take a part for one.
	Outcome string   `json:"outcome,omitempty"`
	Work    string   `json:"work,omitempty"`
	Part    string   `json:"part,omitempty"`
	From    []string `json:"from,omitempty"` // the part's columns, if their names are other

	Spread []value.Column `json:"spread,omitempty"` // set if the table has buckets

	within ir.Expr
}

// claims is what a session knows of its lock.
type claims struct {
	table *ir.Table
	lock  string
	shown string // the target's schema

	looked    bool
	base      claim    // the last commit that the session's reads can have seen whole
	tried     string   // the token of its own last claim
	leftovers []string // the tables beside the claims, among which are other sessions' work tables
	own       string   // tells its work tables from theirs
	fenced    bool     // its last commit only shut other writers out

	foreseen     *result // until a stored table changes
	foreseenRows ir.Relation

	baseToken, ownToken ir.Expr // how a script reads the token of the last commit, and that of its own
}

const overtaken = "another process has written to the flow meanwhile"

// ErrOvertaken says that the session's reads are stale. A new session may try again.
var ErrOvertaken error = diag.Lock.Errorf(overtaken).WithRetry()

// Beside says whose work tables the session makes.
func (s *Session) Beside(lock *ir.Table) {
	s.claims = claims{table: Claims(lock), lock: strings.ToLower(cmp.Or(lock.Stem, lock).Name), shown: lock.Schema,
		own: strings.ToLower(rand.Text()[:8])}
}

// owns reports whether a stored table is surely the flow's own.
func (s *Session) owns(t *ir.Table) bool {
	return s.table != nil && !t.Foreign && (s.outcomeOf(t) != nil || Claims(t).String() == s.table.String())
}

// workPrefix has the number of the last commit. After the next, no other session can still need such a table.
func (c *call) workPrefix() string {
	if c.script {
		return c.anyScript()
	}
	c.lookOnce()
	return fmt.Sprintf("%s%d_%s_", c.anyWork(), c.base.number, c.own)
}

func (s *Session) anyWork() string   { return s.lock + reserved + "work_" }
func (s *Session) anyScript() string { return s.lock + reserved + "script_" }

// anyAside starts the work tables that are in the session's schema, since the flow's was not there.
func (s *Session) anyAside() string {
	return s.lock + reserved + "aside_" + strings.ToLower(s.table.Schema) + "_"
}

func (s *Session) isLock() ir.Expr { return claimLock.Eq(ir.Str(s.lock)) }

// claimWhere is the lock's row, if the conditions hold.
func (s *Session) claimWhere(conditions ...ir.Expr) ir.Relation {
	return ir.Where(s.table.Rows(), s.isLock(), ir.And(conditions...))
}

// lookOnce sets the base of the session, and reports whether the call can go on.
func (c *call) lookOnce() bool {
	if c.table == nil {
		c.err = cmp.Or(c.err, errors.New("internal error: the session has no lock"))
	} else if !c.looked {
		c.base, c.leftovers = c.look()
		c.looked = c.err == nil
	}
	return c.err == nil
}

// look reads the claim, and lists the tables beside it.
func (c *call) look() (last claim, work []string) {
	if c.err == nil {
		work, c.err = c.db.Tables(c.ctx, c.table, c.lock+reserved)
	}
	if !slices.Contains(work, strings.ToLower(c.table.Name)) {
		return last, work
	}
	columns := ir.Tuple{claimNumber, claimToken, claimDone, claimOutcomes}
	c.query(ir.SelectFrom(c.claimWhere(), columns.Outputs()), func(row []value.Value) error {
		last.number, _ = strconv.ParseInt(row[0].Text, 10, 64) // it is a bigint
		last.exists, last.token, last.open = true, row[1].Text, row[2].Text != "true"
		return json.Unmarshal([]byte(row[3].Text), &last.outcomes)
	})
	for _, l := range last.outcomes { // they may have been made since the list
		if name := cmp.Or(l.Work, l.Outcome); strings.HasPrefix(name, c.anyWork()) && !slices.Contains(work, name) {
			work = append(work, name)
		}
	}
	return last, work
}

// present is the claim as it is now.
func (s *Session) present(ctx context.Context) (now claim, err error) {
	err = s.do(ctx, func(c *call) { now, _ = c.look() })
	return now, err
}

// CatchUp makes the session a writer.
// It finishes the last commit if its writer has not, and drops what dead sessions have left.
func (s *Session) CatchUp(ctx context.Context, lock *ir.Table) error {
	s.Beside(lock)
	c := call{Session: s, ctx: ctx}
	if c.lookOnce() && s.base.open {
		c.apply(s.base.outcomes, ir.Str(s.base.token))
		if c.err != nil {
			// Its own writer may have finished it, and dropped the outcomes.
			if now, err := s.present(ctx); err == nil && (!now.open || now.token != s.base.token) {
				return s.CatchUp(ctx, lock)
			}
			return diag.Connection.Errorf("finishing the last commit in %s: %w", s.table, c.err).
				WithHint("run the command again. If a work table was dropped, first roll the flow's tables back to " +
					"their snapshots from before the claim")
		}
	}
	c.dropLeftovers(s.base.number)
	if c.err == nil && !s.base.exists && s.table.Schema != "" {
		c.dropAside()
	}
	return c.err
}

// dropAside drops what a killed dry run has left before the flow's first commit. There is none in a schema that the
// session lacks, or may not list.
func (c *call) dropAside() {
	names, _ := c.db.Tables(c.ctx, &ir.Table{Name: c.anyAside()}, c.anyAside())
	for _, name := range names {
		c.drop(&ir.Table{Name: name})
	}
}

// dropLeftovers drops the work tables of other sessions from before a commit.
// That includes its outcomes, so that no merge of theirs can still be reading when the next commit is applied.
func (c *call) dropLeftovers(before int64) {
	c.leftovers = slices.DeleteFunc(c.leftovers, func(name string) bool {
		rest, isWork := strings.CutPrefix(name, c.anyWork())
		digits, _, _ := strings.Cut(rest, "_")
		number, err := strconv.ParseInt(digits, 10, 64)
		return isWork && err == nil && number < before && c.drop(&ir.Table{Schema: c.table.Schema, Name: name})
	})
}

// DropAllWork drops the session's work tables, and those that dead writers and stopped scripts have left.
func (s *Session) DropAllWork(ctx context.Context, lock *ir.Table) error {
	if err := errors.Join(s.Close(ctx), s.CatchUp(ctx, lock)); err != nil {
		return err
	}
	return s.do(ctx, (*call).dropScripts)
}

// dropScripts first fails the commit of a script that is still running.
func (c *call) dropScripts() {
	c.leftovers = slices.DeleteFunc(c.leftovers, func(name string) bool {
		if !strings.HasPrefix(name, c.anyScript()) {
			return false
		}
		c.reshape(ir.Commit.Step(ir.Drop{Table: &ir.Table{Schema: c.table.Schema, Name: name}}, ""))
		return c.err == nil
	})
}

// Overtaken reports whether another session has claimed a commit since this one caught up.
// Any error since then may come from that.
func (s *Session) Overtaken(ctx context.Context) bool {
	if !s.looked {
		return false
	}
	now, err := s.present(ctx)
	return err == nil && now.token != s.base.token && (now.token != s.tried || s.tried == "")
}

// Unfinished reports whether a commit is claimed, and may be in only some of its tables.
func (s *Session) Unfinished(ctx context.Context) (bool, error) {
	now, err := s.present(ctx)
	return now.open, err
}

// Reshaped reports whether tables may have been dropped or altered since the last commit of rows.
func (s *Session) Reshaped() bool { return s.base.number > 0 && len(s.base.outcomes) == 0 }
