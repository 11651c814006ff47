package expr

import (
	"math"

	"github.com/scd2c/scd2c/internal/core/ir"
)

// maxPart limits the padding that MySQL needs for SPLIT_PART.
const maxPart = 10_000

// written requires an argument to be a string in quotes.
func written(n *node, what string, mayBeEmpty bool) *Error {
	switch {
	case n.form != stringForm:
		return errorAt(n.offset, codeType, "write it in single quotes", "%s must be a string, written out", what)
	case n.text == "" && !mayBeEmpty:
		return errorAt(n.offset, codeType, "engines disagree on what an empty one matches", "%s cannot be empty", what)
	}
	return nil
}

func replace(n *node, args []ir.Expr) (ir.Expr, *Error) {
	if err := written(n.args[1], "the text to replace", false); err != nil {
		return ir.Expr{}, err
	}
	return ofTexts(ir.OpReplace, plainText)(n, args)
}

func joined(n *node, args []ir.Expr) (ir.Expr, *Error) {
	if err := written(n.args[0], "the separator", true); err != nil {
		return ir.Expr{}, err
	}
	return ofTexts(ir.OpList, plainText)(n, args)
}

func right(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	args[0], err = textArgument(n.args[0], n.text, args[0])
	if err == nil {
		_, err = countArgument(n.args[1], "the length", 0, math.MaxInt32)
	}
	return ir.Call(ir.OpRight, plainText, args...), err
}

func left(n *node, args []ir.Expr) (ir.Expr, *Error) {
	e, err := right(n, args)
	return ir.Call(ir.OpSubstring, plainText, e.Args[0], exactLiteral("1"), e.Args[1]), err
}

func splitPart(n *node, args []ir.Expr) (e ir.Expr, err *Error) {
	args[0], err = textArgument(n.args[0], n.text, args[0])
	if err == nil {
		err = written(n.args[1], "the separator", false)
	}
	if err == nil {
		_, err = countArgument(n.args[2], "the part", 1, maxPart)
	}
	return ir.Call(ir.OpSplitPart, plainText, args...), err
}
