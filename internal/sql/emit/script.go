package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

const scriptLockSeconds = 60

// Script prints a program for a reviewer to read and for the engine's own client to run.
func Script(d Dialect, program ir.Program) string {
	if can := d.Capabilities(); !can.Transactions {
		program = staged.Script(program, can)
	}
	s := script{printer: printer{Dialect: d}, total: map[ir.Phase]int{}, done: map[ir.Phase]int{}}
	for _, step := range slices.Concat(program.Before, program.Transaction, program.After) {
		if step.Purpose != "" {
			s.total[step.Phase]++
		}
	}
	s.add(comment(program.Title + ", for " + d.Name() + ". Written by scd2c."))
	for _, note := range program.Notes {
		s.add("--\n" + comment(note))
	}
	s.add("--\n" + comment("A client must stop at the first error:") + "--   " + d.Client() + "\n")
	if settings := d.Session(program.Home); len(settings) > 0 {
		s.paragraph("the settings that these statements rely on", settings...)
	}
	if statements := d.BeforeRaise(); len(statements) > 0 {
		s.paragraph("to refuse, a step puts its message here, prints it, and breaks a constraint", statements...)
	}
	if lock := d.Lock(program.Target, scriptLockSeconds); lock != "" {
		s.paragraph("one writer at a time", s.refuseUnless(lock, "another process is writing to this flow; try again when it has finished")...)
	}
	s.steps(program.Before)
	if len(program.Transaction) > 0 {
		s.paragraph("everything up to COMMIT happens whole or not at all", "BEGIN")
		s.steps(program.Transaction)
		s.add("\nCOMMIT;\n")
	}
	s.steps(program.After)
	if unlock := d.Unlock(program.Target); unlock != "" {
		s.add("\n" + unlock + ";\n")
	}
	return strings.Join(s.pieces, "")
}

// Queries prints steps that only read, each below its purpose.
func Queries(d Dialect, steps []ir.Step) string {
	s := script{printer: printer{Dialect: d}}
	for _, step := range steps {
		s.paragraph(step.Purpose, s.statement(step.Statement)...)
	}
	return strings.TrimPrefix(strings.Join(s.pieces, ""), "\n")
}

type script struct {
	printer
	pieces      []string // joined once, since a growing buffer would copy a wide flow's SQL many times
	total, done map[ir.Phase]int
}

func (s *script) add(pieces ...string) { s.pieces = append(s.pieces, pieces...) }

func (s *script) paragraph(purpose string, statements ...string) {
	s.add("\n" + comment(purpose))
	s.statements(statements)
}

func (s *script) statements(statements []string) {
	for _, statement := range statements {
		s.add(layOut(statement), ";\n")
	}
}

// steps makes a paragraph of each phase.
func (s *script) steps(steps []ir.Step) {
	for i, step := range steps {
		if i == 0 || step.Phase != steps[i-1].Phase {
			s.add("\n")
		}
		if step.Purpose != "" {
			s.done[step.Phase]++
			s.add(comment(fmt.Sprintf("%s %d/%d: %s", step.Phase, s.done[step.Phase], s.total[step.Phase], step.Purpose)))
		}
		if check, ok := step.Statement.(ir.MustBeEmpty); ok {
			s.statements(s.refusal(check))
		} else {
			s.statements(s.statement(step.Statement))
		}
	}
}
