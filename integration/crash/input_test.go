package crash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
)

// after calls do once, when the nth statement that starts with the given text has run.
func after(n int, start string, do func() error) engine.Options {
	return engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		if !strings.HasPrefix(sql, start) {
			return nil
		}
		n--
		if n != 0 {
			return nil
		}
		return do()
	}}
}

func failAfterCommit(n int) engine.Options {
	return after(n, "COMMIT", func() error { return rig.ErrInjected })
}

func TestASplitSnapshotIsWholeAfterAnotherTookItsPlace(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, on string) {
		t.Parallel()
		f := rig.NewFlow(t, on, "target: t\nkeys: id\ncolumns: {id: int, v: text}\nsource: {snapshots: true}\n")
		f.KeepOpen()
		rows := func(v string) (text string) {
			for id := range 12 {
				text += fmt.Sprintf("%d,%s\n", id, v)
			}
			return text
		}
		job := func(v, id string, rowsInSlice int64) runner.Job {
			return runner.Job{
				Files: []string{f.Write(v+".csv", "id,v\n"+rows(v))}, At: "1", Replace: true, BatchID: id,
				TransactionRows: rowsInSlice,
			}
		}
		cutShort := func(job runner.Job) {
			err := runner.Run(t.Context(), f.Config(failAfterCommit(1)), job)
			if !errors.Is(err, rig.ErrInjected) {
				t.Fatalf("the run gave %v", err)
			}
		}
		finish := func(v string, job runner.Job) {
			rig.Must(t, runner.Run(t.Context(), f.Config(engine.Options{}), job))
			rig.Equal(t, "the target", f.Do("show", "--format", "csv"), "id,v,__START_AT,__END_AT\n"+rows(v+",1,"))
		}
		finish("a", job("a", "", 0))
		cutShort(job("b", "", 6))
		finish("a", job("a", "", 0))
		finish("b", job("b", "", 6))

		// The other is cut short too, and the next try has other slices and an id of its own.
		cutShort(job("c", "mine", 6))
		cutShort(job("a", "", 6))
		cutShort(job("c", "mine", 4))
		finish("c", job("c", "mine", 6))

		// With nothing in between, only the slices that are left are applied.
		before := f.Status().Batches
		cutShort(job("d", "", 6))
		finish("d", job("d", "", 6))
		rig.Equal(t, "the count of slices", fmt.Sprint(f.Status().Batches-before), "4")
		f.Do("verify")
	})
}

const parquetSpec = "target: t\nkeys: id\nsequence_by: seq\nexcept: seq\nscd: 1\n" +
	"columns: {id: int, seq: int, v: text}\n"

// parquetFile has one row. All such files have the same time, as after a copy that keeps times.
func parquetFile(t *testing.T, id int, v string) string {
	path := filepath.Join(t.TempDir(), "feed.parquet")
	rig.NewDatabase(t, rig.DuckDB).Exec(t,
		fmt.Sprintf("COPY (SELECT %d AS id, 1 AS seq, %s AS v) TO '%s'", id, v, path))
	rig.Must(t, os.Chtimes(path, time.Time{}, time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC)))
	return path
}

func TestAParquetFileThatChangesIsNotRecordedUnderItsOldHash(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	changes := map[string]func(next, path string) error{
		"renamed": os.Rename,
		"overwritten": func(next, path string) error {
			return os.WriteFile(path, []byte(rig.ReadFile(t, next)), 0o666)
		},
	}
	rig.Each(t, func(t *testing.T, on string) {
		for how, change := range changes {
			f := rig.NewFlow(t, on, parquetSpec)
			f.KeepOpen()
			feed, next, changed := parquetFile(t, 1, "'monday'"), parquetFile(t, 2, "'friday'"), false
			err := runner.Run(t.Context(), f.Config(after(1, "BEGIN", func() error {
				changed = true
				return change(next, feed)
			})), runner.Job{Files: []string{feed}})
			if !changed || err != nil && !errors.Is(err, source.ErrChanged) {
				t.Fatalf("when the file was %s, the run gave %v", how, err)
			}
			f.Do("run", parquetFile(t, 1, "'monday'"), parquetFile(t, 2, "'friday'"), parquetFile(t, 3, "'sunday'"))
			rig.Equal(t, "the target after the file was "+how, f.Do("show", "--format", "csv"),
				"id,v\n1,monday\n2,friday\n3,sunday\n")
		}
	})
}

func TestEveryEngineRefusesTheSameParquetValues(t *testing.T) {
	rig.Slow(t)
	rig.OnEachDriver(t)
	t.Parallel()
	files := map[string]string{
		"NUL":                parquetFile(t, 1, "'b' || chr(0)"),
		"limit of 32 MiB":    parquetFile(t, 1, "repeat('x', 33 * 1024 * 1024)"),
		"source.unavailable": parquetFile(t, 1, "'__debezium_unavailable_value'"),
	}
	rig.Each(t, func(t *testing.T, on string) {
		f := rig.NewFlow(t, on, "")
		f.KeepOpen()
		for _, kind := range []string{"text", "varchar(50)"} {
			f.SetSpec(strings.Replace(parquetSpec, "text", kind, 1))
			for cause, file := range files {
				rig.Exits(t, f.Try("run", file), 1, "feed.parquet:1", cause)
			}
		}
	})
}

// A full disk or a kill can cut short the making of a DuckDB file.
func TestAHalfMadeDuckDBFileIsMadeAgain(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	f := rig.NewFlow(t, rig.DuckDB, parquetSpec)
	feed := f.Write("a.csv", "id,seq,v\n1,1,a\n")
	f.Do("run", feed)
	whole := rig.ReadFile(t, f.Address)
	for _, size := range []int{0, 512, 4096, 8192, 12000} {
		rig.Must(t, os.WriteFile(f.Address, []byte(whole[:size]), 0o666))
		rig.Exits(t, f.Try("show"), 1, "scd2c run makes a new one")
		rig.Contains(t, f.Do("run", feed), "1 event read")
	}

	// A longer file may hold a history, so it is never removed.
	rig.Must(t, os.WriteFile(f.Address, []byte(whole[:20000]), 0o666))
	rig.Exits(t, f.Try("run", feed), 1)
	if rig.ReadFile(t, f.Address) != whole[:20000] {
		t.Fatal("the damaged file was changed")
	}
}
