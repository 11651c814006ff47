package spec

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/scd2c/scd2c/internal/core/diag"
)

var update = flag.Bool("update", false, "rewrite the expected errors")

const errorsFile = "testdata/errors.txtar"

func check(text []byte) error {
	s, err := Parse("flow.yaml", text)
	if err == nil {
		_, err = s.Resolve(Known{})
	}
	return err
}

func errorCases(t testing.TB) *txtar.Archive {
	archive, err := txtar.ParseFile(errorsFile)
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestErrorMessages(t *testing.T) {
	archive := errorCases(t)
	for i := 0; i < len(archive.Files); i += 2 {
		spec, want := archive.Files[i], &archive.Files[i+1]
		err := check(spec.Data)
		got := fmt.Sprintln(err)
		if diag.ExitCode(err) != diag.Misused || strings.Contains(got, "hunter2") {
			t.Errorf("%s: exit code %d with\n%s", spec.Name, diag.ExitCode(err), got)
		}
		if *update {
			want.Data = []byte(got)
		} else if got != string(want.Data) {
			t.Errorf("%s: got\n%swant\n%s", spec.Name, got, want.Data)
		}
	}
	if *update {
		if err := os.WriteFile(errorsFile, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSpacesAfterAValueDoNotMoveItsPlace(t *testing.T) {
	for _, ending := range []string{"", "   ", "\t", "   # c", "  \n  or id = 2  "} {
		err := check(
			[]byte(minimal + "columns: {id: int,\n  seq: int   }\nwhere: id = 1 or bad = 1" + ending + "\nscd: 2"),
		)
		if err == nil || !strings.HasPrefix(err.Error(), "flow.yaml:6:18: unknown column") {
			t.Errorf("%q: got %v", ending, err)
		}
	}
}

func wideSpec(columns int) string {
	var b strings.Builder
	b.WriteString("target: t\nkeys: c0\nsequence_by: c1\ndelete_when: c2 = 'D'\ncolumns:\n")
	for i := range columns {
		fmt.Fprintf(&b, "  c%d: text\n", i)
	}
	return b.String()
}

func TestLimits(t *testing.T) {
	if err := check([]byte(wideSpec(maxColumns))); err != nil {
		t.Error(err)
	}
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 80; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for want, text := range map[string]string{
		"451 columns":          wideSpec(maxColumns + 1),
		"larger than 1 MiB":    strings.Repeat("#", maxSpecBytes+1),
		"aliases are expanded": laughs,
		"no anchor":            minimal + "track: &a [*a]",
		"1:33: the spec is n":  strings.Repeat("[", 10_000),
		"1:65: the spec is n":  strings.Repeat("- ", 10_000),
		"words and signs":      strings.Repeat("a: b\n", 20_000),
		"2:8: unexpected byte": "target: t\nkeys: é\xe9",
	} {
		if err := check([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}

func TestLoadExplainsAMissingFile(t *testing.T) {
	for _, path := range []string{"testdata/absent.yaml", "testdata"} {
		if _, err := Load(
			path,
		); diag.ExitCode(err) != diag.Misused ||
			!strings.Contains(err.Error(), "cannot read the spec") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func storedMeaning(t testing.TB, text string) []byte {
	s, err := Parse("flow.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := s.Resolve(Known{Columns: inferred})
	if err != nil {
		t.Fatal(err)
	}
	stored, err := json.Marshal(resolved.Meaning)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

// FuzzParse reads a text as a spec, and as a stored meaning.
func FuzzParse(f *testing.F) {
	f.Add([]byte(full))
	for _, file := range errorCases(f).Files {
		if strings.HasSuffix(file.Name, ".yaml") {
			f.Add(file.Data)
		}
	}
	f.Add(storedMeaning(f, full))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Restore(text); err != nil && diag.From(err).Hint == "" {
			t.Fatalf("as a stored meaning: %v", err)
		}
		s, err := Parse("flow.yaml", text)
		if err == nil {
			s.Names()
			resolved, resolveErr := s.Resolve(Known{Columns: inferred})
			err = resolveErr
			if err == nil {
				checkRestores(t, resolved.Meaning)
				return
			}
		}
		list, ok := errors.AsType[diag.List](err)
		if !ok || len(list) == 0 {
			t.Fatalf("not a list of errors: %v", err)
		}
		for _, e := range list {
			if e.Code == "" || e.Hint == "" || strings.Count(e.Error(), "\n") != 1 {
				t.Fatalf("ill-formed error: %#v", e)
			}
		}
	})
}

func BenchmarkParseAndResolve200Columns(b *testing.B) {
	text := []byte(wideSpec(200))
	for b.Loop() {
		if err := check(text); err != nil {
			b.Fatal(err)
		}
	}
}
