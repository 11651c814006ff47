package plan

import "github.com/scd2c/scd2c/internal/sql/emit"

// Dialect is the SQL of one engine. The packages under dialect provide them.
type Dialect emit.Sealed

// Name is the dialect's name, as the --dialect flag takes it.
func (d Dialect) Name() string { return emit.Sealed(d).Open().Name() }
