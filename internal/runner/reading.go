package runner

import (
	"github.com/scd2c/scd2c/internal/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/session"
)

// Reading says how a run decodes rows for a flow.
func Reading(s *session.Session, f *flow.Flow) format.Config {
	return newRun(s, Job{}, scratch{}).reading(f)
}
