package program

// Floats names the input columns that source.table holds as floats.
type Floats struct {
	All    []string
	Stored []string // those of 32 bits that the flow's target already has as doubles
}
