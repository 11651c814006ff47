package program

// Floats names the input columns that source.table holds as 32-bit floats.
type Floats struct {
	All    []string
	Stored []string // those that the flow's tables already have as doubles
}
