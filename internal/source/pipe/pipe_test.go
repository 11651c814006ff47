package pipe

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/sourcetest"
)

func TestPipeCutsBetweenRecords(t *testing.T) {
	for _, c := range []struct {
		name    string
		reading flow.Reading
		want    []string // the header, then each record
	}{
		{"nothing", flow.Reading{}, []string{""}},
		{"JSON", flow.Reading{}, []string{"", utf8Mark + "{\"a\":\"\\\",\\\"\"}\n", "{\"a\":2}\r\n", `{"a":3}`}},
		{"an envelope", flow.Reading{Format: flow.Debezium}, []string{"", "null\n", "{}\n"}},
		{"quoted newlines", flow.Reading{},
			[]string{"id,name\r\n", "1,\"a\r\n\n\"\"b\"\"\nc\"\r\n", "\"2\n\",\"\"\n", "3, \"x\n", "4,y"}},
		{"padded", flow.Reading{}, []string{"id, name\n", "1, \"x\ny\"\n", "2, z\n"}},
		{"a tombstone first", flow.Reading{}, []string{"", "null\n", "{}\n"}},
		{"a quote as text", flow.Reading{}, []string{"id;size\n", "1;5\" pipe\n", "2;a,\"b\n", "3;\"c\nd\"\n"}},
		{"a title", flow.Reading{}, []string{utf8Mark + "\nExport\n\n\"id\"\t\"a,b,c\"\n", "1\t\"x\ny\"\n", "2\tz\n"}},
		{"a padded title", flow.Reading{}, []string{"Export,,\n,,\nid,a,b\n", "1,2,3\n", "4,5,6\n"}},
		{"a title with a comma", flow.Reading{Delimiter: ";"},
			[]string{"Export, March\nid;a;b\n", "1;\"x\ny\";3\n", "4;5;6\n"}},
		{"no header", flow.Reading{Headerless: true, Delimiter: "¦"}, []string{"", "1¦\"a\nb\"\n", "2¦c\n"}},
		{"a name over two lines", flow.Reading{},
			[]string{"id;\"first\nname, or \"\"none\"\"\"\n", "1;\"a\nb\"\n", "2;c\n"}},
		{"a stray quote", flow.Reading{}, []string{"id,a\n", "1,\"b\"c\"\n", "2,d\n"}},
		{"an unclosed quote", flow.Reading{}, []string{"id,a\n", "1,b\n", "2,\"c\n3,d\n"}},
	} {
		var want []string
		for _, record := range c.want[1:] {
			want = append(want, c.want[0]+record)
		}
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			pipe := wrap(strings.NewReader(strings.Join(c.want, "")))
			got, err := sourcetest.Contents(t.Context(), t, Open(pipe, "stdin", c.reading, source.Limits{Rows: 1}))
			if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
				t.Errorf("%s: got %q, %v; want %q", c.name, got, err, want)
			}
		}
	}
}

func TestPipeKeepsEveryCSVRecordWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	field := func() (text string) {
		for range random.IntN(6) {
			text += string("\",\n a;"[random.IntN(6)])
		}
		return text
	}
	var want, got [][]string
	for range 5000 {
		want = append(want, []string{field(), field(), field()})
	}
	var text strings.Builder
	must(t, csv.NewWriter(&text).WriteAll(append([][]string{{"a", "b", "c"}}, want...)))
	batches, _ := sourcetest.Contents(
		t.Context(),
		t,
		Open(strings.NewReader(text.String()), "stdin", flow.Reading{}, source.Limits{Rows: 7, Interval: time.Hour}),
	)
	for _, batch := range batches {
		records, err := csv.NewReader(strings.NewReader(batch)).ReadAll()
		must(t, err)
		got = append(got, records[1:]...)
	}
	if len(batches) != 715 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d records in %d batches", len(got), len(batches))
	}
}

func TestPipeGivesThePipesLineNumbers(t *testing.T) {
	s := Open(
		strings.NewReader("Title\nid,a\n1,\"x\ny\"\n2,b\n\n\n3,c\n\n4,d\n"),
		"stdin",
		flow.Reading{},
		source.Limits{Rows: 2, Interval: time.Hour},
	)
	sourcetest.Next(t, s)
	batch := sourcetest.Next(t, s)
	got := []string{
		sourcetest.Content(t, batch),
		batch.Parts[0].Location(2),
		batch.Parts[0].Location(3),
		batch.Parts[0].Location(5),
	}
	if want := []string{"Title\nid,a\n3,c\n\n4,d\n", "stdin:2", "stdin:8", "stdin:10"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadFirstLineDoesNotTurnJSONIntoCSV(t *testing.T) {
	s := Open(strings.NewReader("{}\nnot,json\n"), "stdin", flow.Reading{}, source.Limits{Rows: 1})
	sourcetest.Next(t, s)
	if got, err := format.Detect(sourcetest.Next(t, s).Parts[0], flow.Reading{}); err != nil || got != flow.JSONLines {
		t.Errorf("the batch is read as %q: %v", got, err)
	}
}

func TestPipePassesOnAHeaderWithoutRows(t *testing.T) {
	for _, text := range []string{"id,a\n", "id\r1\r2\r"} {
		if got, _ := sourcetest.Contents(
			t.Context(),
			t,
			Open(strings.NewReader(text), "stdin", flow.Reading{}, source.Limits{}),
		); !slices.Equal(
			got,
			[]string{text},
		) {
			t.Errorf("got %q, want %q", got, text)
		}
	}
}

func TestPipeIsBoundedByTimeAndSurvivesCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe, producer := io.Pipe()
		go func() {
			for _, text := range []string{"{1}\n{2", "}\n{3", "}\n{4}\n{5}\n{6}\n{7}\n{8", "}\n"} {
				time.Sleep(2 * time.Second)
				_, _ = io.WriteString(producer, text)
			}
			_ = producer.Close()
		}()
		s, start := Open(pipe, "stdin", flow.Reading{}, source.Limits{Rows: 3, Interval: 3 * time.Second}), time.Now()
		if got := sourcetest.Content(
			t,
			sourcetest.Next(t, s),
		); got != "{1}\n{2}\n" ||
			time.Since(start) != 5*time.Second {
			t.Errorf("got %q after %v", got, time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		got, err := sourcetest.Contents(ctx, t, s)
		if !slices.Equal(got, []string{"{3}\n{4}\n{5}\n", "{6}\n{7}\n"}) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %q, %v", got, err)
		}
		if got, _ := sourcetest.Contents(t.Context(), t, s); !slices.Equal(got, []string{"{8}\n"}) {
			t.Errorf("got %q", got)
		}
	})
}

func TestPipeIsBoundedByBytes(t *testing.T) {
	record := "{" + strings.Repeat(" ", source.MaxBatchBytes/8) + "}\n"
	s := Open(strings.NewReader(strings.Repeat(record, 9)), "stdin", flow.Reading{}, source.Limits{Interval: time.Hour})
	if got := sourcetest.Next(t, s).Parts[0].Size; got != int64(8*len(record)) {
		t.Errorf("got %d bytes", got)
	}
}

func TestPipeRefuses(t *testing.T) {
	text := strings.NewReader
	for _, c := range []struct {
		pipe    io.Reader
		batches int
		want    string
	}{
		{text("\x1f\x8b\x08\n\n"), 0, "cannot follow gzip"},
		{text("\xff\xfei\x00d\x00"), 0, "cannot follow UTF-16"},
		{text("i\x00d\x00"), 0, "cannot follow UTF-16"},
		{text("PAR1\x15\x00"), 0, "cannot follow Parquet"},
		{text("Obj\x01\x04"), 0, "cannot follow an Avro container file"},
		{text("PK\x03\x04\x14"), 0, "cannot follow an .xlsx workbook"},
		{text("\x00\x00\x00\x00\x01{}\n"), 0, "cannot follow binary data"},
		{text("[\n{}]"), 0, "cannot follow a JSON array"},
		{text(`[{"a":1,"b":2}]`), 0, "cannot follow a JSON array"},
		{text(strings.Repeat("one column\n", 10_000)), 0, "no CSV header"},
		{text("a,b\n1,2\n3,\"" + strings.Repeat("x", record.MaxRecordBytes)), 1, "stdin:3: the record is longer"},
		{io.MultiReader(text("a,b\n1,2\n3,4"), iotest.ErrReader(errors.New("broken"))), 1, "cannot read stdin: broken"},
	} {
		got, err := sourcetest.Contents(t.Context(), t, Open(c.pipe, "stdin", flow.Reading{}, source.Limits{}))
		if len(got) != c.batches || !strings.Contains(err.Error(), c.want) || c.batches == 1 && got[0] != "a,b\n1,2\n" {
			t.Errorf("got %.40q, %v; want %q", got, err, c.want)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
