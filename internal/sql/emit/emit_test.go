package emit

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// plain is the least that a dialect must answer, with one spelling of its own.
type plain struct {
	Standard
	can ir.Capabilities
}

func (plain) Guard(string) Guard                         { return Guard{} }
func (plain) Fits(Call, value.Type) string               { return "" }
func (plain) Name() string                               { return "plain" }
func (plain) Client() string                             { return "client" }
func (d plain) Capabilities() ir.Capabilities            { return d.can }
func (plain) Literal(text string, _ value.Type) string   { return Quoted(text, "U&", `\%04x`) }
func (plain) CastType(t value.Type) string               { return t.String() }
func (plain) ColumnType(_ *ir.Table, c ir.Column) string { return c.Type.String() }
func (plain) Retype(ir.Alter, string, string) string     { return "" }
func (plain) Assign(variable, to string, _ bool) string  { return "SET " + variable + " = " + to }
func (plain) Raise(query string) []string                { return []string{"RAISE " + query} }
func (plain) Spell(c Call) string {
	return (&Templates{Ops: map[ir.Op]string{ir.OpQuotient: "f($1, @1, $2, '$O$')::$T"}}).Spell(c)
}

var (
	id, name = ir.Col("id", ir.BigInt), ir.Col(`na"me`, ir.Text)
	people   = &ir.Table{Schema: "shop", Name: "people", Key: []string{"id"}, Columns: ir.Required(id, name)}
	incoming = &ir.Table{Name: "incoming", Columns: people.Columns, Work: true}
)

func TestExpressions(t *testing.T) {
	price := ir.Col("price", value.DecimalType(5, 2))
	quotient := ir.Call(ir.OpQuotient, ir.BigInt, ir.Plus(id, id), ir.Str("$1 @2"))
	for want, e := range map[string]ir.Expr{
		`("id" IS NULL OR "id" = "id") AND NOT ("id" < "id")`: ir.And(ir.Or(id.IsNull(), id.Eq(id)), ir.Not(id.Lt(id))),
		`"id" - ("id" - "id")`:                                ir.Minus(id, ir.Minus(id, id)),
		`CAST("price" AS decimal(38,2)) + '1'`:                ir.Plus(price, ir.Int(1)),
		`CASE WHEN "id" IS NULL THEN "na""me" END`:            ir.When(id.IsNull(), name),
		`(U&'it''s\000a' || CAST("id" AS text))`:              ir.Concat(ir.Str("it's\n"), id.AsText()),
		// An operand that looks like a placeholder stays as it is.
		`f("id" + "id", ("id" + "id"), '$1 @2', 'div$')::bigint`: quotient,
	} {
		if got := Expression(plain{}, e); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestStatements(t *testing.T) {
	all, sameKey := people.All().Outputs(), id.In(ir.Written).Eq(id.In(ir.Given))
	retype := ir.Alter{Table: people, Do: ir.RetypeColumn, Column: people.Columns[0], Present: people.All().Names()}
	insert := ir.InsertInto(people, incoming.Rows(), all)
	const rewrite = `CREATE OR REPLACE TABLE "shop"."people" AS SELECT CAST("id" AS bigint) AS "id", "na""me"`
	for want, s := range map[string]ir.Statement{
		`INSERT INTO "shop"."people" ("id", "na""me") SELECT * FROM "incoming"`: insert,
		`DELETE FROM "shop"."people" AS t USING "incoming" AS s WHERE t."id" = s."id"`: ir.Delete{
			From: people, Using: incoming, Where: sameKey,
		},
		// The columns of a stored table may be in another order, and a query's name must not hide a table's.
		`WITH "people_" AS (SELECT "id", "na""me" FROM "shop"."people") SELECT * FROM "people_"`: ir.Query{
			Rows: ir.SelectFrom(ir.With("people", ir.SelectFrom(people.Rows(), all)), all),
		},
		rewrite + ` FROM "shop"."people"`: retype,
	} {
		if got := strings.Join(Statement(plain{}, s), ";"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAScriptPutsEachStepBelowItsPurpose(t *testing.T) {
	add := ir.InsertInto(people, nil, ir.Tuple{ir.Int(1), ir.Str("Ann")}.As(people.All()))
	p := ir.Program{Title: "A test", Target: people, Transaction: []ir.Step{ir.Tag.Step(add, "add\nAnn")}}
	const want = "\nBEGIN;\n\n-- tag 1/1: add Ann\nINSERT INTO "
	script := Script(plain{can: ir.Capabilities{Transactions: true}}, p)
	if !strings.Contains(script, want) || !strings.HasSuffix(script, "\nCOMMIT;\n") {
		t.Errorf("got\n%s", script)
	}
}
