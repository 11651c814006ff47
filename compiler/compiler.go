// Package compiler turns a flow spec into a plan.
//
// YAML goes in. It is parsed with positions, and its names and expressions are
// checked against the columns. The planner (planner.go) then picks a strategy for each
// phase, and the packages under internal, one for each phase, lower the plan to
// relational steps. batch.go puts those in order. A spec that compiles means the same
// on every engine. One that does not gives all its mistakes at once.
//
// The spec must list its columns, since no database or input is consulted.
// The package imports no driver, and builds without cgo.
package compiler

import (
	"errors"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// CompileFile compiles the spec in a file.
func CompileFile(path string) (plan.Plan, error) { return compile(spec.Load(path)) }

// Compile compiles the text of a spec. The name stands for its file in errors.
func Compile(name string, text []byte) (plan.Plan, error) { return compile(spec.Parse(name, text)) }

// CompileWith is Compile with values for variables that the spec declares. They come before those of SCD2C_VAR_NAME.
func CompileWith(name string, text []byte, vars map[string]string) (plan.Plan, error) {
	return compile(spec.Vars(vars).Parse(name, text))
}

func compile(s *spec.Spec, err error) (plan.Plan, error) {
	if err != nil {
		return plan.Plan{}, err
	}
	f, err := s.Resolve(spec.Known{})
	if err != nil {
		return plan.Plan{}, err
	}
	return For(schema.New(f)).Plan()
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
		mistakes = append(mistakes, Mistake{e.Place.File, e.Place.Line, e.Place.Column, e.Code, e.Message, e.Hint})
	}
	return mistakes
}
