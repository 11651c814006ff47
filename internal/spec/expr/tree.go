package expr

import "strings"

// form is the shape of a node. It says what the node's text and args hold.
type form int

const (
	columnForm     form = iota // text is the name
	nullForm                   //
	booleanForm                // text is TRUE or FALSE
	exactForm                  // text is digits, perhaps with a point
	doubleForm                 // text has an exponent
	stringForm                 // text is the string
	typedForm                  // text is DATE, TIME or TIMESTAMP; args is a string
	notForm                    // text is NOT
	negateForm                 //
	logicForm                  // text is AND or OR
	compareForm                // text is the operator
	arithmeticForm             // text is the operator
	isForm                     // text is NULL, TRUE or FALSE
	inForm                     // args are the value, then the list
	betweenForm                //
	likeForm                   // text is the escape character, if any
	caseForm                   // args are condition, result, ..., otherwise
	switchForm                 // args are the value, then as for caseForm with values for conditions
	callForm                   // text is the function, in upper case
	castForm                   // text is the type as CAST spells it
)

type node struct {
	form    form
	text    string
	negated bool // IS NOT, NOT IN, NOT BETWEEN, NOT LIKE
	args    []*node
	offset  int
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
		if i == 0 && (n.form == betweenForm || n.form == switchForm) {
			argSize = min(argSize, maxSize) * min((len(n.args)+1)/2, maxSize)
		}
		if n.form == callForm && (n.text == "GREATEST" || n.text == "LEAST") {
			argSize *= len(n.args)
		}
		depth, size = max(depth, argDepth), min(size+argSize, maxSize)
	}
	return depth + 1, size + 1
}

// How tightly the forms bind, loosest first.
const (
	orLevel = iota
	andLevel
	notLevel
	compareLevel
	sumLevel
	productLevel
	negateLevel
	atomLevel
)

func (n *node) level() int {
	switch n.form {
	case logicForm:
		if n.text == "OR" {
			return orLevel
		}
		return andLevel
	case notForm:
		return notLevel
	case compareForm, isForm, inForm, betweenForm, likeForm:
		return compareLevel
	case arithmeticForm:
		if n.text == "+" || n.text == "-" {
			return sumLevel
		}
		return productLevel
	case negateForm:
		return negateLevel
	default:
		return atomLevel
	}
}

func quote(text, mark string) string { return mark + strings.ReplaceAll(text, mark, mark+mark) + mark }

// print gives the canonical text.
func (s scope) print(n *node) string {
	args, not := s.printArgs(n), ""
	if n.negated {
		not = "NOT "
	}
	switch n.form {
	case columnForm:
		return quote(s.column(n).Name, `"`)
	case nullForm:
		return "NULL"
	case stringForm:
		return quote(n.text, "'")
	case typedForm:
		return n.text + " " + args[0]
	case notForm:
		return "NOT " + args[0]
	case negateForm:
		return "-" + args[0]
	case logicForm, compareForm, arithmeticForm:
		return strings.Join(args, " "+n.text+" ")
	case isForm:
		return args[0] + " IS " + not + n.text
	case inForm:
		return args[0] + " " + not + "IN (" + strings.Join(args[1:], ", ") + ")"
	case betweenForm:
		return args[0] + " " + not + "BETWEEN " + args[1] + " AND " + args[2]
	case likeForm:
		if n.text != "" {
			args[1] += " ESCAPE " + quote(n.text, "'")
		}
		return args[0] + " " + not + "LIKE " + args[1]
	case caseForm:
		return "CASE" + printBranches(args)
	case switchForm:
		return "CASE " + args[0] + printBranches(args[1:])
	case callForm:
		return n.text + "(" + strings.Join(args, ", ") + ")"
	case castForm:
		return "CAST(" + args[0] + " AS " + n.text + ")"
	default:
		return n.text
	}
}

func (s scope) printArgs(n *node) []string {
	args := make([]string, len(n.args))
	for i, arg := range n.args {
		args[i] = s.print(arg)
		chained := i == 0 && n.form == arithmeticForm && arg.level() == n.level()
		if n.level() != atomLevel && arg.level() <= n.level() && !chained {
			args[i] = "(" + args[i] + ")"
		}
	}
	return args
}

func printBranches(args []string) string {
	var b strings.Builder
	for ; len(args) > 1; args = args[2:] {
		b.WriteString(" WHEN " + args[0] + " THEN " + args[1])
	}
	if args[0] != "NULL" {
		b.WriteString(" ELSE " + args[0])
	}
	return b.String() + " END"
}
