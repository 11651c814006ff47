// Package golden pins the plans and the SQL of flow specs, so that a change to either shows in review.
//
// Beside each spec NAME.yaml lie its snapshots: NAME.plan.txt, and
// NAME.DIALECT.sql for each dialect. For a spec called flow.yaml the names have
// no prefix. A spec that is meant to be wrong has NAME.errors.txt instead; make
// that file, empty, to ask for it.
//
// Check compares, and never writes. Update writes, and belongs behind a flag that CI does not set.
package golden

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/core/diag"
	known "github.com/scd2c/scd2c/internal/dialects"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/plan"
)

// Difference is a snapshot that is out of date, missing, or left over.
type Difference struct {
	Path string
	Diff string // unified, from the saved text to the present one
}

// Check compares each spec in or below dir with its snapshots, for the given dialects.
// Without any it takes those that Pinned gives, or DuckDB for a new folder.
func Check(dir string, dialects ...plan.Dialect) ([]Difference, error) {
	return CheckWith(dir, nil, dialects...)
}

// CheckWith is Check with values for the specs' variables. Some spec must declare each.
func CheckWith(dir string, vars map[string]string, dialects ...plan.Dialect) ([]Difference, error) {
	_, differences, err := compare(dir, vars, dialects)
	return differences, err
}

// Update rewrites the snapshots that Check would report, and returns what it changed.
func Update(dir string, dialects ...plan.Dialect) ([]Difference, error) {
	return UpdateWith(dir, nil, dialects...)
}

// UpdateWith rewrites the snapshots that CheckWith would report.
func UpdateWith(dir string, vars map[string]string, dialects ...plan.Dialect) ([]Difference, error) {
	want, differences, err := compare(dir, vars, dialects)
	for _, d := range differences {
		if text, wanted := want[d.Path]; wanted {
			err = errors.Join(err, os.WriteFile(d.Path, []byte(text), 0o666))
		} else {
			err = errors.Join(err, os.Remove(d.Path))
		}
	}
	return differences, err
}

var (
	snapshotName = regexp.MustCompile(`(^|\.)(plan\.txt|errors\.txt|(` + strings.Join(known.Names(), "|") + `)\.sql)$`)
	// signature tells a left-over snapshot from a user's file with a like name.
	signature = regexp.MustCompile(`(Written|Planned)[\s-]+by[\s-]+scd2c\.|\A.*\.ya?ml:.*\([a-z-]+\)\n`)
)

// unified is a diff in the form that patch and code review tools read.
func unified(path, old, present string) string {
	_, text, _ := strings.Cut(string(diff.Diff(path, []byte(old), path+" (compiled)", []byte(present))), "\n")
	return text
}

func compare(dir string, vars spec.Vars, dialects []plan.Dialect) (map[string]string, []Difference, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil, diag.Spec.Errorf("there is no folder %s", dir).
			WithHint("give the folder that holds the .yaml files")
	}
	specs, saved, err := collect(dir)
	if err != nil {
		return nil, nil, diag.Spec.Wrap(err)
	}
	if len(dialects) == 0 {
		dialects = pinned(saved)
	}
	if len(dialects) == 0 {
		dialects = known.All()[:1]
	}
	shares, err := vars.Among(specs)
	if err != nil {
		return nil, nil, err
	}
	want := map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(specs)) {
		err = errors.Join(err, snapshots(want, saved, path, specs[path], shares[path], dialects))
	}
	if err != nil {
		return nil, nil, err
	}
	var differences []Difference
	for path, text := range saved {
		if _, wanted := want[path]; !wanted && signature.MatchString(text) && !isOtherDialect(path, want) {
			differences = append(differences, Difference{path, unified(path, text, "")})
		}
	}
	for path, text := range want {
		if saved[path] != text {
			differences = append(differences, Difference{path, unified(path, saved[path], text)})
		}
	}
	if len(specs) == 0 && len(differences) == 0 {
		return nil, nil, diag.Spec.Errorf("there is no flow spec in %s", dir).
			WithHint("give the folder that holds the .yaml files")
	}
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return want, differences, nil
}

// Pinned lists the dialects that have a snapshot in or below dir.
func Pinned(dir string) ([]plan.Dialect, error) {
	_, saved, err := collect(dir)
	return pinned(saved), err
}

func pinned(saved map[string]string) []plan.Dialect {
	present := map[string]bool{}
	for path, text := range saved {
		if signature.MatchString(text) {
			present[snapshotName.FindStringSubmatch(filepath.Base(path))[3]] = true
		}
	}
	return slices.DeleteFunc(known.All(), func(d plan.Dialect) bool { return !present[d.Name()] })
}

// isOtherDialect reports whether the file is a living spec's SQL, for a dialect that was not asked for.
func isOtherDialect(path string, want map[string]string) bool {
	m := snapshotName.FindStringSubmatch(filepath.Base(path))
	_, lives := want[strings.TrimSuffix(path, m[2])+"plan.txt"]
	return lives && m[3] != ""
}

func collect(dir string) (specs, saved map[string]string, err error) {
	specs, saved = map[string]string{}, map[string]string{}
	err = spec.EachFile(dir, func(path string) error {
		isYAML := spec.IsYAML(path)
		if !isYAML && !snapshotName.MatchString(filepath.Base(path)) {
			return nil
		}
		text, err := os.ReadFile(path)
		if !isYAML {
			saved[path] = strings.ReplaceAll(string(text), "\r\n", "\n") // as git may check it out
		} else if spec.Resembles(string(text)) {
			specs[path] = string(text)
		}
		return err
	})
	return specs, saved, err
}

// mistakes words them as from the spec's own folder, so that they do not depend on where the check is run.
func mistakes(path, text string, vars spec.Vars) error {
	s, err := vars.ParseIn(filepath.Dir(path), filepath.Base(path), []byte(text))
	if err != nil {
		return err
	}
	f, err := s.Resolve(spec.Known{})
	if err == nil {
		_, err = compiler.For(schema.New(f)).Plan(nil)
	}
	return err
}

// snapshots adds to want those of one spec.
func snapshots(want, saved map[string]string, path, text string, vars spec.Vars, dialects []plan.Dialect) error {
	name := filepath.Base(path)
	prefix := strings.TrimSuffix(name, filepath.Ext(name)) + "."
	if prefix == "flow." {
		prefix = ""
	}
	beside := func(suffix string) string { return filepath.Join(filepath.Dir(path), prefix+suffix) }
	if _, taken := want[beside("plan.txt")]; taken {
		return diag.Spec.Errorf("%s and another spec would share their snapshots", path).WithHint("rename one")
	}
	if _, meantToFail := saved[beside("errors.txt")]; meantToFail {
		if err := mistakes(path, text, vars); err != nil {
			want[beside("errors.txt")] = err.Error() + "\n"
			return nil
		}
	}
	compiled, err := compiler.CompileWith(path, []byte(text), vars)
	if err != nil {
		return err
	}
	want[beside("plan.txt")] = compiled.String()
	for _, d := range dialects {
		want[beside(d.Name()+".sql")] = compiled.SQL(d)
	}
	return nil
}
