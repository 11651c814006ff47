package quarantine

import (
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
)

// asOfBatch reads the records of an earlier batch: they have the names of that day, and lack the
// columns that came since.
func asOfBatch(config format.Config, f *flow.Meaning, batch int64) format.Config {
	mappings := flow.Mappings{}
	maps.Copy(mappings, config.Mappings)
	config.Mappings, config.Columns = mappings, slices.Clone(config.Columns)
	for i, c := range config.Columns {
		mapping := mappings.Of(c.Name)
		if former := f.FormerNames(c.Name, batch); len(former) > 0 {
			mapping.From = append(former, mapping.From...)
			mappings[strings.ToLower(c.Name)] = mapping
		} else if now, _ := f.Column(c.Name); now.Since > batch {
			config.Columns[i].Optional = true
			// The record's field of this name is another column's.
			if f.WasRenamed(c.Name, batch) && !mappings.Has(c.Name) {
				mappings[strings.ToLower(c.Name)] = flow.Mapping{From: []string{flow.ReservedPrefix + c.Name}}
			}
		}
	}
	return config
}
