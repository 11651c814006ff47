package parquet

import (
	"bytes"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A version 2 page of only NULLs may have no bytes for its values, though its header names a codec and an
// encoding. The library then fails to decode them, so it is given a copy whose header says uncompressed and plain.

// extendedFile is a file, followed by the mended column chunks of one row group.
type extendedFile struct {
	file   io.ReaderAt
	size   int64
	mended []byte
}

func (f *extendedFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < f.size {
		return f.file.ReadAt(p, offset)
	}
	return bytes.NewReader(f.mended).ReadAt(p, offset-f.size)
}

// chunk returns the pages of one column of a row group.
func (f *extendedFile) chunk(meta *format.ColumnMetaData) *io.SectionReader {
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset != 0 {
		start = meta.DictionaryPageOffset
	}
	return io.NewSectionReader(f.file, start, min(meta.TotalCompressedSize, f.size-start))
}

// mendNullPages points each of a group's chunks that has such a page at a copy. The library reports any damage.
func (f *extendedFile) mendNullPages(group *format.RowGroup) {
	f.mended = nil
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		var chunk []byte
		_ = catchPanic(func() (err error) {
			chunk, err = withPlainNullPages(f.chunk(meta))
			return err
		})
		if chunk != nil {
			meta.DataPageOffset, meta.DictionaryPageOffset = f.size+int64(len(f.mended)), 0
			meta.TotalCompressedSize = int64(len(chunk))
			f.mended = append(f.mended, chunk...)
		}
	}
}

// withPlainNullPages returns nil for a chunk that needs no change.
func withPlainNullPages(chunk *io.SectionReader) ([]byte, error) {
	var protocol thrift.CompactProtocol
	var mended bytes.Buffer
	var copied int64
	err := eachPage(chunk, func(p *page) error {
		v2 := &p.DataPageHeaderV2.V
		if p.Type != format.DataPageV2 || v2.NumNulls != v2.NumValues ||
			p.CompressedPageSize != v2.DefinitionLevelsByteLength+v2.RepetitionLevelsByteLength {
			return nil
		}
		v2.Encoding, v2.IsCompressed = format.Plain, thrift.New(false)
		if _, err := mended.ReadFrom(io.NewSectionReader(chunk, copied, p.start-copied)); err != nil {
			return err
		}
		copied = p.body
		return thrift.NewEncoder(protocol.NewWriter(&mended)).Encode(&p.PageHeader)
	})
	if err != nil || copied == 0 {
		return nil, err
	}
	if _, err := mended.ReadFrom(io.NewSectionReader(chunk, copied, chunk.Size()-copied)); err != nil {
		return nil, err
	}
	return mended.Bytes(), nil
}
