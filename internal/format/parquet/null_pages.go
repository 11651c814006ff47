package parquet

import (
	"bufio"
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

// mendNullPages points each of a group's chunks that has such a page at a copy. It leaves damage for the library to report.
func (f *extendedFile) mendNullPages(group *format.RowGroup) {
	f.mended = nil
	for i := range group.Columns {
		meta := &group.Columns[i].MetaData
		start := meta.DataPageOffset
		if meta.DictionaryPageOffset != 0 {
			start = meta.DictionaryPageOffset
		}
		var chunk []byte
		_ = catchPanic(func() (err error) {
			chunk, err = withPlainNullPages(io.NewSectionReader(f.file, start, min(meta.TotalCompressedSize, f.size-start)))
			return err
		})
		if chunk != nil {
			meta.DataPageOffset, meta.DictionaryPageOffset, meta.TotalCompressedSize = f.size+int64(len(f.mended)), 0, int64(len(chunk))
			f.mended = append(f.mended, chunk...)
		}
	}
}

// withPlainNullPages returns nil for a chunk that needs no change.
func withPlainNullPages(chunk *io.SectionReader) ([]byte, error) {
	var protocol thrift.CompactProtocol
	var mended bytes.Buffer
	var copied int64
	buffer := bufio.NewReader(nil)
	for at := int64(0); at < chunk.Size(); {
		rest := io.NewSectionReader(chunk, at, chunk.Size()-at)
		buffer.Reset(rest)
		var header format.PageHeader
		if err := thrift.NewDecoder(protocol.NewReader(buffer)).Decode(&header); err != nil || header.Type == format.DataPage || header.CompressedPageSize < 0 {
			return nil, err
		}
		read, _ := rest.Seek(0, io.SeekCurrent) // which cannot fail
		body, page := at+read-int64(buffer.Buffered()), &header.DataPageHeaderV2.V
		if header.Type == format.DataPageV2 && page.NumNulls == page.NumValues &&
			header.CompressedPageSize == page.DefinitionLevelsByteLength+page.RepetitionLevelsByteLength {
			page.Encoding, page.IsCompressed = format.Plain, thrift.New(false)
			if _, err := mended.ReadFrom(io.NewSectionReader(chunk, copied, at-copied)); err != nil {
				return nil, err
			}
			if err := thrift.NewEncoder(protocol.NewWriter(&mended)).Encode(&header); err != nil {
				return nil, err
			}
			copied = body
		}
		at = body + int64(header.CompressedPageSize)
	}
	if copied == 0 {
		return nil, nil
	}
	if _, err := mended.ReadFrom(io.NewSectionReader(chunk, copied, chunk.Size()-copied)); err != nil {
		return nil, err
	}
	return mended.Bytes(), nil
}
