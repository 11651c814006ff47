package files

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/scd2c/scd2c/internal/source"
)

func writeAll(t *testing.T, names string) {
	t.Chdir(t.TempDir())
	for name := range strings.FieldsSeq(names) {
		write(t, name, name)
	}
}

// snapshots spells each batch as its version and its number of parts, and each note as the folder that waits.
func snapshots(t *testing.T, options Options, patterns ...string) string {
	var got []string
	options.Snapshots, options.Marker = true, "DONE"
	options.Note = func(message string) { got = append(got, strings.Join(strings.Fields(message)[:2], " ")) }
	from, err := openPresent(t.Context(), patterns, options)
	for err == nil {
		var b *source.Batch
		b, err = from.Next(t.Context())
		if err == nil {
			got = append(got, b.Version.String()+strings.Repeat("*", len(b.Parts)))
			b.Close()
		}
	}
	if !errors.Is(err, io.EOF) {
		return err.Error()
	}
	return strings.Join(got, ", ")
}

func TestWhichFoldersAreComplete(t *testing.T) {
	for files, want := range map[string]string{
		"v1/a v2/a v2/b v2/DONE":   "v1 waits, 2**",
		"DONE 2025-03-04/a":        "2025-03-04 waits",
		"x/DONE x/dt=2025-03-04/a": "x/dt=2025-03-04 waits",
		"dt=2025-03-04/DONE dt=2025-03-04/c=no/a dt=2025-03-04/c=se/a":            "2025-03-04**",
		"dt=2025-03-04/c=no/a dt=2025-03-04/c=se/a":                               "dt=2025-03-04 waits",
		"dt=2025-03-04/c=no/DONE dt=2025-03-04/c=no/a dt=2025-03-04/c=se/a":       "dt=2025-03-04 waits",
		"dt=2025-03-04/DONE dt=2025-03-04/hour=00/a":                              "dt=2025-03-04/hour=00 waits",
		"2025-03-04/DONE 2025-03-04/customers/a":                                  "2025-03-04*",
		"version=7/DONE version=7/c_1 version=8/DONE version=8/c_1 version=8/c_2": "7*, 8**",
		"2025-03-04/DONE 2025-03-04/c_20250304_0930 2025-03-04/c_20250304_0931":   "2025-03-04**",
		"x/DONE x/c_2025-03-04_part1 x/c_2025-03-04_part2 unclear/a":              "unclear waits, 2025-03-04**",
		"x/DONE x/c_1 x/c_2": "under source.complete_marker the files of x are one snapshot, " +
			"but x/c_1 and x/c_2 do not tell one version",
	} {
		writeAll(t, files)
		if got, _, _ := strings.Cut(snapshots(t, Options{}, "."), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", files, got, want)
		}
	}
}

func TestNamedFilesNeedTheirMarkerAndEachOther(t *testing.T) {
	writeAll(t, "v1/part-0 v1/part-1 v1/orders-0 v1/DONE v2/part-0 out/DONE out/c=no/part-0 out/c=se/part-0")
	for names, want := range map[string]string{
		"./v1/part-0 v1/part-1 v1/DONE": "1**",
		"v2/part-0 v1":                  "v2 waits, 1***",
		"v1/part-0":                     "leaves out v1/part-1",
		"out/c=no":                      "leaves out out/c=se/part-0",
	} {
		if got := snapshots(t, Options{Named: true}, strings.Fields(names)...); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
	if got := snapshots(t, Options{Named: true, At: "5", Stdin: strings.NewReader("x")}, "out", "-"); got != "5***" {
		t.Errorf("got %q", got)
	}
}

func TestWatcherReportsAFolderWholeOnceItIsMarked(t *testing.T) {
	writeAll(t, "v1/a v2/a v2/DONE")
	synctest.Test(t, func(t *testing.T) {
		notes := 0
		w := watch(
			[]string{"."},
			source.Limits{},
			Options{Snapshots: true, Marker: "DONE", Note: func(string) { notes++ }},
		)
		expectFiles(t, w, "v2/a")
		write(t, "v1/empty", "")
		expectFiles(t, w)
		write(t, "v1/DONE", "")
		expectFiles(t, w, "v1/a", "v1/empty")
		expectFiles(t, w)

		// It is written again.
		must(t, os.Remove("v2/DONE"))
		write(t, "v2/b", "1")
		expectFiles(t, w)
		write(t, "v2/DONE", "")
		if expectFiles(t, w, "v2/a", "v2/b"); notes != 2 {
			t.Errorf("said %d times that a folder waits", notes)
		}
	})
}

func TestWaiting(t *testing.T) {
	writeAll(t, "v1/a.csv v1/b.csv.part v1/c.txt.part v1/a.csv~ v1/DONE v2/a.csv v2/b.csv")
	write(t, "v1/d.csv", "")
	for marker, want := range map[string][]string{
		"":     {"v1/b.csv.part has the name of an unfinished file", "v1/d.csv is empty"},
		"DONE": {"v1/b.csv.part has the name of an unfinished file", "v2 waits for its DONE"},
	} {
		waits, err := waiting(t.Context(), []string{"*/*.csv"}, Options{Marker: marker})
		var got []string
		for _, w := range waits {
			if !w.Modified.IsZero() {
				got = append(got, w.Path+" "+w.Reason)
			}
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("with %q: got %q, %v", marker, got, err)
		}
	}
}

func TestMarkedPattern(t *testing.T) {
	for files, want := range map[string]string{
		"land/dt=2025-03-04/part-0.snappy.parquet land/dt=2025-03-04/_SUCCESS": "land/dt=*/*.parquet",
		"s3x/2025/03/04/000000_0 s3x/2025/03/04/_SUCCESS":                      "s3x/[0-9]*/[0-9]*/[0-9]*/*",
		"v7/c=no/a.csv v7/_SUCCESS":                                            "v[0-9]*/c=*/*.csv",
		"2025-03-04/people/a.csv 2025-03-04/people/_SUCCESS":                   "[0-9]*/people/*.csv",
		"out/a.csv out/_SUCCESS":                                               "out/*.csv",
		"out/a.csv _SUCCESS":                                                   "",
	} {
		writeAll(t, files)
		sample := strings.Fields(files)[0]
		if got, err := MarkedPattern(t.Context(), sample, sample); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", files, got, err, want)
		}
	}
}

func TestKeysMatchAsFilesDo(t *testing.T) {
	const names = "a.csv c.jsonl .a.csv _SUCCESS d.csv.part x/f.csv x/y/g.csv x/_temporary/h.csv xx/k.csv z/y/[1]/j.txt"
	writeAll(t, names)
	const patterns = "*.csv **/*.csv ?/**/y/* x x/** ** x/_temporary _* *.part a.csv a.csv/* z/*/[1]/* [a-c].*"
	for pattern := range strings.FieldsSeq(patterns) {
		want, err := matching(t.Context(), []string{pattern})
		must(t, err)
		got := slices.DeleteFunc(
			strings.Fields(names),
			func(name string) bool { return !matchesKey(strings.Split(pattern, "/"), strings.Split(name, "/")) },
		)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}
