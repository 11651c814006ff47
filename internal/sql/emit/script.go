package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/sql/staged"
)

const scriptLockSeconds = 60

// Begin starts a transaction. One that finds rows by their address must fail if another session changes such a row,
// and so moves it, where it would else have missed the row.
func Begin(byAddress bool) string {
	if byAddress {
		return "BEGIN ISOLATION LEVEL REPEATABLE READ"
	}
	return "BEGIN"
}

// Script prints a program for a reviewer to read and for the engine's own client to run.
func Script(d Dialect, program ir.Program) string {
	if can := d.Capabilities(); !can.Transactions {
		program = staged.Script(program, can)
	}
	s := script{printer: printer{Dialect: d, inScript: true}, total: map[ir.Phase]int{}, done: map[ir.Phase]int{}}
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
	s.paragraph("the settings that these statements rely on", d.Session(program.Home)...)
	s.paragraph("to refuse, a step puts its message here, prints it, and breaks a constraint", d.BeforeRaise()...)
	lock, unlock := d.Lock(program.Target, scriptLockSeconds)
	if lock != "" {
		const message = "another process is writing to this flow; try again when it has finished"
		attempt := "WITH attempt AS " + Block("SELECT "+lock+" AS ok") // so that it is evaluated once
		refused := attempt + " SELECT " + Text(d, message) + " FROM attempt WHERE ok IS NOT TRUE"
		s.paragraph("one writer at a time", d.Raise(refused)...)
	}
	s.steps(program.Before)
	if len(program.Transaction) > 0 {
		s.paragraph("everything up to COMMIT happens whole or not at all", Begin(program.ByAddress))
		s.steps(program.Transaction)
		s.add("\nCOMMIT;\n")
	}
	s.steps(program.After)
	if unlock != "" {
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
	work        []*ir.Table // made since the last clear
}

func (s *script) add(pieces ...string) { s.pieces = append(s.pieces, pieces...) }

func (s *script) paragraph(purpose string, statements ...string) {
	if len(statements) > 0 {
		s.add("\n" + comment(purpose))
		s.statements(statements)
	}
}

func (s *script) statements(statements []string) {
	for _, statement := range statements {
		s.write(layOut(statement))
	}
}

// steps makes a paragraph of each phase.
func (s *script) steps(steps []ir.Step) {
	for i, step := range steps {
		if i == 0 || step.Phase != steps[i-1].Phase {
			s.add("\n")
		}
		work := workMadeBy(step)
		if work != nil && (i == 0 || workMadeBy(steps[i-1]) == nil) {
			s.clear(steps[i:])
		}
		if step.Purpose != "" {
			s.done[step.Phase]++
			number := fmt.Sprintf("%s %d/%d: ", step.Phase, s.done[step.Phase], s.total[step.Phase])
			s.add(comment(number + step.Purpose))
		}
		if create, is := step.Statement.(ir.CreateAs); is && create.Table.Work {
			s.statements(s.Clear([]string{s.table(create.Table)}))
		}
		var statements []string
		if check, ok := step.Statement.(ir.MustBeEmpty); ok {
			statements = s.laidOut(check, s.refusal(check))
		} else if work != nil {
			statements = each(s.create(work, s.work...), layOut)
			s.work = append(s.work, work)
		} else {
			statements = s.whole(step.Statement)
		}
		for _, statement := range statements {
			s.write(statement)
		}
	}
}

func workMadeBy(step ir.Step) *ir.Table {
	if create, is := step.Statement.(ir.Create); is && create.Table.Work {
		return create.Table
	}
	return nil
}

// clear makes way, in one statement, for the work tables that the leading steps make.
func (s *script) clear(steps []ir.Step) {
	var names []string
	s.work = nil
	for ; len(steps) > 0 && workMadeBy(steps[0]) != nil; steps = steps[1:] {
		names = append(names, s.table(workMadeBy(steps[0])))
	}
	if drops := s.Clear(names); len(drops) > 0 {
		s.add(comment("in case this session has made the work tables before"))
		s.statements(drops)
	}
}

// refusal spells a check for a client that cannot look at a result: it fails with the check's message and hint.
func (p printer) refusal(check ir.MustBeEmpty) []string {
	message := ir.OutputsOf(check.Rows)[0]
	message.Expr = ir.Concat(message.Expr, ir.Str("; "+check.Hint))
	if len(message.Expr.Args) == 1 {
		message.Expr = message.Expr.Args[0]
	}
	return p.Raise(p.query(ir.WithOutputs(check.Rows, []ir.Output{message.Expr.As("")})))
}
