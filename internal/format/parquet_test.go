package format_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/parquet"
)

func parquetOf[Row any](t testing.TB, rows ...Row) string {
	var file bytes.Buffer
	if err := parquetgo.Write(&file, rows, parquetgo.MaxRowsPerRowGroup(2)); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

type flatRow struct {
	ID    uint64   `parquet:"id"`
	Name  *string  `parquet:"name"`
	Price int64    `parquet:"price,decimal(2:12)"`
	Big   [9]byte  `parquet:"big,decimal(3:20)"`
	Day   int32    `parquet:"day,date"`
	At    int64    `parquet:"at,timestamp(microsecond)"`
	Token [16]byte `parquet:"token,uuid"`
	Photo []byte   `parquet:"photo"`
}

const flatColumns = "id decimal(20,0); name text; price decimal(12,2); big decimal(20,3); day date; at " +
	"timestamptz; token uuid; photo blob"

func TestFlatParquet(t *testing.T) {
	minusOne := [9]byte(bytes.Repeat([]byte{0xff}, 9))
	file := parquetOf(
		t,
		flatRow{math.MaxUint64, new("é"), -5, minusOne, 20151, 1741064767000123, [16]byte{15: 1}, []byte{1, 2}},
		flatRow{},
		flatRow{},
	)
	zeros := "\n0|NULL|0.00|0.000|1970-01-01|1970-01-01T00:00:00Z|00000000-0000-0000-0000-000000000000|"
	want := "18446744073709551615|é|-0.05|-0.001|2025-03-04|2025-03-04T05:06:07.000123Z|" +
		"00000000-0000-0000-0000-000000000001|AQI=" + zeros + zeros
	for _, content := range []string{file, gzipped(file)} {
		expect(t, inferred(format.Config{}, source("-", content)), flatColumns)
		expect(t, transcript(source("-", content), config(t, flatColumns, flow.Reading{})), want)
		if columns, rows, ok := parquet.Schema(
			source("-", content),
		); ok != (content == file) ||
			ok && (rows != 3 || len(columns) != 8) {
			t.Errorf("Schema = %v, %d, %v", columns, rows, ok)
		}
	}
	cfg := config(t, "id bigint; price decimal(4,1); at date", flow.Reading{})
	cfg.IgnoreUnknown = true
	expect(
		t,
		transcript(source("-", file), cfg),
		"NULL|NULL|NULL bad line 1 [0 1 2]: …\n0|0.0|1970-01-01\n0|0.0|1970-01-01",
	)
	expect(t, transcript(source("a.parquet", file[:len(file)-9]), cfg), "error: a.parquet: cannot read it as Parquet…")
}

func TestParquetTypesThatAnEngineWouldRound(t *testing.T) {
	type row struct {
		Nanos  int64            `parquet:"nanos,timestamp(nanosecond)"`
		Legacy deprecated.Int96 `parquet:"legacy"`
		Single float32          `parquet:"single"`
	}
	src := source(
		"-",
		parquetOf(
			t,
			row{1000, deprecated.Int96{2000, 0, 2440589}, 3.14},
			row{1, deprecated.Int96{0, 0, 2440588}, float32(math.NaN())},
		),
	)
	columns := "nanos timestamptz; legacy timestamp; single double"
	expect(t, inferred(format.Config{}, src), columns)
	expect(
		t,
		transcript(src, config(t, columns, flow.Reading{})),
		"1970-01-01T00:00:00.000001Z|1970-01-02T00:00:00.000002|3.14\nNULL|1970-01-01T00:00:00|NULL bad line 2 "+
			"[0 2]: …microsecond…",
	)
	if _, _, ok := parquet.Schema(src); ok {
		t.Error("Schema lets an engine read the file")
	}
}

func TestNestedParquet(t *testing.T) {
	type item struct {
		Tags []string `parquet:"tags,list"`
		Note *string  `parquet:"note"`
	}
	type row struct {
		Items  []item          `parquet:"items,list"`
		Counts map[int32]int64 `parquet:"counts"`
		First  *item           `parquet:"first"`
		Bare   []int32         `parquet:"bare"`
	}
	src := source(
		"-",
		parquetOf(
			t,
			row{[]item{{[]string{"a", "b"}, nil}, {nil, new("n")}}, map[int32]int64{1: 2}, &item{}, []int32{1, 2}},
			row{},
		),
	)
	columns := "items json; counts json; first json; bare json"
	expect(t, inferred(format.Config{}, src), columns)
	expect(
		t,
		transcript(src, config(t, columns, flow.Reading{})),
		`[{"note":null,"tags":["a","b"]},{"note":"n","tags":[]}]|{"1":2}|{"note":null,"tags":[]}|[1,2]`+
			"\n[]|{}|NULL|[]",
	)

	err := format.Read(
		t.Context(),
		src,
		config(t, columns, flow.Reading{}),
		func(row *format.Row) error { return fmt.Errorf("%s", row.Record()) },
	)
	expect(t, fmt.Sprint(err), `{"items":[…,"bare":[1,2]}`)
}
