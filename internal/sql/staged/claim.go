package staged

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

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

// listing is an outcome as its claim names it. Both tables are in the schema of the claims.
type listing struct {
	Table    string   `json:"table"`
	Outcome  string   `json:"outcome"`
	Key      []string `json:"key"`
	Columns  []string `json:"columns"`
	Replaces bool     `json:"replaces,omitempty"`
}

// claims is what a session knows of its lock.
type claims struct {
	table *ir.Table
	lock  string

	looked    bool
	base      claim    // the last commit that the session's reads can have seen whole
	tried     string   // the token of its own last claim
	leftovers []string // the work tables of other sessions
	own       string   // tells its work tables from theirs
	fenced    bool     // its last commit only shut other writers out
}

const overtaken = "another process has written to the flow meanwhile"

// ErrOvertaken says that the session's reads are stale. A new session may try again.
var ErrOvertaken error = diag.Lock.Errorf(overtaken).WithRetry()

// Beside says whose work tables the session makes.
func (s *Session) Beside(lock *ir.Table) {
	s.claims = claims{table: Claims(lock), lock: strings.ToLower(lock.Name), own: strings.ToLower(rand.Text()[:8])}
}

// workPrefix has the number of the last commit. After the next, no other session can still need such a table.
func (s *Session) workPrefix(ctx context.Context) (string, error) {
	if s.script {
		return s.lock + reserved + "script_", nil
	}
	err := s.lookOnce(ctx)
	return fmt.Sprintf("%s%d_%s_", s.anyWork(), s.base.number, s.own), err
}

func (s *Session) anyWork() string { return s.lock + reserved + "work_" }

func (s *Session) isLock() ir.Expr { return claimLock.Eq(ir.Str(s.lock)) }

// claimWhere is the lock's row, if the conditions hold.
func (s *Session) claimWhere(conditions ...ir.Expr) ir.Relation {
	return ir.Where(s.table.Rows(), s.isLock(), ir.And(conditions...))
}

func (s *Session) lookOnce(ctx context.Context) (err error) {
	if s.table == nil {
		return errors.New("internal error: the session has no lock")
	}
	if !s.looked {
		s.base, s.leftovers, err = s.look(ctx)
		s.looked = err == nil
	}
	return err
}

// look reads the claim, and lists the work tables.
func (s *Session) look(ctx context.Context) (c claim, work []string, err error) {
	prefix, claims, hasClaims := s.anyWork(), strings.ToLower(s.table.Name), false
	names := func(where ...ir.Expr) ir.Relation {
		return ir.SelectFrom(ir.Where(ir.CatalogTables.Rows(), where...), ir.Tuple{ir.CatalogTable}.Outputs())
	}
	// The claims are asked for by name, since a catalog's list may misspell an unusual one.
	isWork := ir.Prefix(ir.CatalogTable, int64(utf8.RuneCountInString(prefix))).Eq(ir.Str(prefix))
	tables := ir.Union{Inputs: []ir.Relation{names(s.table.Listed()), names(s.table.InSchema(), isWork)}}
	err = s.db.Query(ctx, tables, func(row []value.Value) {
		if name := row[0].Text; name == claims {
			hasClaims = true
		} else {
			work = append(work, name)
		}
	})
	if err != nil || !hasClaims {
		return c, work, err
	}
	var outcomes string
	columns := ir.Tuple{claimNumber, claimToken, claimDone, claimOutcomes}
	err = s.db.Query(ctx, ir.SelectFrom(s.claimWhere(), columns.Outputs()), func(row []value.Value) {
		c.number, _ = strconv.ParseInt(row[0].Text, 10, 64) // it is a bigint
		c.exists, c.token, c.open, outcomes = true, row[1].Text, row[2].Text != "true", row[3].Text
	})
	if err == nil && c.exists {
		err = json.Unmarshal([]byte(outcomes), &c.outcomes)
	}
	return c, work, err
}

// CatchUp makes the session a writer.
// It finishes the last commit if its writer has not, and drops what dead sessions have left.
func (s *Session) CatchUp(ctx context.Context, lock *ir.Table) error {
	s.Beside(lock)
	if err := s.lookOnce(ctx); err != nil {
		return err
	}
	if s.base.open {
		if err := s.apply(ctx, s.base.outcomes, ir.Str(s.base.token)); err != nil {
			// Its own writer may have finished it, and dropped the outcomes.
			if now, _, lookErr := s.look(ctx); lookErr == nil && (!now.open || now.token != s.base.token) {
				return s.CatchUp(ctx, lock)
			}
			return diag.Connection.Errorf("finishing the last commit in %s: %w", s.table, err).
				WithHint("run the command again. If a work table was dropped, first roll the flow's tables back to " +
					"their snapshots from before the claim")
		}
	}
	return s.dropLeftovers(ctx, s.base.number)
}

// dropLeftovers drops the work tables of other sessions from before a commit.
// That includes its outcomes, so that no merge of theirs can still be reading when the next commit is applied.
func (s *Session) dropLeftovers(ctx context.Context, before int64) error {
	var left []string
	for _, name := range s.leftovers {
		digits, _, _ := strings.Cut(strings.TrimPrefix(name, s.anyWork()), "_")
		if number, err := strconv.ParseInt(digits, 10, 64); err != nil || number >= before {
			left = append(left, name)
		} else if err := s.drop(ctx, &ir.Table{Schema: s.table.Schema, Name: name}); err != nil {
			return err
		}
	}
	s.leftovers = left
	return nil
}

// Overtaken reports whether another session has claimed a commit since this one caught up.
// Any error since then may come from that.
func (s *Session) Overtaken(ctx context.Context) bool {
	if !s.looked {
		return false
	}
	now, _, err := s.look(ctx)
	return err == nil && now.token != s.base.token && (now.token != s.tried || s.tried == "")
}

// Unfinished reports whether a commit is claimed, and may be in only some of its tables.
func (s *Session) Unfinished(ctx context.Context) (bool, error) {
	now, _, err := s.look(ctx)
	return now.open, err
}

// Reshaped reports whether tables may have been dropped or altered since the last commit of rows.
func (s *Session) Reshaped() bool { return s.base.number > 0 && len(s.base.outcomes) == 0 }
