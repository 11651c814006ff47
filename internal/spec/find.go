package spec

import (
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
)

var specKey = regexp.MustCompile(`(?m)(^|[{,]\s*)\x{FEFF}?["']?(target|keys|sequence_by)["']?\s*:`)

// Resembles tells a spec, even a wrong one, from the other YAML files of a folder.
func Resembles(text string) bool { return specKey.MatchString(strings.ReplaceAll(text, "\x00", "")) }

// Tables lists the target and the aggregates.
func (s *Spec) Tables() []flow.TableName {
	tables := []flow.TableName{s.Target}
	for _, a := range s.partial.Aggregates {
		tables = append(tables, flow.TableName{Schema: s.Target.Schema, Name: a.Name})
	}
	return tables
}
