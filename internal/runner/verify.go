package runner

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/scd2c/scd2c/internal/ir"
	"github.com/scd2c/scd2c/internal/lower"
	"github.com/scd2c/scd2c/internal/value"
)

// Finding is one kind of damage, and the keys that have it.
type Finding struct {
	Problem string
	Keys    []string
	More    bool // there are more keys than these
}

// Verdict is the result of Verify.
type Verdict struct {
	Checks   int
	Findings []Finding
	Horizon  []string // where recomputation starts, after a compaction
}

func (v *Verdict) add(step ir.Step, row []value.Value) {
	if len(v.Findings) == 0 || v.Findings[len(v.Findings)-1].Problem != step.Purpose {
		v.Findings = append(v.Findings, Finding{Problem: step.Purpose})
	}
	if last := &v.Findings[len(v.Findings)-1]; len(last.Keys) == lower.MostFindings-1 {
		last.More = true
	} else {
		last.Keys = append(last.Keys, row[0].Text)
	}
}

// VerifySQL prints the checks that Verify makes without files.
func (r *Runner) VerifySQL(ctx context.Context) (sql string, err error) {
	err = r.within(ctx, reading, func(s *session) error {
		f, err := s.live()
		if err == nil {
			sql = s.script(f.Verify())
		}
		return err
	})
	return sql, err
}

// Verify checks the stored tables, and compares the target with a recomputation from the files if there are any.
// It takes no lock, so it trusts a difference only if no batch came in while it looked.
func (r *Runner) Verify(ctx context.Context, files []string, stdin io.Reader, at string) (verdict Verdict, err error) {
	err = r.within(ctx, reading, func(s *session) error {
		f, err := s.live()
		if err != nil {
			return err
		}
		program := f.Verify()
		steps := slices.Concat([]ir.Step{f.CheckOwnership()}, f.CheckIntact(), program.Before, program.Transaction)
		if len(files) > 0 {
			trial, err := s.recomputeFrom(ctx, Job{Files: files, Stdin: stdin, At: at, AllowEmpty: true, Report: func(Summary) {}})
			if err != nil {
				return err
			}
			steps = append(steps, f.Compare(trial))
		}
		if err := ir.Verify(steps); err != nil {
			return err
		}
		for range 3 {
			verdict = Verdict{Horizon: f.Horizon}
			if settled, err := s.runChecks(ctx, steps, &verdict); err != nil || settled {
				return err
			}
		}
		return fmt.Errorf("batches keep coming into %s while it is being checked\nhint: stop the run that writes to it, then verify", f.Target)
	})
	return verdict, err
}

func (s *session) runChecks(ctx context.Context, steps []ir.Step, verdict *Verdict) (settled bool, err error) {
	before, err := s.conn.Number(ctx, s.books.LastBatch())
	if err != nil {
		return false, err
	}
	for _, step := range steps {
		if step.Phase == lower.Checking {
			verdict.Checks++
		}
	}
	failure := s.conn.Run(ctx, steps, verdict.add)
	after, err := s.conn.Number(ctx, s.books.LastBatch())
	if err != nil {
		return false, err
	}
	if before != after && (failure != nil || len(verdict.Findings) > 0) {
		return false, nil
	}
	return true, failure
}

// recomputeFrom applies files to empty stand-ins of the flow's tables.
func (s *session) recomputeFrom(ctx context.Context, job Job) (*lower.Flow, error) {
	f := s.storedFlow()
	f.Horizon, f.Aggregates, f.Columns = nil, nil, slices.Clone(f.Columns)
	for i, c := range f.Columns { // old files have the columns of their day
		f.Columns[i].Found, f.Columns[i].Retired = c.Found || c.Retired || c.Since > 0, false
		f.Columns[i].Since = 0
	}
	trial, err := s.trial(ctx, *f, lower.Options{}, func(live *lower.Flow, t *ir.Table) bool { return t == live.Forgotten })
	if err != nil {
		return nil, err
	}
	u := &run{session: s, Job: job, flow: trial, plans: map[bool]*plans{}, onTrial: true, warned: map[string]bool{}}
	source, err := u.openSource(ctx)
	if err != nil {
		return nil, err
	}
	defer source.close()
	return trial, u.exhaust(ctx, source)
}
