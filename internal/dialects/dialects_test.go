package dialects

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// constants has a value of every type.
var constants = []ir.Expr{
	ir.True,
	ir.Lit("7", value.Int.Type()),
	ir.Int(7),
	ir.Lit("1.50", value.DecimalType(5, 2)),
	ir.Lit("1.5", ir.Double),
	ir.Str("it's"),
	ir.Lit("a\tb\\", value.Varchar(9)),
	ir.Lit("2024-02-29", value.Date.Type()),
	ir.Lit("23:59:59", value.Time.Type()),
	ir.Lit("2024-02-29T12:00:00", value.Timestamp.Type()),
	ir.Lit("2024-02-29T12:00:00Z", ir.Instant),
	ir.Lit("123e4567-e89b-12d3-a456-426614174000", value.UUID.Type()),
	ir.Lit(`{"a":1}`, value.JSON.Type()),
	ir.Lit("\x00\xff", value.Blob.Type()),
}

var (
	id, name = ir.Col("id", ir.BigInt), ir.Col("name", ir.Text)
	stored   = &ir.Table{Name: "stored", Key: []string{"id"}, Columns: ir.Required(id, name), Guarded: true}
	work     = &ir.Table{Name: "work", Key: []string{"id"}, Columns: ir.Required(id, name), Work: true}
)

// operations applies every operator, to each type that it takes. The operands are columns, where they may be.
func operations() (all []ir.Expr) {
	add := func(t value.Type, args []ir.Expr, ops ...ir.Op) {
		for _, op := range ops {
			all = append(all, ir.Call(op, t, args...))
		}
	}
	text, test, frame := ir.Col("a", ir.Text), ir.Col("a", ir.Boolean), &ir.Frame{Name: "w"}
	for _, constant := range constants {
		t := constant.Type
		a, b := ir.Col("a", t), ir.Col("b", t).Else(constant)
		all = append(all, a, constant, ir.Null(t), ir.Tuple{a, b}.Order(ir.OpLt, ir.Tuple{b, a}))
		add(ir.Boolean, ir.Tuple{b, a}, ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpSame, ir.OpDiffers)
		add(ir.Boolean, ir.Tuple{b, a, constant}, ir.OpIn, ir.OpBetween)
		add(ir.Boolean, ir.Tuple{a, b}, ir.OpSeeks)
		add(ir.Boolean, ir.Tuple{a}, ir.OpIsNull, ir.OpNotNull)
		add(t, ir.Tuple{a, b}, ir.OpCoalesce, ir.OpNullIf, ir.OpHighest, ir.OpLowest, ir.OpGreatest, ir.OpRow)
		add(t, ir.Tuple{test, a, b}, ir.OpCase)
		add(t, ir.Tuple{a, constant, b, ir.Null(t)}, ir.OpCaseOf)
		add(t, ir.Tuple{a}, ir.OpMin, ir.OpMax, ir.OpCast)
		add(ir.BigInt, ir.Tuple{a}, ir.OpCount, ir.OpCountDistinct)
		add(ir.BigInt, ir.Tuple{id, a, b}, ir.OpQuickHash)
		add(ir.Text, ir.Tuple{a}, ir.OpText, ir.OpRawText, ir.OpFloatText, ir.OpCast)
		all = append(all, frame.Apply(ir.OpLag, a), frame.Apply(ir.OpLead, a), frame.Apply(ir.OpFirst, a),
			frame.Apply(ir.OpMax, a))
		if t.Kind != value.Blob {
			add(t, ir.Tuple{text}, ir.OpRead, ir.OpCast)
			add(ir.Boolean, ir.Tuple{text, ir.Null(t)}, ir.OpFits)
		}
		if t.IsNumber() || t.IsMoment() {
			add(t, ir.Tuple{text}, ir.OpParse)
		}
		if t.IsNumber() {
			sum := ir.Plus(a, constant)
			add(t, ir.Tuple{sum, b}, ir.OpAdd, ir.OpSubtract, ir.OpMultiply, ir.OpDivide, ir.OpQuotient, ir.OpRemainder)
			add(t, ir.Tuple{sum}, ir.OpDivisor, ir.OpFinite, ir.OpAbs, ir.OpFloor, ir.OpCeil, ir.OpSum, ir.OpAsFloat)
			add(t, ir.Tuple{a, ir.Int(1)}, ir.OpRound)
			add(value.DecimalType(value.MaxPrecision, 2), ir.Tuple{a}, ir.OpSum, ir.OpCast)
			add(value.DecimalType(value.MaxPrecision, 2), ir.Tuple{a, b}, ir.OpMultiply)
			add(ir.Double, ir.Tuple{a}, ir.OpCast)
			add(ir.Text, ir.Tuple{sum}, ir.OpText)
		}
		if t.IsMoment() {
			add(ir.BigInt, ir.Tuple{a}, ir.OpYear, ir.OpMonth, ir.OpDay, ir.OpMicros)
			add(t, ir.Tuple{ir.Str("week"), a}, ir.OpDateTrunc)
			add(t, ir.Tuple{a, ir.Plus(id, id)}, ir.OpAddMicros)
			add(ir.Instant, ir.Tuple{a}, ir.OpCast)
			add(ir.Boolean, ir.Tuple{a}, ir.OpRealDay)
		}
	}
	add(ir.Boolean, ir.Tuple{test, ir.Or(test, id.IsNull())}, ir.OpAnd, ir.OpOr)
	add(ir.Boolean, ir.Tuple{id.Eq(id)}, ir.OpNot)
	add(ir.Boolean, ir.Tuple{text, ir.Str("[a-f]")}, ir.OpLike, ir.OpFinds)
	add(ir.Boolean, ir.Tuple{text, ir.Int(9)}, ir.OpOverlong)
	add(ir.Text, ir.Tuple{text}, ir.OpLower, ir.OpUpper, ir.OpTrim, ir.OpSHA256, ir.OpLowerName, ir.OpTableName)
	add(ir.BigInt, ir.Tuple{text}, ir.OpLength, ir.OpHexValue)
	add(ir.Text, ir.Tuple{text, ir.Int(2)}, ir.OpSubstring, ir.OpRight)
	add(ir.Text, ir.Tuple{ir.Str(","), text, name}, ir.OpConcat, ir.OpList)
	add(ir.Text, slices.Repeat(ir.Tuple{text}, 130), ir.OpConcat, ir.OpList)
	add(ir.Text, ir.Tuple{text, ir.Str("-"), name}, ir.OpReplace)
	add(ir.Text, ir.Tuple{text, ir.Str("--"), ir.Int(2)}, ir.OpSplitPart)
	add(value.Blob.Type(), ir.Tuple{text}, ir.OpRawBytes)
	add(ir.Instant, nil, ir.OpNow)
	add(ir.Text, nil, ir.OpSchema)
	add(ir.Text, nil, ir.OpUnique)
	long := ir.Call(ir.OpCoalesce, ir.Double, slices.Repeat(ir.Tuple{ir.Col("a", ir.Double)}, 30)...)
	add(ir.Double, ir.Tuple{long}, ir.OpFinite, ir.OpDivisor)
	add(ir.BigInt, ir.Tuple{id, long}, ir.OpQuotient)
	add(ir.Text, ir.Tuple{long.AsText(), ir.Str("-"), ir.Int(2)}, ir.OpSplitPart)
	first := ir.Sort{Input: ir.SelectFrom(stored.Rows(), ir.Tuple{id}.Outputs()), Limit: 1}
	add(ir.Boolean, ir.Tuple{id, ir.Scalar(first)}, ir.OpAmong)
	other := &ir.Table{Schema: "Shop", Name: "Other"}
	return append(all, ir.Scalar(first), ir.Count(), frame.RowNumber(), stored.Listed(), other.Listed(stored),
		other.IsListedRow(), ir.CatalogColumn, ir.Expr{Op: ir.OpRowID, Of: "t", Name: "rowid"}, ir.Var("v", ir.Instant))
}

func statements() []ir.Statement {
	everyType := &ir.Table{Name: "every_type", Key: stored.Key, Columns: ir.Required(id)}
	for i, constant := range constants {
		everyType.Columns = append(everyType.Columns, ir.Optional(ir.Col(string(rune('a'+i)), constant.Type))...)
	}
	rows, sameKey := ir.SelectFrom(work.Rows(), work.All().Outputs()), id.In(ir.Written).Eq(id.In(ir.Given))
	insert, remove := ir.Insert{Into: stored, Rows: rows}, ir.Delete{From: stored, Using: work, Where: sameKey}
	alter := func(do ir.Alteration) ir.Alter {
		return ir.Alter{Table: stored, Do: do, Column: stored.Columns[1], Was: "id", WasType: ir.BigInt,
			Present: stored.All().Names()}
	}
	fill := ir.InsertInto(work, stored.Rows(), work.All().Outputs())
	return []ir.Statement{
		ir.Combine([]ir.Step{{Statement: fill}, {Statement: insert}}, nil),
		ir.CreateSchema{Name: "shop"},
		ir.Create{Table: everyType},
		ir.CreateAs{Table: stored, Rows: rows},
		ir.Create{
			Table: &ir.Table{Name: "view", View: rows},
		},
		ir.Drop{Table: stored}, ir.Move{From: stored, To: stored},
		ir.AddIndex{Table: stored, Index: ir.Index{Name: "by_name", Column: "name"}},
		ir.DropIndex{Table: stored, Index: ir.Index{Name: "by_name", Column: "name"}},
		ir.Merge{Into: stored, Rows: rows},
		alter(ir.AddColumn),
		alter(ir.DropColumn),
		alter(ir.RenameColumn),
		alter(ir.RetypeColumn),
		insert,
		remove,
		ir.Replace{Old: remove, New: insert, Overwritten: ir.False},
		ir.Update{Table: stored, From: work.As(ir.Given), Where: sameKey, Set: ir.Set(name, name.In(ir.Given))},
		ir.AssignTotal(ir.Var("most", ir.BigInt), work.Rows(), ir.Max(id)),
		ir.Refuse(work.Rows(), nil, "a hint", name),
		ir.Query{Rows: rows},
		ir.RowSecurity{Applies: true},
	}
}

// declared lists what the source of package ir declares, so that nothing new can be left out of these tests.
func declared(t *testing.T, pattern string) (names []string) {
	t.Helper()
	paths, _ := filepath.Glob("../core/ir/*.go")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	if len(names) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return names
}

func TestTheSamplesAreComplete(t *testing.T) {
	for _, op := range declared(t, `\bOp = "(.+?)"`) {
		if !slices.ContainsFunc(operations(), func(e ir.Expr) bool { return string(e.Op) == op }) {
			t.Errorf("no sample has the operator %s", op)
		}
	}
	for _, kind := range declared(t, `func \((?:s )?(\w+)\) Access\(\)`) {
		if !slices.ContainsFunc(statements(), func(s ir.Statement) bool { return reflect.TypeOf(s).Name() == kind }) {
			t.Errorf("no sample is the statement %s", kind)
		}
	}
	for kind := value.Boolean; kind <= value.Blob; kind++ {
		if !slices.ContainsFunc(constants, func(e ir.Expr) bool { return e.Type.Kind == kind }) {
			t.Errorf("no sample is a %s", kind.Type())
		}
	}
}

var quotedText, placeholder = regexp.MustCompile(`'[^']*'`), regexp.MustCompile(`[$@][0-9*TO]|%!`)

func checkSQL(t *testing.T, what string, print func() string) {
	t.Helper()
	defer func() {
		if failure := recover(); failure != nil {
			t.Errorf("%s: %v", what, failure)
		}
	}()
	sql := print()
	code := quotedText.ReplaceAllString(sql, "''")
	if sql == "" || placeholder.MatchString(code) || strings.Count(code, "(") != strings.Count(code, ")") {
		t.Errorf("%s is spelled %q", what, sql)
	}
}

func eachDialect(t *testing.T, test func(*testing.T, emit.Dialect)) {
	for _, d := range All() {
		t.Run(d.Name(), func(t *testing.T) { test(t, emit.Sealed(d).Open()) })
	}
}

func TestEveryDialectSpellsEveryOperator(t *testing.T) {
	eachDialect(t, func(t *testing.T, d emit.Dialect) {
		for _, e := range operations() {
			if e.Op != ir.OpVariable || d.Capabilities().Variables {
				checkSQL(t, string(e.Op)+" as "+e.Type.String(), func() string { return emit.Expression(d, e) })
			}
		}
	})
}

func TestEveryDialectSpellsEveryStatement(t *testing.T) {
	eachDialect(t, func(t *testing.T, d emit.Dialect) {
		for _, s := range statements() {
			program := ir.Program{Title: "A test", Target: stored, Home: []*ir.Table{stored}}
			program.Before = []ir.Step{ir.Prepare.Step(ir.Create{Table: work}, "")}
			program.Transaction = []ir.Step{ir.Tag.Step(s, "the step")}
			checkSQL(t, reflect.TypeOf(s).Name(), func() string { return emit.Script(d, program) })
		}
	})
}

// A driver would decode a value of the engine's own JSON type, and round its numbers.
func TestJSONIsAskedForAsText(t *testing.T) {
	eachDialect(t, func(t *testing.T, d emit.Dialect) {
		column := ir.Col("a", value.JSON.Type())
		got, want := emit.Expression(d, ir.Call(ir.OpText, column.Type, column)), emit.Expression(d, column.AsText())
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

// Package staged stands in for the other three only where it runs every step.
func TestAnEngineWithTransactionsHasWhatStepsRelyOn(t *testing.T) {
	eachDialect(t, func(t *testing.T, d emit.Dialect) {
		if can := d.Capabilities(); can.Transactions && (!can.TemporaryTables || !can.Variables || !can.Locks) {
			t.Errorf("it has only %+v", can)
		}
	})
}

func TestOfAddress(t *testing.T) {
	for address, want := range map[string]string{
		"shop.duckdb": "duckdb", "PostgreSQL://me@host/shop": "postgres", "tidb://me@host/shop": "tidb",
	} {
		if d, err := OfAddress(address); err != nil || d.Name() != want {
			t.Errorf("%s: got %v, want %s", address, err, want)
		}
	}
	if _, err := Named("postgress"); err == nil || !strings.Contains(err.Error(), `did you mean "postgres"?`) {
		t.Errorf("got %v", err)
	}
}
