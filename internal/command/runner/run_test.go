package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/internal/command/load"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
)

// slot is a source as package source describes one: a log that is read on from a position.
type slot struct {
	log   []string
	next  int
	heard []string // the positions
}

func (s *slot) kind() source.Kind {
	return source.Kind{PositionName: "slot", Open: func(_ context.Context, r source.Request) (source.Source, error) {
		s.next, _ = strconv.Atoi(r.Position)
		return s, nil
	}}
}

func (s *slot) Next(context.Context) (*source.Batch, error) {
	if s.next == len(s.log) {
		return nil, io.EOF
	}
	s.next++
	b := &source.Batch{Name: "the slot", ID: fmt.Sprint("slot ", s.next), Position: strconv.Itoa(s.next)}
	if err := b.Spool("slot.jsonl", strings.NewReader(s.log[s.next-1])); err != nil {
		return nil, err
	}
	return b, b.Hash()
}

func (s *slot) Committed(_ context.Context, position string) { s.heard = append(s.heard, position) }

func (*slot) Close() error { return nil }

func change(table string, id int) string {
	return fmt.Sprintf(`{"op":"c","after":{"id":%d,"v":"a"},"source":{"connector":"mysql","table":%q,`+
		`"file":"bin.000001","pos":%[1]d,"row":0,"ts_ms":%[1]d000}}`, id, table)
}

func parse(t *testing.T, text string) *spec.Spec {
	t.Helper()
	parsed, err := spec.Parse("flow.yaml", []byte("target: parts\nkeys: [id]\ncolumns: {id: bigint, v: text}\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestASourceHearsOnlyOfPositionsThatHaveCommitted(t *testing.T) {
	db := filepath.Join(t.TempDir(), "flow.duckdb")
	from := &slot{log: []string{change("part", 1), change("part", 2), change("bin", 3)}}
	errCut := errors.New("cut short")
	for _, c := range []struct {
		name, onlyTable string
		mode            mode
		fails           bool
		want            []string
	}{
		{name: "withheld, since only_table matches nothing", onlyTable: "prt"},
		{name: "a dry run", onlyTable: "part", mode: dryRun},
		{name: "a failure before the commit", onlyTable: "part", fails: true},
		{name: "applied", onlyTable: "part", want: []string{"1", "2", "3"}},
		{name: "nothing new", onlyTable: "part"},
	} {
		options := engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
			if c.fails && strings.HasPrefix(sql, `INSERT INTO "parts__scd2c_positions"`) {
				return errCut
			}
			return nil
		}}
		parsed := parse(t, "source: {format: debezium, only_table: "+c.onlyTable+"}")
		config, err := session.NewConfig(parsed, drivers.Open, db, options)
		if err != nil {
			t.Fatal(err)
		}
		from.heard = nil
		access := map[mode]session.Access{durable: session.Write, dryRun: session.DryRun}[c.mode]
		err = config.With(t.Context(), access, func(s *session.Session) error {
			r := newRun(s, Job{}, c.mode)
			r.kind, r.loader.PositionName = from.kind(), from.kind().PositionName
			return r.toEnd(t.Context())
		})
		if c.fails != errors.Is(err, errCut) || !c.fails && err != nil || !slices.Equal(from.heard, c.want) {
			t.Errorf("%s: heard of %q, want %q; the run gave %v", c.name, from.heard, c.want, err)
		}
	}
}

func TestFlagsThatDoNotGoTogether(t *testing.T) {
	feed, files := parse(t, "sequence_by: v"), []string{"a.csv"}
	for want, job := range map[string]Job{
		"":                             {Files: files, Again: true, BatchID: "monday"},
		"--quarantined reads only":     {Quarantined: true, Files: files},
		"are for snapshots":            {Files: files, At: "7"},
		"--follow makes many batches":  {Follow: true, DryRun: true},
		"--again is for files":         {Again: true},
		`does not start with "scd2c "`: {BatchID: "scd2c undo 1"},
		"cannot be negative":           {BatchRows: -1},
	} {
		if err := job.check(feed); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", job, err, want)
		}
	}
}

func TestASnapshotIsJudgedByWhatItDeletes(t *testing.T) {
	f, err := parse(t, "source: {snapshots: true}").Resolve(spec.Known{Version: value.BigInt.Type()})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		job        Job
		bare       bool
		kept, gone int64
		want       string
	}{
		{kept: 13, gone: 13},
		{kept: 1, gone: 23}, // too few to tell
		{kept: 12, gone: 13, want: "deletes 13 of the 25 rows before it, and source.max_deletes is 50% by default"},
		{kept: 12, gone: 13, job: Job{AllowDeletes: true}},
		{kept: 0, gone: 25, job: Job{AllowEmpty: true}},
		{kept: 0, gone: 2, bare: true, want: "may be that of a part"},
	} {
		r := &run{job: c.job, loader: &load.Loader{Layout: schema.New(f)}}
		d := deletion{version: "7", rows: c.kept, deleted: c.gone}
		if c.bare {
			d.rows, d.added = 3, 3
		}
		err := r.newAttempt(&source.Batch{Version: source.Version{Bare: c.bare}}).judge(deletions{d})
		if errors.Is(err, errTooManyDeletes) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
