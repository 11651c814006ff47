package compat

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// pipeline lists the folders of the product. Each may import itself, and those before it.
var pipeline = []string{
	"internal/core",
	"internal/spec",
	"internal/sql",
	"plan",
	"compiler",
	"dialect",
	"internal/dialects",
	"golden",
	"internal/engine",
	"internal/state",
	"internal/remote",
	"internal/format",
	"internal/source",
	"internal/sink",
	"internal/command",
	"internal/cli",
	"", // the Go API
	"cmd",
	"examples",
	"integration",
}

var driver = regexp.MustCompile(`^database/sql$|go-sql-driver|jackc|trinodb|connectrpc|duckdb-go|franz-go`)

// stage is the place in the pipeline of a package of this module, or -1.
func stage(path string) int {
	inModule := strings.TrimPrefix(strings.TrimPrefix(path, modulePath), "/")
	return slices.IndexFunc(pipeline, func(folder string) bool {
		return inModule == folder || strings.HasPrefix(inModule, folder+"/")
	})
}

func TestImportsFollowThePipeline(t *testing.T) {
	t.Parallel()
	packages := rig.Go(t, "../..", nil, "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for line := range strings.Lines(packages) {
		paths := strings.Fields(line)
		name, at := paths[0], stage(paths[0])
		if at < 0 {
			t.Errorf("%s has no place in the pipeline", name)
			continue
		}
		if strings.HasSuffix(name, "test") {
			continue // only tests import it
		}
		isCompiler := at < slices.Index(pipeline, "internal/engine")
		isModel := strings.HasSuffix(name, "/integration/internal/model") // the oracle shares no code
		for _, path := range paths[1:] {
			isOurs := strings.HasPrefix(path, modulePath)
			if isOurs && (stage(path) > at || isModel) || isCompiler && driver.MatchString(path) {
				t.Errorf("%s depends on %s", name, path)
			}
		}
	}
}
