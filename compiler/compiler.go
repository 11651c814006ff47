// Package compiler turns a flow spec into a plan.
//
// YAML goes in. It is parsed with positions, and its names and expressions are
// checked against the columns. A spec that compiles means the same on every engine.
// One that does not gives all its mistakes at once. The packages under internal do the rest:
//
//	planner     picks each strategy, from the flow and the engine's capabilities
//	read        reads a source table
//	reconcile   checks the batch, and gathers the stored events around it
//	tag         matches each event with its neighbours, and forms the versions
//	join        stands for those three in a joined flow
//	merge       writes aux, the target and the change log
//	aggregate   keeps the aggregates in step
//	work        the work tables through which those phases hand events on
//	setup       makes the stored tables
//	maintain    migrate, undo, forget and the other commands, made of the same phases
//	audit       the queries behind explain and show --known-at
//
// batch.go puts the phases of a batch in order, and join.go those of a joined flow.
//
// The spec must list its columns, since no database or input is consulted.
// The package imports no driver, and builds without cgo.
package compiler

import (
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// CompileFile compiles the spec in a file.
func CompileFile(path string) (plan.Plan, error) {
	s, err := spec.Load(path)
	if err != nil {
		return plan.Plan{}, err
	}
	return compile(s, nil)
}

// Compile compiles the text of a spec. The name stands for its file in errors.
func Compile(name string, text []byte) (plan.Plan, error) { return CompileWith(name, text, nil) }

// CompileWith is Compile with values for variables that the spec declares. They come before those of SCD2C_VAR_NAME.
func CompileWith(name string, text []byte, vars map[string]string) (plan.Plan, error) {
	return CompileFor(plan.Dialect{}, name, text, vars)
}

// CompileFor is CompileWith for one engine, so that the plan shows the choices that depend on it.
func CompileFor(d plan.Dialect, name string, text []byte, vars map[string]string) (plan.Plan, error) {
	s, err := spec.Vars(vars).Parse(name, text)
	if err != nil {
		return plan.Plan{}, err
	}
	return compile(s, emit.Sealed(d).Open())
}

func compile(s *spec.Spec, d emit.Dialect) (plan.Plan, error) {
	f, err := s.Resolve(spec.Known{})
	if err != nil {
		return plan.Plan{}, err
	}
	return For(schema.New(f)).Plan(d)
}

// Mistake is one thing wrong with a spec.
type Mistake struct {
	File         string
	Line, Column int    // from 1, in characters; 0 for the file as a whole
	Code         string // stays the same between releases, such as unknown-column
	Message      string
	Hint         string // what to do
}

// Mistakes lists, in source order, those that an error of this package reports.
func Mistakes(err error) []Mistake {
	list, _ := errors.AsType[diag.List](err)
	var mistakes []Mistake
	for _, e := range list {
		at := e.Place
		mistakes = append(mistakes, Mistake{at.File, at.Line, at.Column, e.Code, e.Message, e.Hint})
	}
	return mistakes
}
