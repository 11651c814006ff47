package compat

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const modulePath = "github.com/scd2c/scd2c"

var withoutCgo = []string{"CGO_ENABLED=0"}

func TestBuildWithoutCgo(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	const flow = "{target: t, keys: id, sequence_by: seq, columns: {id: int, seq: int}}"
	program := filepath.Join(t.TempDir(), "scd2c")
	rig.Go(t, "../..", withoutCgo, "build", "-buildvcs=false", "-o", program, "-ldflags",
		"-X "+modulePath+"/internal/cli.version=v9.8.7", "./cmd/scd2c")
	if out, err := exec.Command(program, "--version").Output(); err != nil || string(out) != "scd2c version v9.8.7\n" {
		t.Errorf("--version gives %q, %v", out, err)
	}
	rig.Each(t, func(t *testing.T, engine string) {
		f := rig.NewFlow(t, engine, flow)
		for _, dialect := range append([]string{rig.DuckDB, rig.Trino}, rig.Servers...) {
			out, err := exec.Command(program, "compile", f.SpecPath, "--dialect", dialect).Output()
			if err != nil || string(out) != f.Do("compile", "--dialect", dialect) {
				t.Errorf("its SQL for %s differs: %v", dialect, err)
			}
		}
		out, err := exec.Command(program, f.Args("run", f.Write("a.csv", "id,seq\n1,2\n"))...).CombinedOutput()
		if engine == rig.DuckDB {
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 2 ||
				!strings.Contains(string(out), "lacks DuckDB") {
				t.Errorf("got %v: %s", err, out)
			}
		} else if err != nil || strings.Join(f.Show(), "\n") != `{"id":1,"seq":2,"__START_AT":2,"__END_AT":null}` {
			t.Errorf("got %v: %s%q", err, out, f.Show())
		}
	}, rig.DuckDB, rig.MySQL, rig.Postgres)
}

func TestAnotherModuleImportsTheCompiler(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	root, err := filepath.Abs("../..")
	rig.Must(t, err)
	dir := t.TempDir()
	// It starts with our requirements, so that it needs no network.
	requirements := strings.Replace(rig.ReadFile(t, "../../go.mod"), "module "+modulePath,
		"module example.com/consumer", 1)
	for name, text := range map[string]string{
		"go.mod": requirements + "\nrequire " + modulePath + " v0.0.0\nreplace " + modulePath +
			" => \"" + root + "\"\n",
		"go.sum": rig.ReadFile(t, "../../go.sum"),
		"main.go": `package main

import (
	"fmt"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/dialect/mysql"
)

func main() {
	plan, err := compiler.Compile("a.yaml",
		[]byte("{target: t, keys: id, sequence_by: seq, columns: {id: int, seq: int}}"))
	if err != nil {
		panic(err)
	}
	fmt.Print(plan.SQL(mysql.Dialect()))
}
`,
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
	}
	if out := rig.Go(t, dir, withoutCgo, "run", "."); !strings.Contains(out, "CREATE TABLE IF NOT EXISTS `t`") {
		t.Errorf("got\n%s", out)
	}
}

// Either directive would break go install.
func TestGoModReplacesAndExcludesNothing(t *testing.T) {
	var mod struct{ Replace, Exclude []json.RawMessage }
	rig.Must(t, json.Unmarshal([]byte(rig.Go(t, "../..", nil, "mod", "edit", "-json")), &mod))
	if len(mod.Replace)+len(mod.Exclude) > 0 {
		t.Errorf("go.mod has %s", mod)
	}
}
