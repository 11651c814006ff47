package compat

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

var update = flag.Bool("update", false, "rewrite testdata/api.txt, and the states of a format that is not released")

func TestPublicAPI(t *testing.T) {
	t.Parallel()
	const listing = "testdata/api.txt"
	var got []string
	for _, p := range publicPackages(t) {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				for _, line := range declarations(object) {
					got = append(got, p.Path()+": "+line)
				}
			}
		}
	}
	slices.Sort(got)
	if *update {
		rig.Must(t, os.WriteFile(listing, []byte(strings.Join(got, "\n")+"\n"), 0o666))
	}
	saved := strings.Split(strings.TrimSpace(rig.ReadFile(t, listing)), "\n")
	for _, line := range saved {
		if !slices.Contains(got, line) {
			t.Errorf("gone or changed, which breaks users' programs: %s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(saved, line) {
			t.Errorf("new: %s\n"+
				"hint: if it is to be kept for good, run go test ./integration/compat -run TestPublicAPI -update", line)
		}
	}
}

// publicPackages loads, from the compiler's export data, the packages that another module can import.
func publicPackages(t *testing.T) (packages []*types.Package) {
	var paths []string
	for path := range strings.FieldsSeq(rig.Go(t, "../..", nil, "list", "-f",
		`{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")) {
		if !strings.Contains(path, "/internal/") {
			paths = append(paths, path)
		}
	}
	files := strings.Split(rig.Go(t, "../..", nil,
		append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...), "\n")
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[slices.Index(paths, path)])
	})
	for _, path := range paths {
		p, err := load.Import(path)
		rig.Must(t, err)
		packages = append(packages, p)
	}
	return packages
}

// declarations gives a line for the object, and one for each exported field and method of a type.
func declarations(object types.Object) []string {
	qualify := func(p *types.Package) string {
		if p == object.Pkg() {
			return ""
		}
		return p.Name()
	}
	named, isNamed := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !isNamed {
		return []string{types.ObjectString(object, qualify)}
	}
	head := "type " + types.TypeString(named, qualify)
	lines := []string{head + " " + types.TypeString(named.Underlying(), qualify)}
	if fields, isStruct := named.Underlying().(*types.Struct); isStruct {
		lines[0] = head + " struct"
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("%s struct, %s %s", head, field.Name(),
					types.TypeString(field.Type(), qualify)))
			}
		}
	}
	for method := range named.Methods() {
		if method.Exported() {
			lines = append(lines, types.ObjectString(method, qualify))
		}
	}
	return lines
}
