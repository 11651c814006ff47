package files

import (
	"io/fs"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/scd2c/scd2c/internal/source"
)

func TestWatcherWaitsForAPausedWriter(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "half", "1,")
	write(t, "read", "1,2")
	writer, err := os.OpenFile("half", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	reader, err := os.Open("read")
	must(t, err)

	written := filesBeingWritten() // what decides where no lease can be had
	for file, want := range map[*os.File]bool{writer: true, reader: false} {
		info, err := file.Stat()
		must(t, err)
		if slices.ContainsFunc(written, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) != want {
			t.Errorf("%s is listed as being written: want %v", file.Name(), want)
		}
	}

	synctest.Test(t, func(t *testing.T) {
		w := Watch([]string{"*"}, source.Limits{})
		expectFiles(t, w, "read")
		expectFiles(t, w)
		must(t, writer.Close())
		expectFiles(t, w, "half")
	})
	must(t, reader.Close())
}
