package inspect

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/joiner"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Finding is one kind of damage, and the keys that have it.
type Finding struct {
	Problem string   `json:"problem"`
	Keys    []string `json:"keys"`
	More    bool     `json:"more"` // there are more keys than these
}

// String lists the keys below the problem.
func (f Finding) String() string {
	text := f.Problem + ":"
	for _, key := range f.Keys {
		text += "\n  " + strings.ReplaceAll(key, "\n", `\n`)
	}
	if f.More {
		text += "\n  and more"
	}
	return text
}

// Verdict is the result of Verify.
type Verdict struct {
	Checks   int
	Findings []Finding
	Horizon  []string // where recomputation starts, after a compaction
	Outdated bool     // the history may follow a rule that has since been corrected
	Behind   []joiner.Pending
}

// Add takes in a row of one of the checks.
func (v *Verdict) Add(step ir.Step, row []value.Value) {
	if len(v.Findings) == 0 || v.Findings[len(v.Findings)-1].Problem != step.Purpose {
		v.Findings = append(v.Findings, Finding{Problem: step.Purpose})
	}
	if last := &v.Findings[len(v.Findings)-1]; len(last.Keys) == program.MostFindings-1 {
		last.More = true
	} else {
		last.Keys = append(last.Keys, row[0].Text)
	}
}

// verifying is reading, without the tables that a flow of format 1 lacks until its next write.
func verifying(ctx context.Context, config session.Config, f func(*session.Session, *schema.Layout) error) error {
	return reading(ctx, config, func(s *session.Session, l *schema.Layout) error {
		if _, err := s.LiveJoin(); err != nil {
			return err
		}
		catalog, err := s.Conn.Catalog(ctx, l.Needed()...)
		if err != nil {
			return err
		}
		for _, a := range l.Aggregates {
			if !catalog.Has(a.Distinct) {
				a.Distinct = nil
			}
		}
		return f(s, l)
	})
}

// VerifySQL prints the checks that Verify makes without files.
func VerifySQL(ctx context.Context, config session.Config) (sql string, err error) {
	err = verifying(ctx, config, func(s *session.Session, l *schema.Layout) error {
		sql = s.Script(compiler.For(l).Verify())
		return nil
	})
	return sql, err
}

// Verify checks the stored tables, and compares the target with a recomputation from the files if there are any.
func Verify(ctx context.Context, config session.Config, files []string, stdin io.Reader, at string) (Verdict, error) {
	return verify(ctx, config, func(s *session.Session, l *schema.Layout) ([]ir.Step, error) {
		if len(files) == 0 {
			return nil, nil
		} else if l.Flow.IsJoined() {
			return nil, s.NoEvents("verify with files")
		}
		f := trialFlow(s)
		for i, c := range s.StoredFlow().Columns { // old files have the columns of their day
			f.Columns[i].Found, f.Columns[i].Retired = c.Found || c.Retired || c.Since > 0, false
		}
		trial, err := recompute(ctx, s, f, runner.Job{Files: files, Stdin: stdin, At: at})
		if err != nil {
			return nil, err
		}
		return []ir.Step{compiler.For(l).Compare(trial)}, nil
	})
}

// VerifySource checks the stored tables, and compares the current rows with source.table as it is now.
func VerifySource(ctx context.Context, config session.Config) (Verdict, error) {
	if config.Spec.Settings.Source.Table.Name == "" {
		return Verdict{}, diag.Spec.Errorf("--source compares with source.table, and the spec has none").
			WithHint("leave it out, and name the feed's files")
	}
	return verify(ctx, config, func(s *session.Session, l *schema.Layout) ([]ir.Step, error) {
		f, job := trialFlow(s), runner.Job{}
		f.OnNewColumn = flow.IgnoreNewColumns
		if f.Snapshots() && f.VersionFrom == "" { // any version will do, and this is both a date and a number
			job.At = time.Now().UTC().Format("20060102")
		}
		trial, err := recompute(ctx, s, f, job)
		if err != nil {
			return nil, err
		}
		return compiler.For(l).CompareSource(trial), nil
	})
}

// comparison prepares the checks of the target against its input.
type comparison func(*session.Session, *schema.Layout) ([]ir.Step, error)

// verify takes no lock, so it trusts a difference only if no batch came in while it looked.
func verify(ctx context.Context, config session.Config, compare comparison) (verdict Verdict, err error) {
	err = verifying(ctx, config, func(s *session.Session, f *schema.Layout) error {
		checks := compiler.For(f).Verify()
		compared, err := compare(s, f)
		if err != nil {
			return err
		}
		steps := slices.Concat(compiler.For(f).CheckTables(), checks.Before, checks.Transaction, compared)
		if err := ir.Verify(steps); err != nil {
			return err
		}
		for range 3 {
			verdict = Verdict{Horizon: f.Flow.Horizon, Outdated: s.State.Outdated()}
			settled, err := runChecks(ctx, s, steps, &verdict)
			if err == nil && settled && f.Flow.IsJoined() {
				verdict.Behind, err = joiner.Behind(ctx, s, f)
			}
			if err != nil || settled {
				return err
			}
		}
		return diag.Lock.Errorf("batches keep coming into %s while it is being checked", f.Flow.Target).
			WithHint("stop the run that writes to it, then verify").WithRetry()
	})
	return verdict, err
}

var errUnfinished = diag.Lock.Errorf("the flow's last commit is in only some of its tables").
	WithHint("wait for its writer; if that has died, scd2c run finishes it").WithRetry()

func runChecks(ctx context.Context, s *session.Session, steps []ir.Step, verdict *Verdict) (settled bool, err error) {
	before, err := s.Store().LastBatch(ctx)
	if err != nil {
		return false, err
	}
	for _, step := range steps {
		if step.Phase == program.Verifying {
			verdict.Checks++
		}
	}
	failure := s.Conn.Run(ctx, steps, verdict.Add)
	isWrong := failure != nil || len(verdict.Findings) > 0
	if isWrong {
		if unfinished, err := s.Conn.Unfinished(ctx); err != nil || unfinished {
			return false, cmp.Or[error](err, errUnfinished)
		}
	}
	after, err := s.Store().LastBatch(ctx)
	if err != nil || isWrong && before != after {
		return false, err
	}
	return true, failure
}

// trialFlow is the stored flow as if it began now.
func trialFlow(s *session.Session) *flow.Flow {
	f := s.StoredFlow()
	f.Horizon, f.Aggregates, f.Columns = nil, nil, slices.Clone(f.Columns)
	for i := range f.Columns {
		f.Columns[i].Since = 0
	}
	return f
}

// recompute applies a job to empty scratch copies of the flow's tables.
func recompute(ctx context.Context, s *session.Session, f *flow.Flow, job runner.Job) (*schema.Layout, error) {
	job.AllowEmpty, job.AllowDeletes = true, true
	trial, err := s.Scratch(ctx, *f, func(live *schema.Layout, t *ir.Table) bool { return t == live.Meta.Forgotten })
	if err != nil {
		return nil, err
	}
	return trial, runner.Replay(ctx, s, job, trial)
}
