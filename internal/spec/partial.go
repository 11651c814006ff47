package spec

import "github.com/scd2c/scd2c/internal/core/flow"

// Partial is the flow's meaning, as far as it is known without the types of its columns.
func (s *Spec) Partial() flow.Meaning { return s.partial }
