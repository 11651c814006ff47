package files

import (
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/scd2c/scd2c/internal/source"
)

// ready lists the batches that some patterns give, or is the error.
func ready(t *testing.T, options Options, patterns ...string) string {
	var got []string
	from, err := openPresent(t.Context(), patterns, options)
	for err == nil {
		var b *source.Batch
		b, err = from.Next(t.Context())
		if err == nil {
			got = append(got, strings.Join(b.Paths, "+"))
			b.Close()
		}
	}
	if !errors.Is(err, io.EOF) {
		return err.Error()
	}
	return strings.Join(got, " ")
}

func TestASnapshotWaitsIfItsListingShowsThatItIsPartial(t *testing.T) {
	for files, want := range map[string]string{
		"v1/a v1/_SUCCESS v2/a":                         "v1/a",
		"v1/a v2/a v2/_SUCCESS":                         "v1/a v2/a",
		"v1/a v1/_SUCCESS v2/a v2/_SUCCESS":             "v1/a v2/a",
		"v1/c=x/a v1/_SUCCESS v2/c=x/a":                 "v1/c=x/a",
		"2025/02/28/a 2025/02/28/_SUCCESS 2025/03/01/a": "2025/02/28/a",
		"v1/a v2/a v2/_temporary/0/b":                   "v1/a",
		"v1/a v1/_temporary/0/b v1/_SUCCESS":            "v1/a",
		"v1/c=x/a v1/c=y/a.tmp v2/c=x/a":                "v2/c=x/a",
		"c_1 c_2_part1 c_2_part2.part c_3.part":         "c_1",
		"c_1_1of2 c_1_2of2 c_2_2of2":                    "c_1_1of2+c_1_2of2",
		"v1/c-00000-of-00003 v1/c-00002-of-00003":       "",
	} {
		writeAll(t, files)
		if got := ready(t, Options{Snapshots: true}, "."); got != want {
			t.Errorf("%s: got %q, want %q", files, got, want)
		}
	}
}

func TestANamedSnapshotIsJudgedByWhatLiesBesideIt(t *testing.T) {
	writeAll(t, "a/v1/part-0 a/v1/_SUCCESS a/v2/part-0 b/v1/c=x/part-0 b/v1/c=y/part-0 c_1_part1 c_1_part2 c_2")
	for _, c := range []struct {
		name   string
		scoped bool
		want   string
	}{
		{"a/v2", false, ""},
		{"b/v1/c=x", false, "the call leaves out b/v1/c=y/part-0"},
		{"b/v1/c=x", true, "b/v1/c=x/part-0"},
		{"c_1_part1", false, "the call leaves out c_1_part2"},
		{"c_2", false, "c_2"},
	} {
		got, _, _ := strings.Cut(ready(t, Options{Snapshots: true, Named: true, Scoped: c.scoped}, c.name), ",")
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAFileThatIsOpenForWritingWaitsWithThoseThatDependOnIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	writeAll(t, "c_1 c_2_part1 c_2_part2 c_3")
	open, err := os.OpenFile("c_2_part1", os.O_WRONLY, 0)
	must(t, err)
	for want, options := range map[string]Options{
		"c_1 c_2_part2 c_3": {},
		"c_1":               {InOrder: true},
		"c_1 c_3":           {Snapshots: true},
		"":                  {VersionsInRows: true},
	} {
		if got := ready(t, options, "."); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	must(t, open.Close())
	if got := ready(t, Options{Snapshots: true}, "."); got != "c_1 c_2_part1+c_2_part2 c_3" {
		t.Errorf("got %q", got)
	}
}

func TestAFollowerWaitsForTheLastPart(t *testing.T) {
	writeAll(t, "c_1_1of2")
	synctest.Test(t, func(t *testing.T) {
		w := watch([]string{"."}, source.Limits{}, Options{Snapshots: true})
		expectFiles(t, w)
		write(t, "c_1_2of2", "1")
		expectFiles(t, w, "c_1_1of2", "c_1_2of2")
	})
}

func TestTheFolderOfALakehouseTableIsRefused(t *testing.T) {
	for files, want := range map[string]string{
		"t/c=x/a t/_delta_log/0.json":               "t is a Delta table",
		"t/data/c=x/a t/metadata/v1.metadata.json":  "t is an Iceberg table",
		"t/a t/.hoodie/hoodie.properties":           "t is a Hudi table",
		"t/export/a t/_delta_log/0.json t/metadata": "t/export/a",
	} {
		writeAll(t, files)
		if got, _, _ := strings.Cut(ready(t, Options{}, "t/**/a"), ","); got != want {
			t.Errorf("%s: got %q, want %q", files, got, want)
		}
	}
}
