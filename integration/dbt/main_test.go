// Package dbt tests init --dbt and export dbt against dbt itself. Each start of dbt takes seconds, so one project
// has all the cases.
package dbt

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// project is a copy of testdata/project, with a database of its own.
type project struct {
	rig.Database
	t   *testing.T
	dir string
	env []string
}

func newProject(t *testing.T, engine string) *project {
	p := &project{env: rig.DBTEnv(t), Database: rig.NewDatabase(t, engine), t: t, dir: t.TempDir()}
	p.env = append(p.env, "SCD2C_DB="+p.Address)
	rig.Must(t, os.CopyFS(p.dir, os.DirFS("testdata/project")))
	output := fmt.Sprintf("type: duckdb, path: %q", p.Address)
	if engine == rig.Postgres {
		url := p.URL(t)
		password, _ := url.User.Password()
		output = fmt.Sprintf("type: postgres, host: %s, port: %s, user: %s, password: %q, dbname: %s",
			url.Hostname(), url.Port(), url.User.Username(), password, url.Path[1:])
	}
	p.write("profiles.yml", "shop: {target: dev, outputs: {dev: {schema: analytics, "+output+"}}}\n")
	return p
}

func (p *project) write(name, text string) {
	rig.Must(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o666))
}

func (p *project) try(script string) rig.Result {
	return rig.Spawn(p.t, p.env, "bash", "-ec", "cd \"$0\"\n"+script, p.dir).Result()
}

func (p *project) do(script string) string {
	p.t.Helper()
	result := p.try(script)
	if result.Code != 0 {
		p.t.Fatalf("%s\nexited with %d:\n%s%s", script, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// outcomes lists the names in one of dbt's files of results that have a status, in order.
func (p *project) outcomes(file, status string) (names []string) {
	var written struct {
		Results []struct {
			ID     string `json:"unique_id"`
			Status string
		}
	}
	rig.Must(p.t, json.Unmarshal([]byte(rig.ReadFile(p.t, filepath.Join(p.dir, "target", file))), &written))
	for _, r := range written.Results {
		if parts := strings.Split(r.ID, "."); r.Status == status && parts[0] == "source" {
			names = append(names, parts[3])
		} else if r.Status == status {
			names = append(names, parts[2])
		}
	}
	slices.Sort(names)
	return names
}
