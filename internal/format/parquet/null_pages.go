package parquet

import (
	"bytes"
	"cmp"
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
	mended bytes.Buffer
}

func (f *extendedFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < f.size {
		return f.file.ReadAt(p, offset)
	}
	return bytes.NewReader(f.mended.Bytes()).ReadAt(p, offset-f.size)
}

// chunk returns the pages of one column of a row group.
func (f *extendedFile) chunk(meta *format.ColumnMetaData) *io.SectionReader {
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset != 0 {
		start = meta.DictionaryPageOffset
	}
	return io.NewSectionReader(f.file, start, min(meta.TotalCompressedSize, f.size-start))
}

// lacksValues holds for such a page.
func (p *page) lacksValues() bool {
	v2 := &p.DataPageHeaderV2.V
	return p.Type == format.DataPageV2 && v2.NumNulls == v2.NumValues &&
		p.CompressedPageSize == v2.DefinitionLevelsByteLength+v2.RepetitionLevelsByteLength
}

// mend points a chunk at such a copy.
func (f *extendedFile) mend(meta *format.ColumnMetaData) error {
	var protocol thrift.CompactProtocol
	var copied int64
	chunk, start := f.chunk(meta), int64(f.mended.Len())
	err := eachPage(chunk, func(p *page) error {
		if !p.lacksValues() {
			return nil
		}
		p.DataPageHeaderV2.V.Encoding, p.DataPageHeaderV2.V.IsCompressed = format.Plain, thrift.New(false)
		_, err := f.mended.ReadFrom(io.NewSectionReader(chunk, copied, p.start-copied))
		copied = p.body
		return cmp.Or(err, thrift.NewEncoder(protocol.NewWriter(&f.mended)).Encode(&p.PageHeader))
	})
	if err == nil {
		_, err = f.mended.ReadFrom(io.NewSectionReader(chunk, copied, chunk.Size()-copied))
	}
	meta.DataPageOffset, meta.DictionaryPageOffset = f.size+start, 0
	meta.TotalCompressedSize = int64(f.mended.Len()) - start
	return err
}
