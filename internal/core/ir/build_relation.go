package ir

import "slices"

// Where filters input, unless the conditions always hold.
func Where(input Relation, conditions ...Expr) Relation {
	if all := And(conditions...); !all.Is(True) {
		return Filter{Input: input, Where: all}
	}
	return input
}

// InnerJoin looks up right for each row of left, where all the conditions hold.
func InnerJoin(left, right Relation, on ...Expr) Join {
	return Join{Left: left, Right: right, On: And(on...)}
}

// LeftJoin is InnerJoin that keeps the rows of left without a match.
func LeftJoin(left, right Relation, on ...Expr) Join {
	return Join{Left: left, Right: right, On: And(on...), Outer: true}
}

// With names a relation, as SQL's WITH does.
func With(name string, input Relation) Named { return Named{Name: name, Input: input} }

// As reads a named relation under an alias.
func (n Named) As(alias string) Named {
	n.Alias = alias
	return n
}

// GroupBy computes outputs for each group of rows, or for all of them without groups.
func GroupBy(input Relation, groups Tuple, outputs ...[]Output) Aggregate {
	return Aggregate{Input: input, Groups: groups, Outputs: slices.Concat(outputs...)}
}

// Over computes outputs that may use the frame.
func (f *Frame) Over(input Relation, outputs ...[]Output) Window {
	return Window{Input: input, Frames: []*Frame{f}, Outputs: slices.Concat(outputs...)}
}
