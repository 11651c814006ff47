package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// form marks the nodes that other code must tell from the rest.
type form int

const (
	columnForm form = iota + 1
	exactForm       // an integer or a decimal
	stringForm
	nullForm
	callForm
	castForm
)

// How tightly a node binds, tightest first.
const (
	atomLevel = iota
	negateLevel
	productLevel
	sumLevel
	compareLevel
	notLevel
	andLevel
	orLevel
)

// checker types a node, given its typed args.
type checker func(n *node, args []ir.Expr) ir.Expr

type node struct {
	form   form
	text   string // the name, the literal's value, the operator, or the type of a cast
	of     string // the join whose column it is
	args   []*node
	offset int

	level  int
	layout string // the canonical text, as a format with a %s for each arg; if it is empty, text is that

	check        checker // nil for a column or a cast, which need the scope
	op           ir.Op   // of an operator
	negated      bool    // NOT IN, NOT BETWEEN, NOT LIKE
	repeatsFirst bool    // an engine may compute the first arg once for each comparison with it
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, arg := range n.args {
		arg.walk(visit)
	}
}

// extent returns the node's depth, and its size inside an engine, which may repeat the
// operands of BETWEEN, CASE x, GREATEST and LEAST. Counting stops once the size passes maxSize.
func (n *node) extent() (depth, size int) {
	for i, arg := range n.args {
		argDepth, argSize := arg.extent()
		if i == 0 && n.repeatsFirst {
			argSize = min(argSize, maxSize) * min((len(n.args)+1)/2, maxSize)
		}
		if n.form == callForm && (n.text == "GREATEST" || n.text == "LEAST") {
			argSize *= len(n.args)
		}
		depth, size = max(depth, argDepth), min(size+argSize, maxSize)
	}
	return depth + 1, size + 1
}

func quote(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }

// verbatim is the layout that prints a text.
func verbatim(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// slots is the layout of some args, with a text between them.
func slots(count int, between string) string {
	return strings.Join(slices.Repeat([]string{"%s"}, count), verbatim(between))
}

// print gives the canonical text.
func (s scope) print(n *node) string {
	if n.form == columnForm {
		column := s.column(n)
		return strings.TrimPrefix(quote(column.Of, `"`)+".", `"".`) + quote(column.Name, `"`)
	} else if n.layout == "" {
		return n.text
	}
	var args []any
	for i, arg := range n.args {
		text := s.print(arg)
		chained := i == 0 && arg.level == n.level && (n.level == sumLevel || n.level == productLevel)
		if n.level != atomLevel && arg.level >= n.level && !chained {
			text = "(" + text + ")"
		}
		args = append(args, text)
	}
	return fmt.Sprintf(n.layout, args...)
}
