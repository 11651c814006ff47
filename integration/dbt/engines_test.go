package dbt

import (
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// The queries are run as dbt would run them, also on the engines whose adapters are not installed.
func TestTheSourcesAreInTheEnginesOwnSQL(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, "{target: people, keys: [id, region], sequence_by: day, output: {end: ends}}")
		f.Do("run", f.Write("a.csv", "id,region,day,city\n1,n,1,Oslo\n1,n,2,Rome\n1,s,1,Bari\n2,n,1,Bern\n"))
		var file struct {
			Sources []struct {
				Schema string
				Tables []struct {
					Config map[string]any
					Tests  []map[string]struct{ Config struct{ Where string } } `yaml:"data_tests"`
				}
			}
		}
		exported := rig.Spawn(t, nil, "scd2c", "export", "dbt", f.SpecPath, "--db", f.Address).Result()
		rig.Quiet(t, exported)
		rig.Must(t, yaml.Unmarshal([]byte(exported.Stdout), &file))
		source := file.Sources[0]
		rig.Contains(t, f.Query(t, source.Tables[0].Config["loaded_at_query"].(string))[0], "20")
		overlapping := `SELECT DISTINCT id FROM "` + source.Schema + `".people WHERE ` +
			source.Tables[0].Tests[1]["unique"].Config.Where
		rig.Lists(t, f.Query(t, overlapping))
		f.Exec(t, "UPDATE people SET ends = NULL")
		rig.Lists(t, f.Query(t, overlapping), "1")
	})
}
