package flow

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Join says how a joined flow's rows follow from the targets of other flows. Its expressions read the columns of
// from without an alias, and those of a join under that join's.
type Join struct {
	Inputs []Input    `json:"inputs"` // from, and then each join
	Time   value.Type `json:"time"`   // of a version's start and end; under scd 1 a bigint that nothing shows
	Where  Expression `json:"where,omitzero"`

	Select   []Derivation `json:"select,omitempty"`
	First    []Derivation `json:"first,omitempty"`
	Latest   []Derivation `json:"latest,omitempty"`
	Previous []Derivation `json:"previous,omitempty"` // each is a column of Select
}

// Input is a flow that a joined one reads.
type Input struct {
	Alias   string       `json:"alias,omitempty"`
	Target  TableName    `json:"target"`
	On      []Derivation `json:"on,omitempty"` // a value for each of its keys, in their order
	At      Expression   `json:"at,omitzero"`
	Nearest bool         `json:"nearest,omitempty"` // missing: nearest

	// Flow is what the expressions were typed against. A stored meaning lacks both until it is bound.
	Flow *Meaning `json:"-"`
}

// Upstream has the meanings of the flows that a joined one reads, by their targets.
type Upstream map[TableName]*Meaning

// IsJoined reports whether the flow is a function of other flows, and so stores no events.
func (m *Meaning) IsJoined() bool { return m.Join != nil }

// Reads lists the targets of a joined flow's inputs, once each.
func (m *Meaning) Reads() (targets []TableName) {
	if m.IsJoined() {
		for _, in := range m.Join.Inputs {
			if !slices.Contains(targets, in.Target) {
				targets = append(targets, in.Target)
			}
		}
	}
	return targets
}

// HomeOf is that of an input, or the zero Home if that is not known.
func (m *Meaning) HomeOf(input TableName) Home {
	for i := 0; m.IsJoined() && i < len(m.Join.Inputs); i++ {
		if in := m.Join.Inputs[i]; in.Target == input && in.Flow != nil {
			return in.Flow.Home
		}
	}
	return Home{}
}

// IsBound reports whether the expressions are typed.
func (j *Join) IsBound() bool { return j.Inputs[0].Flow != nil }

// Computed lists the entries that are computed from the inputs.
func (j *Join) Computed() []Derivation { return slices.Concat(j.Select, j.First, j.Latest) }

// Exprs lists every expression over the inputs.
func (j *Join) Exprs() ir.Tuple {
	exprs := ir.Present(j.Where.Expr)
	for _, in := range j.Inputs {
		exprs = append(exprs, in.Exprs()...)
	}
	for _, d := range j.Computed() {
		exprs = append(exprs, d.Expr)
	}
	return exprs
}

// Exprs lists the expressions by which the input is looked up.
func (in Input) Exprs() ir.Tuple {
	exprs := ir.Present(in.At.Expr)
	for _, on := range in.On {
		exprs = append(exprs, on.Expr)
	}
	return exprs
}

// Readable lists the columns of the flow's target that a joined flow can read.
func (m *Meaning) Readable() (columns []value.Column) {
	for _, c := range m.Columns {
		if c.Stored {
			columns = append(columns, c.Column)
		}
	}
	if m.SCD == 1 {
		return columns
	}
	o, id := m.Output, value.Varchar(SurrogateDigits)
	if m.KeepsIDs {
		id = value.Varchar(MaxKeptID)
	}
	columns = append(columns,
		value.Column{Name: o.Start, Type: m.IntervalType()}, value.Column{Name: o.End, Type: m.IntervalType()},
		value.Column{Name: o.Current, Type: ir.Boolean}, value.Column{Name: o.SurrogateKey, Type: id},
		value.Column{Name: o.Deleted, Type: ir.Boolean})
	return slices.DeleteFunc(columns, func(c value.Column) bool { return c.Name == "" })
}

// The characters of a surrogate key, and the most in one that adopt keeps.
const (
	SurrogateDigits = 32
	MaxKeptID       = 64
)

// String spells the input as a spec would, but with its target for its file.
func (in Input) String() string {
	if in.Alias == "" {
		return in.Target.String()
	}
	text := in.Alias + ": " + in.Target.String() + " on " + entries(in.On, " = ")
	return text + pick(in.At.IsZero(), "", " at "+in.At.Text) + pick(in.Nearest, ", or the nearest", "")
}

func entries(list []Derivation, between string) string {
	texts := make([]string, len(list))
	for i, d := range list {
		texts[i] = d.Name + between + d.Text
	}
	return strings.Join(texts, ", ")
}

// SameAs reports whether two joins are spelled alike.
func (j *Join) SameAs(other *Join) bool {
	return (&Meaning{Join: j}).JSON() == (&Meaning{Join: other}).JSON()
}
