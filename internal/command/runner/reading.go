package runner

import (
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// Reading says how a run decodes rows for a flow.
func Reading(s *session.Session, f *flow.Flow) format.Config {
	return newRun(s, Job{}, scratch{}).reading(f)
}

// refuseSecretInPath keeps a secret out of the ledger and the messages, which name each file. So it names none itself.
func refuseSecretInPath(s *spec.Spec, paths []string) error {
	for _, secret := range s.Secrets() {
		mapping := s.Settings.Source.Mappings.Of(secret)
		for _, path := range paths {
			for _, field := range flow.PathFields(path) {
				if mapping.Reads(field.Name) {
					return diag.Data.Errorf("the secret %q is in the path of a file, and paths are stored and printed",
						secret).
						WithHint("have it only inside the files; or, if it may be seen there, move it from secret to " +
							"except")
				}
			}
		}
	}
	return nil
}
