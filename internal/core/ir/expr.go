package ir

import "github.com/scd2c/scd2c/internal/core/value"

// Op names what an expression means; a dialect supplies the spelling.
// Unless noted, a NULL argument gives NULL.
type Op string

// Leaves.
const (
	OpColumn   Op = "column"
	OpLiteral  Op = "literal"
	OpVariable Op = "variable" // a value of the batch, set before the statement runs
	OpRowID    Op = "rowid"    // Capabilities.RowID or RowAddress of the row under an alias
	OpScalar   Op = "scalar"   // the one value of a query, which may read the row around it; NULL if it has no row
)

// Operations that a spec's expressions compile to. The arguments of a
// comparison, In, Case's results, Coalesce and NullIf are of one kind, or are
// all exact numbers.
const (
	OpAnd       Op = "AND" // two or more arguments, in three-valued logic
	OpOr        Op = "OR"
	OpNot       Op = "NOT"
	OpEq        Op = "="
	OpNe        Op = "<>"
	OpLt        Op = "<"
	OpLe        Op = "<="
	OpGt        Op = ">"
	OpGe        Op = ">="
	OpSame      Op = "same"    // equality in which NULL equals NULL; never NULL
	OpDiffers   Op = "differs" // NOT same
	OpIsNull    Op = "IS NULL"
	OpNotNull   Op = "IS NOT NULL"
	OpIn        Op = "IN"      // the value, then the list
	OpBetween   Op = "BETWEEN" // the value, then its bounds
	OpLike      Op = "LIKE"    // text, then a literal pattern whose escape character is !
	OpAdd       Op = "+"       // of doubles, bigints, or exact numbers of which one is a decimal; overflow is an error
	OpSubtract  Op = "-"
	OpMultiply  Op = "*"
	OpDivide    Op = "/"       // of doubles; the divisor is never zero (wrap it in Divisor)
	OpQuotient  Op = "div"     // of bigints, toward zero; divisor as for Divide
	OpRemainder Op = "%"       // of bigints, with the dividend's sign; divisor as for Divide
	OpDivisor   Op = "divisor" // a number to divide by, such that zero makes the result NULL
	OpFinite    Op = "finite"  // a double that arithmetic gave; an error if that overflowed
	OpCase      Op = "CASE"    // condition, result, condition, result, ..., otherwise
	OpCaseOf    Op = "CASE of" // a value, then as Case with what it may equal for the conditions
	OpCoalesce  Op = "COALESCE"
	OpNullIf    Op = "NULLIF"
	OpLower     Op = "LOWER"
	OpUpper     Op = "UPPER"
	OpTrim      Op = "trim"      // spaces (U+0020) at both ends
	OpLength    Op = "length"    // in characters
	OpSubstring Op = "SUBSTRING" // text, literal position from 1, optional literal length from 0
	OpConcat    Op = "concat"    // of texts
	OpAbs       Op = "ABS"
	OpFloor     Op = "FLOOR" // of a double, giving a double, or a decimal, giving scale 0
	OpCeil      Op = "CEIL"
	OpRound     Op = "ROUND" // a decimal and a literal scale; halves go away from zero
	OpYear      Op = "YEAR"  // of a date or timestamp, in UTC; a bigint
	OpMonth     Op = "MONTH"
	OpDay       Op = "DAY"
	OpDateTrunc Op = "date_trunc" // a literal unit, second to year, then a moment; in UTC, with weeks from Monday
	OpReplace   Op = "REPLACE"    // text, a literal that is not empty, and what takes its place
	OpRight     Op = "RIGHT"      // text, and a literal length from 0
	OpSplitPart Op = "split_part" // text, then literals: a separator, not empty, and a number from 1; '' past the end
	OpList      Op = "list"       // a literal separator, then texts; NULL texts are left out
	OpSHA256    Op = "sha256"     // of text, as 64 hex digits
	OpHighest   Op = "highest"    // of the arguments that are not NULL
	OpLowest    Op = "lowest"
	OpParse     Op = "parse" // text as the expression's Type, a number or a moment; NULL unless Parses holds
	// OpCast gives the expression's Type. The argument widens to it, or is an exact
	// number made a double, or a timestamp made a date or the other kind of timestamp.
	OpCast Op = "cast"
	// OpText is a value as text, the same on every engine for all kinds but double.
	OpText Op = "text"
)

// Operations that only the compiler's own steps use.
const (
	OpRow       Op = "row"       // several values, as an operand of a comparison
	OpGreatest  Op = "GREATEST"  // arguments are never NULL
	OpHexValue  Op = "hexvalue"  // the number that up to 15 hex digits spell
	OpMicros    Op = "micros"    // a timestamp as microseconds since 1970
	OpAddMicros Op = "addmicros" // a timestamp, later by a bigint of microseconds
	OpNow       Op = "now"       // the time in UTC
	OpUnique    Op = "unique"    // text that no other call gives
	OpTableName Op = "tablename" // a table's name in the form in which the engine tells tables apart
	OpSchema    Op = "schema"    // the name of the default schema
	OpLists     Op = "lists"     // whether a catalog row has this schema (NULL: the default), and one of any names
	OpRawText   Op = "rawtext"   // a user's column, whatever its type, as text
	OpFits      Op = "fits"      // whether that text is exactly a value of the second argument's type
	OpRead      Op = "read"      // that text, which fits, as the expression's Type; for a double, the column itself
	OpFinds     Op = "finds"     // whether text has a character of a literal class, such as [a-f]
	OpOverlong  Op = "overlong"  // whether text is longer than an index of the engine allows, given its share
	OpLowerName Op = "lowername" // Lower for a column's name, on which engines need not agree
	OpSeeks     Op = "seeks"     // Eq, which an emit.Fencer must answer from the index of the first argument
	OpAmong     Op = "among"     // whether a row's address is among all those that a Scalar's query gives
	OpRawBytes  Op = "rawbytes"  // a user's column as a blob
	OpFloatText Op = "floattext" // RawText, in which a 32-bit float has the fewest digits that tell it from all others
	OpAsFloat   Op = "asfloat"   // a double, rounded to 32 bits
	OpRealDay   Op = "realday"   // whether a user's date or timestamp is surely no such day as 2025-00-00
	OpQuickHash Op = "quickhash" // the first argument, a bigint hash of the others; or the engine's own, if quicker
)

// Aggregate functions; Count, Sum and Max may also run over a window, from its first row to the current one.
const (
	OpCount         Op = "COUNT" // of rows when it has no argument
	OpCountDistinct Op = "count distinct"
	OpSum           Op = "SUM"
	OpMin           Op = "MIN"
	OpMax           Op = "MAX"
)

// Window functions.
const (
	OpRowNumber Op = "ROW_NUMBER"
	OpLag       Op = "LAG"
	OpLead      Op = "LEAD"
	OpFirst     Op = "FIRST_VALUE"
)

// Expr is a typed scalar expression. It is never changed once built.
type Expr struct {
	Op   Op
	Type value.Type
	Args []Expr

	Name  string      // of a column or variable
	Of    string      // the alias that qualifies a column, if any
	Value value.Value // of a literal
	Over  *Frame      // the window of a window function
	Query *Sort       // of a Scalar
}

// Frame is a named window: rows in partitions, in order.
type Frame struct {
	Name      string
	Partition []Expr
	Order     []Order
	// Gaps is set for a frame without partitions that only numbers rows, if the numbers need only rise.
	Gaps bool
}

// Order is a sort key. Plans never sort by a value that may be NULL in only some of the tied rows.
type Order struct {
	By         Expr
	Descending bool
}

// Col refers to a column.
func Col(name string, t value.Type) Expr { return Expr{Op: OpColumn, Name: name, Type: t} }

// Lit is the constant with the given canonical text.
func Lit(text string, t value.Type) Expr { return Expr{Op: OpLiteral, Value: value.Of(text), Type: t} }

// Null is the NULL of a type.
func Null(t value.Type) Expr { return Expr{Op: OpLiteral, Type: t} }

// Call applies an operation whose result has type t.
func Call(op Op, t value.Type, args ...Expr) Expr { return Expr{Op: op, Type: t, Args: args} }

// Scalar is the only output of the first row of a query over one stored table.
func Scalar(query Sort) Expr {
	return Expr{Op: OpScalar, Type: OutputsOf(query)[0].Expr.Type, Query: &query}
}

// Exists reports whether e is an expression; the zero Expr stands for none.
func (e Expr) Exists() bool { return e.Op != "" }

// Terms splits a condition at its ANDs.
func (e Expr) Terms() []Expr {
	if e.Op == OpAnd {
		return e.Args
	}
	return []Expr{e}
}

// Walk visits e and everything below it.
func (e Expr) Walk(visit func(Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// Reads reports whether e has a column with the given alias.
func (e Expr) Reads(alias string) (found bool) {
	e.Walk(func(node Expr) { found = found || (node.Op == OpColumn || node.Op == OpRowID) && node.Of == alias })
	return found
}

// ReadsOnly reports whether all the columns of e, if it has any, have the given alias.
func (e Expr) ReadsOnly(alias string) bool {
	only := true
	e.Walk(func(node Expr) { only = only && (node.Op != OpColumn || node.Of == alias) })
	return only
}

// Mentions reports whether e has a column of the given name.
func (e Expr) Mentions(column string) (found bool) {
	e.Walk(func(node Expr) { found = found || node.Op == OpColumn && node.Name == column })
	return found
}

// MapColumns returns e with each column replaced.
func (e Expr) MapColumns(replace func(column Expr) Expr) Expr {
	if e.Op == OpColumn {
		return replace(e)
	}
	e.Args = mapped(e.Args, func(arg Expr) Expr { return arg.MapColumns(replace) })
	return e
}
