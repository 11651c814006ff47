package expr

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	maxDepth = 64
	maxSize  = 10_000 // operators and operands
)

const numberPattern = `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var (
	tokenSyntax = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`|" +
		numberPattern + `|[\w$[:^ascii:]]+|--|/\*|\|\||==|::|!=|\S`)
	numberSyntax = regexp.MustCompile(`^` + numberPattern + `$`)
)

type token struct {
	text   string
	offset int
}

func (t token) isString() bool { return strings.HasPrefix(t.text, "'") }

func tokenize(text string) []token {
	var tokens []token
	for _, span := range tokenSyntax.FindAllStringIndex(text, 4*maxSize+1) {
		tokens = append(tokens, token{text[span[0]:span[1]], span[0]})
	}
	return tokens
}

const unclosed = "this quote is never closed"

// refusedTokens are those that the parser would skip, or read differently from what most people mean.
var refusedTokens = map[string]struct{ message, hint string }{
	"'":  {unclosed, "write a quote inside a string twice, as in 'it''s'; a backslash escapes nothing"},
	`"`:  {unclosed, "close the column's name with another double quote"},
	"`":  {unclosed, "close the column's name with another backquote"},
	"--": {"an expression cannot hold a comment", "use a YAML comment, after the value"},
	"/*": {"an expression cannot hold a comment", "use a YAML comment, after the value"},
	"#":  {"an expression cannot hold a comment", "use a YAML comment, after the value"},
	";":  {"an expression cannot hold a semicolon", "write one expression, not a statement"},
	"||": {"|| means OR on one engine and joins text on another", "write CONCAT(a, b) to join text, or OR"},
	"==": {"== is not an SQL operator", "write ="},
	"::": {":: is not supported", "write CAST(x AS type)"},
	"!":  {"! is not supported", "write NOT"},
	"{":  {"braces are not supported", "write the value itself, or ${name} for a variable that vars declares"},
}

// checkTokens refuses what the parser would silently round, skip or join. That includes comments
// and unmatched parentheses, so the text cannot escape the parentheses that Parse puts around it.
func checkTokens(text string, tokens []token) {
	switch {
	case len(tokens) == 0:
		panic(errorAt(0, codeSyntax, "write one, such as op = 'D'", "the expression is empty"))
	case len(tokens) > 4*maxSize:
		panic(tooLarge())
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		panic(errorAt(0, codeSyntax, "remove it", "the expression holds a NUL or a byte that is not UTF-8"))
	}
	for i, t := range tokens {
		if refusal, refused := refusedTokens[t.text]; refused {
			panic(errorAt(t.offset, codeSyntax, refusal.hint, "%s", refusal.message))
		}
		if i > 0 && t.isString() && (tokens[i-1].isString() || strings.HasPrefix(tokens[i-1].text, "_")) {
			panic(errorAt(t.offset, codeSyntax, "put a comma or an operator before it", "unexpected string"))
		}
		if at := strings.IndexFunc(t.text, invisible); at >= 0 && !strings.ContainsAny(t.text[:1], "'\"`") {
			panic(errorAt(t.offset+at, codeSyntax, "retype it as an ordinary space",
				"unexpected invisible character %U", []rune(t.text[at:])[0]))
		}
		if numberSyntax.MatchString(t.text) && !fitsExactly(t.text) {
			panic(errorAt(t.offset, codeLiteral,
				"a decimal has at most 38 digits, 30 of them after the point; a number with an exponent is a double",
				"the number %s cannot be held exactly", diag.Quote(t.text)))
		}
	}
	checkParentheses(tokens)
}

func invisible(r rune) bool { return !unicode.IsPrint(r) }

func checkParentheses(tokens []token) {
	var open []int
	for _, t := range tokens {
		switch {
		case t.text == "(":
			open = append(open, t.offset)
		case t.text == ")" && len(open) == 0:
			panic(errorAt(t.offset, codeSyntax, "remove it, or add the ( that it closes", "this ) closes nothing"))
		case t.text == ")":
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		panic(errorAt(open[0], codeSyntax, "add the )", "this ( is never closed"))
	}
}

func tooLarge() *Error {
	return errorAt(0, codeLimit, "work the value out before it reaches the flow",
		"the expression is nested more than %d deep or has more than %d parts", maxDepth, maxSize)
}

func fitsExactly(number string) bool {
	const maxExponentDigits = 4
	digits, exponent, isDouble := strings.Cut(strings.ToLower(number), "e")
	if len(digits) > value.MaxPrecision+2 || len(exponent) > maxExponentDigits {
		return false
	}
	if !isDouble {
		whole, fraction, _ := strings.Cut(digits, ".")
		precision := len(strings.TrimLeft(whole, "0")) + len(fraction)
		return len(fraction) <= value.MaxScale && precision <= value.MaxPrecision
	}
	double, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	written, _ := new(big.Rat).SetString(number)
	kept, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return written.Cmp(kept) == 0
}

// grammarWords are the reserved words that have a place in a supported expression.
var grammarWords = strings.Fields("AND OR NOT IS NULL TRUE FALSE IN BETWEEN LIKE " +
	"CASE WHEN THEN ELSE AS DIV MOD CHAR DOUBLE DECIMAL DISTINCT")

// IsKeyword reports whether a word is part of an expression's grammar, and not a name, TRUE or FALSE.
func IsKeyword(word string) bool {
	word = strings.ToUpper(word)
	inGrammar := word == "END" || word == "ESCAPE" || slices.Contains(grammarWords, word)
	return word != "TRUE" && word != "FALSE" && (inGrammar || isReserved(word))
}

func isReserved(upper string) bool {
	matches := func(k parser.KeywordsType) bool { return k.Reserved && k.Word == upper }
	return slices.ContainsFunc(parser.Keywords, matches)
}

// reservedWord finds a reserved word that stands where a column might.
func reservedWord(tokens []token) (token, bool) {
	for i, t := range tokens {
		word := strings.ToUpper(t.text)
		called := i+1 < len(tokens) && tokens[i+1].text == "("
		typeName := i > 0 && strings.EqualFold(tokens[i-1].text, "AS")
		if !called && !typeName && !slices.Contains(grammarWords, word) && isReserved(word) {
			return t, true
		}
	}
	return token{}, false
}

// CutAlias splits "expression AS name". The name is empty if the text has no such ending.
func CutAlias(text string) (expression, name string, nameOffset int) {
	tokens := tokenize(text)
	if len(tokens) < 3 || !strings.EqualFold(tokens[len(tokens)-2].text, "AS") {
		return text, "", 0
	}
	as, last := tokens[len(tokens)-2], tokens[len(tokens)-1]
	name = last.text
	if mark := name[:1]; len(name) > 2 && strings.Contains("'\"`", mark) {
		name = strings.ReplaceAll(name[1:len(name)-1], mark+mark, mark)
	} else if len(name) == 1 && strings.ContainsAny(name, "()'\"`,;*") {
		return text, "", 0
	}
	return strings.TrimRight(text[:as.offset], " \t\n"), name, last.offset
}
