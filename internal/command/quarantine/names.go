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
	origins := flow.Origins{}
	maps.Copy(origins, config.Origins)
	config.Origins, config.Columns = origins, slices.Clone(config.Columns)
	for i, c := range config.Columns {
		origin := origins.Of(c.Name)
		if former := f.FormerNames(c.Name, batch); len(former) > 0 {
			origin.From = append(former, origin.From...)
			origins[strings.ToLower(c.Name)] = origin
		} else if now, _ := f.Column(c.Name); now.Since > batch {
			config.Columns[i].Optional = true
			// The record's field of this name is another column's.
			if f.WasRenamed(c.Name, batch) && !origins.Has(c.Name) {
				origins[strings.ToLower(c.Name)] = flow.Origin{From: []string{flow.ReservedPrefix + c.Name}}
			}
		}
	}
	return config
}
