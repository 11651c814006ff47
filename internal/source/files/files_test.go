package files

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestMatch(t *testing.T) {
	root := filepath.Join(t.TempDir(), "[old]")
	for name := range strings.FieldsSeq(`b.csv a.csv c.jsonl .a.csv _SUCCESS ~$a.csv d.csv.part e.TMP
		x/f.csv x/y/g.csv x/_temporary/h.csv x/.git/i.csv z/y/[1]/j.txt`) {
		write(t, filepath.Join(root, name), "data")
	}
	must(t, os.Symlink(root, filepath.Join(root, "x/loop")))
	must(t, os.Symlink("f.csv", filepath.Join(root, "x/link.txt")))
	must(t, os.Symlink("gone", filepath.Join(root, "dangling.csv")))
	for patterns, want := range map[string]string{
		"*.csv":              "a.csv b.csv",
		"b.csv [ab].csv":     "a.csv b.csv",
		"**/*.csv":           "a.csv b.csv x/f.csv x/y/g.csv",
		"?/**/y/*":           "x/y/g.csv z/y/[1]/j.txt",
		".":                  "a.csv b.csv c.jsonl x/f.csv x/link.txt x/y/g.csv z/y/[1]/j.txt",
		"x/*/a.csv":          "x/loop/a.csv",
		"x/loop/**/g.csv":    "x/loop/x/y/g.csv",
		"{x,z}/* z/*/[1]/*":  "z/y/[1]/j.txt",
		"x/**":               "x/f.csv x/link.txt x/y/g.csv",
		"x/_temporary":       "x/_temporary/h.csv",
		"_* *.part .a.csv":   ".a.csv _SUCCESS d.csv.part",
		"gone/* a.csv/* new": "",
	} {
		var full []string
		for pattern := range strings.FieldsSeq(patterns) {
			full = append(full, filepath.Join(root, pattern))
		}
		files, err := matching(t.Context(), full)
		if got := strings.ReplaceAll(strings.Join(files, " "), root+"/", ""); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", patterns, got, err, want)
		}
	}
	t.Chdir(filepath.Join(root, "x"))
	if got, err := matching(
		t.Context(),
		[]string{"*.csv", "../a*"},
	); err != nil ||
		!slices.Equal(got, []string{"../a.csv", "f.csv"}) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := matching(t.Context(), []string{"[a.csv"}); diag.ExitCode(err) != diag.Misused {
		t.Errorf("got %v", err)
	}
}

// expectFiles waits a minute of a bubble's time for the watcher's next files.
func expectFiles(t *testing.T, w *watcher, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	groups, err := w.next(ctx)
	var got []string
	for _, g := range groups {
		for _, f := range g.files {
			got = append(got, f.path)
		}
	}
	if !slices.Equal(got, want) || (err == nil) != (len(want) > 0) {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestWatcherReportsEachFileOncePerChange(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		w := watch([]string{"in"}, source.Limits{}, Options{})
		expectFiles(t, w)
		write(t, "in/b", "1")
		write(t, "in/a", "1")
		write(t, "in/c", "")
		expectFiles(t, w, "in/a", "in/b")
		expectFiles(t, w)

		write(t, "in/c", "1")
		write(t, "in/b", "12")
		expectFiles(t, w, "in/b", "in/c")

		// Another file of the same size and time takes the name.
		old, err := os.Stat("in/a")
		must(t, err)
		write(t, "in/a.tmp", "2")
		must(t, os.Chtimes("in/a.tmp", time.Time{}, old.ModTime()))
		must(t, os.Rename("in/a.tmp", "in/a"))
		expectFiles(t, w, "in/a")

		must(t, os.RemoveAll("in"))
		if expectFiles(t, w); len(w.files) > 0 {
			t.Errorf("still remembers %v", w.files)
		}
	})
}

func TestWatcherWaitsWhileAFileGrows(t *testing.T) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		go func() {
			for size := range 10 {
				write(t, "a", strings.Repeat("x", size+1))
				time.Sleep(settleTime * 9 / 10)
			}
		}()
		expectFiles(t, watch([]string{"*"}, source.Limits{Interval: 70 * time.Millisecond}, Options{}), "a")
		if data, _ := os.ReadFile("a"); len(data) != 10 {
			t.Errorf("reported at %d bytes of 10", len(data))
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func matching(ctx context.Context, patterns []string) (paths []string, err error) {
	l := newListing(s3.New())
	err = l.addMatches(ctx, patterns...)
	for _, f := range l.files {
		paths = append(paths, f.path)
	}
	return paths, err
}
