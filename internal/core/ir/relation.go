package ir

// Relation is a set of rows. Relations nest in the order of a SELECT: sources
// (Scan, Named) are joined, then filtered, then shaped (Project, Aggregate,
// Window), then united or sorted. Named starts the order again.
type Relation interface{ inputs() []Relation }

// Output is a named result of a Project, Aggregate or Window.
type Output struct {
	Name string
	Expr Expr
}

// Scan reads a table.
type Scan struct {
	Table *Table
	Alias string
	// Near, if set, is a work table. Rows whose Spread it lacks are not wanted, and may be left out.
	Near *Table
}

// Named gives a shaped relation a name, so that it can be read like a table.
type Named struct {
	Name  string
	Input Relation
	Alias string
}

// Join looks up Right, a Scan or a Named, for each row of Left. Left is the
// smaller side: an engine without statistics must not turn the join around.
type Join struct {
	Left, Right Relation
	On          Expr // absent for every pair
	Outer       bool // keep the rows of Left that have no match
	Full        bool // with Outer, keep those of Right too. On then has only equalities
	// Last, on an engine with WritesInQueries, keeps of the stored rows that match only the last in this order.
	Last Tuple
}

// Filter keeps the rows for which Where is true.
type Filter struct {
	Input Relation
	Where Expr
}

// Project computes outputs from each row, or one row from no Input.
type Project struct {
	Input    Relation
	Outputs  []Output
	Distinct bool
}

// Aggregate gives one row for each group, or exactly one row without Groups.
type Aggregate struct {
	Input   Relation
	Groups  Tuple
	Outputs []Output
	Having  Expr
}

// Window is a Project whose outputs may use its frames.
type Window struct {
	Input   Relation
	Frames  []*Frame
	Outputs []Output
}

// Union is all the rows of its inputs.
type Union struct{ Inputs []Relation }

// Sort orders a shaped relation. If Limit is set, it keeps that many rows, after passing over Offset.
type Sort struct {
	Input         Relation
	Order         []Order
	Limit, Offset int
}

func (Scan) inputs() []Relation        { return nil }
func (r Join) inputs() []Relation      { return []Relation{r.Left, r.Right} }
func (r Union) inputs() []Relation     { return r.Inputs }
func (r Named) inputs() []Relation     { return []Relation{r.Input} }
func (r Filter) inputs() []Relation    { return []Relation{r.Input} }
func (r Project) inputs() []Relation   { return []Relation{r.Input} }
func (r Aggregate) inputs() []Relation { return []Relation{r.Input} }
func (r Window) inputs() []Relation    { return []Relation{r.Input} }
func (r Sort) inputs() []Relation      { return []Relation{r.Input} }

// OutputsOf returns the outputs of a shaped relation.
func OutputsOf(r Relation) []Output {
	switch r := r.(type) {
	case Project:
		return r.Outputs
	case Aggregate:
		return r.Outputs
	case Window:
		return r.Outputs
	case Union:
		return OutputsOf(r.Inputs[0])
	case Sort:
		return OutputsOf(r.Input)
	}
	return nil
}

// WithOutputs gives a shaped relation other outputs. It must not be a Union.
func WithOutputs(r Relation, outputs []Output) Relation {
	switch r := r.(type) {
	case Aggregate:
		r.Outputs = outputs
		return r
	case Window:
		r.Outputs = outputs
		return r
	case Sort:
		r.Input = WithOutputs(r.Input, outputs)
		return r
	}
	project := r.(Project)
	project.Outputs = outputs
	return project
}

// InputsOf returns the relations directly below r. One may be nil, as r may.
func InputsOf(r Relation) []Relation {
	if r == nil {
		return nil
	}
	return r.inputs()
}

// Scanned lists the tables that r reads.
func Scanned(r Relation) []*Table {
	if scan, ok := r.(Scan); ok {
		return []*Table{scan.Table}
	}
	var tables []*Table
	for _, input := range InputsOf(r) {
		tables = append(tables, Scanned(input)...)
	}
	return tables
}
