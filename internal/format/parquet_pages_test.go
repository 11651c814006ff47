package format_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/core/flow"
)

func thriftOf[T any](t *testing.T, v *T) []byte {
	t.Helper()
	data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// handMadeParquet has one optional int column: a dictionary, two NULLs in a page with no bytes for values, then a 7.
func handMadeParquet(t *testing.T, codec pq.CompressionCodec, encoding pq.Encoding, metadata ...pq.KeyValue) []byte {
	page := func(header pq.PageHeader, levels, values []byte) []byte {
		header.UncompressedPageSize = int32(len(levels) + len(values))
		if len(values) > 0 {
			var err error
			values, err = parquetgo.LookupCompressionCodec(codec).Encode(nil, values)
			if err != nil {
				t.Fatal(err)
			}
		}
		header.CompressedPageSize = int32(len(levels) + len(values))
		return slices.Concat(thriftOf(t, &header), levels, values)
	}
	data := func(values, nulls int32, encoding pq.Encoding) pq.PageHeader {
		return pq.PageHeader{Type: pq.DataPageV2, DataPageHeaderV2: thrift.New(pq.DataPageHeaderV2{
			NumValues: values, NumRows: values, NumNulls: nulls, Encoding: encoding, DefinitionLevelsByteLength: 2})}
	}
	dictionary := page(
		pq.PageHeader{Type: pq.DictionaryPage, DictionaryPageHeader: thrift.New(pq.DictionaryPageHeader{NumValues: 1})},
		nil,
		[]byte{7, 0, 0, 0},
	)
	chunk := slices.Concat(
		dictionary,
		page(data(2, 2, encoding), []byte{2 << 1, 0}, nil),
		page(data(1, 0, pq.RLEDictionary), []byte{1 << 1, 1}, []byte{1, 1 << 1, 0}),
	)
	footer := thriftOf(t, &pq.FileMetaData{
		Version: 2,
		NumRows: 3,
		Schema: []pq.SchemaElement{
			{Name: "row", NumChildren: thrift.New(int32(1))},
			{Name: "n", Type: thrift.New(pq.Int32), RepetitionType: thrift.New(pq.Optional)},
		},
		RowGroups: []pq.RowGroup{{NumRows: 3, Columns: []pq.ColumnChunk{{MetaData: pq.ColumnMetaData{
			Type:                 pq.Int32,
			Encoding:             []pq.Encoding{encoding},
			PathInSchema:         []string{"n"},
			Codec:                codec,
			NumValues:            3,
			KeyValueMetadata:     metadata,
			DictionaryPageOffset: 4,
			DataPageOffset:       int64(4 + len(dictionary)),
			TotalCompressedSize:  int64(len(chunk)),
		}}}}},
	})
	footer = bytes.Replace(
		footer,
		[]byte("bare\x18\x00"),
		[]byte("bare"),
		1,
	) // leaves out the field of that key's value
	return slices.Concat(
		[]byte("PAR1"),
		chunk,
		footer,
		binary.LittleEndian.AppendUint32(nil, uint32(len(footer))),
		[]byte("PAR1"),
	)
}

func TestAParquetPageOfOnlyNullsNeedsNoBytesForValues(t *testing.T) {
	for _, codec := range []pq.CompressionCodec{pq.Uncompressed, pq.Snappy, pq.Gzip, pq.Zstd, pq.Brotli, pq.Lz4Raw} {
		for _, encoding := range []pq.Encoding{pq.Plain, pq.RLEDictionary, pq.DeltaBinaryPacked} {
			src := source(codec.String()+"-"+encoding.String(), string(handMadeParquet(t, codec, encoding)))
			expect(t, transcript(src, config(t, "n int", flow.Reading{})), "NULL\nNULL\n7")
		}
	}
}

func TestParquetMetadataNeedsNoValue(t *testing.T) {
	file := handMadeParquet(t, pq.Uncompressed, pq.Plain, pq.KeyValue{Key: "bare"})
	if !bytes.Contains(file, []byte("bare\x00")) {
		t.Fatal("the key has a value")
	}
	expect(t, transcript(source("-", string(file)), config(t, "n int", flow.Reading{})), "NULL\nNULL\n7")
}

func TestParquetClaimsAreCheckedBeforeMemoryIsSpent(t *testing.T) {
	file := func(chunk, footer []byte) string {
		return string(
			slices.Concat(
				[]byte("PAR1"),
				chunk,
				footer,
				binary.LittleEndian.AppendUint32(nil, uint32(len(footer))),
				[]byte("PAR1"),
			),
		)
	}
	root := func(children int32) pq.SchemaElement {
		return pq.SchemaElement{Name: "g", NumChildren: thrift.New(children)}
	}
	leaf := pq.SchemaElement{Name: "n", Type: thrift.New(pq.Int32), RepetitionType: thrift.New(pq.Required)}
	withPage := func(header pq.PageHeader, codec pq.CompressionCodec, body ...byte) string {
		header.CompressedPageSize = max(header.CompressedPageSize, int32(len(body)))
		chunk := append(thriftOf(t, &header), body...)
		meta := pq.ColumnMetaData{
			Type:                pq.Int32,
			Codec:               codec,
			NumValues:           1,
			DataPageOffset:      4,
			TotalCompressedSize: int64(len(chunk)),
		}
		return file(chunk, thriftOf(t, &pq.FileMetaData{
			NumRows:   1,
			Schema:    []pq.SchemaElement{root(1), leaf},
			RowGroups: []pq.RowGroup{{NumRows: 1, Columns: []pq.ColumnChunk{{MetaData: meta}}}},
		}))
	}
	deep := append(slices.Repeat([]pq.SchemaElement{root(1)}, 60_000), leaf)
	wide := append([]pq.SchemaElement{root(30_000)}, slices.Repeat([]pq.SchemaElement{leaf}, 30_000)...)
	values := thrift.New(pq.DataPageHeader{NumValues: 1 << 30})
	for _, c := range []struct{ content, want string }{
		{file(nil, thriftOf(t, &pq.FileMetaData{Schema: deep})), "nested too deeply"},
		{file(nil, thriftOf(t, &pq.FileMetaData{Schema: wide, RowGroups: make([]pq.RowGroup, 30_000)})),
			"differ in their columns"},
		{file(nil, thriftOf(t, &pq.FileMetaData{Schema: []pq.SchemaElement{root(1 << 30), leaf}})),
			"fields that it lacks"},
		{file(nil, bytes.Repeat([]byte{0xfc}, 20<<20)), "nested too deeply"}, // a struct in a struct, and so on
		{withPage(pq.PageHeader{CompressedPageSize: 1 << 30}, pq.Uncompressed), "longer than its column"},
		{withPage(pq.PageHeader{UncompressedPageSize: 1 << 30}, pq.Gzip, 0), "limit of 512 MiB"},
		{withPage(pq.PageHeader{DataPageHeader: values}, pq.Uncompressed, 0), "limit of 512 MiB"},
		{withPage(pq.PageHeader{}, pq.Snappy, 0xff, 0xff, 0xff, 0xff, 0x07), "limit of 512 MiB"},
	} {
		expect(t, transcript(source("a.parquet", c.content), config(t, "n int", flow.Reading{})), "error: …"+c.want+"…")
	}
}
