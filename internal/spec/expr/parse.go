package expr

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// The parser reads only statements, so an expression is wrapped in one.
const statementStart, statementEnd = "SELECT (", ")"

// Parse reads one expression.
func Parse(text string) (_ *Syntax, err *Error) {
	defer catch(&err)
	return newSyntax(parseSQL(text, supported)), nil
}

// ParseQualified is Parse for a joined flow, in which a column can follow the name of a join and a dot.
func ParseQualified(text string) (_ *Syntax, err *Error) {
	defer catch(&err)
	return bounded(parseSQL(text, supported)), nil
}

func newSyntax(parsed ast.ExprNode) *Syntax {
	s := bounded(parsed)
	for _, mention := range s.Mentions() {
		if mention.Of != "" {
			panic(qualified(mention.Offset))
		}
	}
	return s
}

func bounded(parsed ast.ExprNode) *Syntax {
	root := convert(parsed)
	if depth, size := root.extent(); depth > maxDepth || size > maxSize {
		panic(tooLarge())
	}
	return &Syntax{root}
}

// parseSQL takes for its hints a list of what the text may hold.
func parseSQL(text, allowed string) ast.ExprNode {
	tokens := tokenize(text)
	checkTokens(text, tokens)
	statement, err := parseStatement(statementStart + text + statementEnd)
	if err != nil {
		panic(syntaxError(text, tokens, err, allowed))
	}
	query, ok := statement.(*ast.SelectStmt)
	if !ok || query.Fields == nil || len(query.Fields.Fields) != 1 {
		panic(errorAt(0, codeUnsupported, allowed, "a statement is not supported"))
	}
	return query.Fields.Fields[0].Expr
}

func parseStatement(sql string) (statement ast.StmtNode, err error) {
	// The parser's stand-alone literal types panic on numbers that they cannot hold.
	defer func() {
		if recover() != nil {
			err = errors.New("unreadable literal")
		}
	}()
	p := parser.New()
	p.SetSQLMode(mysql.ModeANSIQuotes | mysql.ModeNoBackslashEscapes | mysql.ModeIgnoreSpace)
	return p.ParseOneStmt(sql, "", "")
}

// unreadText matches what the parser's message quotes: the statement from the token that stopped it.
var unreadText = regexp.MustCompile(`(?s)near "(.*)"(?:\(total length (\d+)\))? *$`)

func syntaxError(text string, tokens []token, cause error, allowed string) *Error {
	if word, found := reservedWord(tokens); found {
		hint := "if it is a column, write it in double quotes: " + quote(word.text, `"`) + "; " + allowed
		return errorAt(word.offset, codeSyntax, hint, "%s is a reserved word", diag.Quote(word.text))
	}
	match := unreadText.FindStringSubmatch(cause.Error())
	if match == nil {
		return errorAt(0, codeSyntax, allowed, "the expression cannot be read")
	}
	unread := len(match[1])
	if total, err := strconv.Atoi(match[2]); err == nil {
		unread = total
	}
	offset := len(text) + len(statementEnd) - unread
	for _, t := range tokens {
		if t.offset >= offset {
			hint := "a name with spaces or signs goes in double quotes, and text in single quotes; " + allowed
			return errorAt(t.offset, codeSyntax, hint, "unexpected %s", diag.Quote(t.text))
		}
	}
	return errorAt(tokens[len(tokens)-1].offset, codeSyntax, "finish it, as in op = 'D'",
		"the expression ends too early")
}

func offsetOf(e ast.ExprNode) int { return max(0, e.OriginTextPosition()-len(statementStart)) }

var supported = "expressions support = <> < <= > >= <=>, AND, OR, NOT, IS [NOT] NULL/TRUE/FALSE, IN, BETWEEN, LIKE, " +
	"+ - * / DIV %, CASE, CAST, " + strings.Join(functionNames, ", ")

func unsupported(offset int, what string) *Error {
	return errorAt(offset, codeUnsupported, supported, "%s is not supported", what)
}
