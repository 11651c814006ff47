package expr

import (
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// grammar makes mostly well-typed expressions: B is a condition, N a number, T text and M a moment.
// The first entry of each is its leaves.
var grammar = map[string][]string{
	"B": {
		"b|true|false|null",
		"<B> and <B>",
		"<B> or <B>",
		"not <B>",
		"<N> < <N>",
		"<T> != <T>",
		"<M> >= <M>",
		"<B> = <B>",
		"<N> <=> <N>",
		"<N> is null",
		"<B> is not false",
		"<N> not in (<N>, <N>)",
		"<M> between <M> and <M>",
		"<B> between <B> and <B>",
		"<T> like 'a!_%'",
		"<T> not like '#%' escape '#'",
	},
	"N": {
		"i|n|d|f|fine|`order`|0|7|.5|1.|00.10|3000000000|18446744073709551615|99999999999999999999|2e3|1.5e-7|null",
		"<N> + <N>",
		"<N> - <N>",
		"<N> * <N>",
		"<N> / <N>",
		"<N> div <N>",
		"<N> % <N>",
		"- <N>",
		"abs(<N>)",
		"floor(<N>)",
		"round(<N>, 1)",
		"length(<T>)",
		"month(<M>)",
		"coalesce(<N>, <N>)",
		"nullif(<N>, <N>)",
		"if(<B>, <N>, <N>)",
		"case <T> when <T> then <N> end",
		"greatest(<N>, <N>, <N>)",
		"cast(<N> as double)",
		"cast(<N> as decimal(30,5))",
	},
	"T": {
		`s|CITY|"a ""b'é"|''|'it''s'|'\'|'"s"'|null`,
		"lower(<T>)",
		"concat(<T>, <T>)",
		"substr(<T>, 2, 0)",
		"cast(<N> as char)",
		"case when <B> then <T> else <T> end",
		"sha256(<T>)",
		"replace(<T>, 'a', <T>)",
		"left(<T>, 2)",
		"right(<T>, 0)",
		"split_part(<T>, ', ', 2)",
		"concat_ws('', <T>, <T>)",
		"least(<T>, <T>)",
	},
	"M": {
		"day|at|tz|date '2025-03-04'|timestamp '2025-03-04 05:06:07'|'2025-03-04'",
		"date(<M>)",
		"ifnull(<M>, <M>)",
		"cast(<M> as datetime)",
		"date_trunc('Week', <M>)",
	},
}

var placeholder = regexp.MustCompile(`<[BNTM]>`)

func generate(r *rand.Rand, symbol string, depth int) string {
	rules := grammar[symbol]
	if depth == 0 || r.IntN(5) == 0 {
		leaves := strings.Split(rules[0], "|")
		return leaves[r.IntN(len(leaves))]
	}
	text := placeholder.ReplaceAllStringFunc(
		rules[1+r.IntN(len(rules)-1)],
		func(p string) string { return generate(r, p[1:2], depth-1) },
	)
	if r.IntN(2) == 0 {
		return "(" + text + ")"
	}
	return text
}

func TestCanonicalTextReadsBackAndArgumentsFollowTheRules(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	const tries = 6000
	accepted := 0
	for range tries {
		if checkProperties(t, generate(r, string("BNTM"[r.IntN(4)]), 1+r.IntN(4))) {
			accepted++
		}
	}
	if accepted < tries/2 {
		t.Errorf("only %d of %d expressions were accepted", accepted, tries)
	}
}

func FuzzParse(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		f.Add(generate(r, "B", 3))
	}
	f.Add("count(DISTINCT a + 1)")
	f.Add("o.id = c.id AND o.at < `c`.`at`")
	f.Fuzz(func(t *testing.T, text string) {
		checkProperties(t, text)
		_, _, asMeasure := ParseMeasure(text)
		_, asJoined := ParseQualified(text)
		for _, err := range []*Error{asMeasure, asJoined} {
			if err != nil && (err.Hint == "" || err.Offset > len(text)) {
				t.Fatalf("%s: %+v", text, *err)
			}
		}
	})
}

func checkProperties(t *testing.T, text string) (accepted bool) {
	t.Helper()
	e, err := compile(text)
	if err != nil {
		if err.Hint == "" || err.Offset > len(text) {
			t.Fatalf("%s: %+v", text, *err)
		}
		return false
	}
	if again, err := compile(e.Text); err != nil || !reflect.DeepEqual(again, e) {
		t.Fatalf("%s\nprints as %s\nwhich reads as %s, %v", text, e.Text, again.Text, err)
	}
	e.Expr.Walk(func(part ir.Expr) {
		if !followsRules(part) {
			t.Fatalf("%s: %s of type %s breaks the rules of ir", text, show(part), part.Type)
		}
	})
	return true
}

func followsRules(e ir.Expr) bool {
	if parsed, err := value.ParseType(e.Type.String()); err != nil || parsed != e.Type {
		return false
	}
	all := func(args []ir.Expr, holds func(value.Type) bool) bool {
		return !slices.ContainsFunc(args, func(arg ir.Expr) bool { return !holds(arg.Type) })
	}
	ofKind := func(args []ir.Expr, kind value.Kind) bool {
		return all(args, func(t value.Type) bool { return t.Kind == kind })
	}
	alike := func(args ...ir.Expr) bool { return ofKind(args, args[0].Type.Kind) || all(args, flow.IsExact) }
	switch e.Op {
	case ir.OpLiteral:
		v, err := value.Parse(e.Value.Text, e.Type)
		return isNull(e) || err == nil && v == e.Value
	case ir.OpAnd, ir.OpOr, ir.OpNot:
		return ofKind(e.Args, value.Boolean)
	case ir.OpEq, ir.OpNe, ir.OpLt, ir.OpLe, ir.OpGt, ir.OpGe, ir.OpSame, ir.OpDiffers, ir.OpIn, ir.OpBetween:
		return alike(e.Args...)
	case ir.OpCoalesce, ir.OpNullIf, ir.OpHighest, ir.OpLowest:
		return alike(append([]ir.Expr{e}, e.Args...)...)
	case ir.OpCase:
		return alike(e, e.Args[1], e.Args[len(e.Args)-1]) && e.Args[0].Type == boolean
	case ir.OpCaseOf:
		return alike(e, e.Args[2], e.Args[len(e.Args)-1]) && alike(e.Args[0], e.Args[1])
	case ir.OpAdd, ir.OpSubtract, ir.OpMultiply:
		hasDecimal := !all(e.Args, value.Type.IsInteger)
		return e.Type.Kind != value.Int && ofKind(e.Args, e.Type.Kind) ||
			e.Type.Kind == value.Decimal && hasDecimal && all(e.Args, flow.IsExact)
	case ir.OpDivide, ir.OpQuotient, ir.OpRemainder:
		divisor := e.Args[1]
		return ofKind(e.Args, e.Type.Kind) && (divisor.Op == ir.OpDivisor || !isZero(divisor))
	case ir.OpLike, ir.OpLower, ir.OpUpper, ir.OpTrim, ir.OpLength, ir.OpConcat, ir.OpSHA256, ir.OpReplace, ir.OpList:
		return ofKind(e.Args, value.Text)
	case ir.OpCast:
		from := e.Args[0].Type
		return from.WidensTo(e.Type) || flow.IsExact(from) && e.Type == double || from.IsMoment() && e.Type.IsMoment()
	case ir.OpText:
		return e.Args[0].Type != double
	}
	return true
}
