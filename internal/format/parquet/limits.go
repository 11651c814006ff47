package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// The library allocates what a footer or a page's header claims. So the claims are checked before it sees them.

const (
	maxFooterBytes = 128 << 20
	maxPageBytes   = 512 << 20
	maxGroupBytes  = 4 << 30 // of one page and the dictionary of each column

	leastChunkBytes = 16 // that the footer spends on a column of a row group
)

var errLargePages = diag.Data.Errorf("a page is larger than the limit of %d MiB, or those of one row than %d GiB",
	maxPageBytes>>20, maxGroupBytes>>30).
	WithHint("write the file with smaller pages or row groups, or copy it again if it is damaged")

// footerOutline is as much of the footer as says how much memory the whole takes.
type footerOutline struct {
	Schema []struct {
		Type     thrift.Null[format.Type] `thrift:"1,optional"`
		Children int32                    `thrift:"5,optional"`
	} `thrift:"2,required"`
	RowGroups []struct {
		Columns []struct{} `thrift:"1,required"`
	} `thrift:"4,required"`
}

// checkFooter leaves a file that has none for the library to report.
func checkFooter(data io.ReaderAt, size int64) error {
	var tail [8]byte
	if n, _ := data.ReadAt(tail[:], max(size-8, 0)); n < len(tail) || string(tail[4:]) != "PAR1" {
		return nil
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if length > min(size-8, maxFooterBytes) {
		return diag.Data.Errorf("its footer claims %d bytes, more than the file has or than the limit of %d MiB",
			length, maxFooterBytes>>20)
	}
	var outline footerOutline
	footer := io.NewSectionReader(data, size-8-length, length)
	if err := decodeThrift(bufio.NewReader(shallow{footer}), &outline); err != nil {
		return diag.Data.Errorf("its footer is damaged: %w", record.Cause(err))
	}
	leaves, err := outline.countLeaves()
	if err != nil {
		return err
	}
	for _, group := range outline.RowGroups {
		if len(group.Columns) != leaves {
			return diag.Data.Errorf("a row group and the schema differ in their columns")
		}
	}
	if int64(max(leaves, 1)*len(outline.RowGroups))*leastChunkBytes > length {
		return diag.Data.Errorf("its footer is too short for its row groups")
	}
	return nil
}

func (o *footerOutline) countLeaves() (leaves int, err error) {
	if len(o.Schema) > parquet.MaxColumnIndex {
		return 0, diag.Data.Errorf("its schema has more than the limit of %d fields", parquet.MaxColumnIndex)
	}
	var open []int32 // for each group around the next element, how many children are still to come
	for _, element := range o.Schema {
		if len(open) > 0 {
			open[len(open)-1]--
		}
		if element.Children > 0 {
			open = append(open, element.Children)
		} else if element.Type.Valid {
			leaves++
		}
		if len(open) > parquet.MaxColumnDepth || int(element.Children) >= len(o.Schema) {
			return 0, diag.Data.Errorf("its schema is nested too deeply, or claims fields that it lacks")
		}
		for len(open) > 0 && open[len(open)-1] == 0 {
			open = open[:len(open)-1]
		}
	}
	return leaves, nil
}

func decodeThrift(from io.Reader, into any) error {
	var protocol thrift.CompactProtocol
	return thrift.NewDecoder(protocol.NewReader(from)).Decode(into)
}

// shallow fails a read from deep in the stack. The library's decoder recurses without a limit,
// and a program cannot recover from a stack that overflows.
type shallow struct{ io.Reader }

var errDeep = diag.Data.Errorf("its metadata is nested too deeply")

func (s shallow) Read(p []byte) (int, error) {
	const mostFrames = 1000
	if runtime.Callers(mostFrames, make([]uintptr, 1)) > 0 {
		return 0, errDeep
	}
	return s.Reader.Read(p)
}

// page is a page's header, and where it and the page's body start in their chunk.
type page struct {
	format.PageHeader
	start, body int64
}

// eachPage walks over the headers of a column chunk.
func eachPage(chunk *io.SectionReader, each func(*page) error) error {
	buffer := bufio.NewReaderSize(nil, 512)
	for at := int64(0); at < chunk.Size(); {
		rest := io.NewSectionReader(chunk, at, chunk.Size()-at)
		buffer.Reset(shallow{rest})
		p := page{start: at}
		if err := decodeThrift(buffer, &p.PageHeader); errors.Is(err, errDeep) {
			return errDeep
		} else if err != nil {
			return nil // if there are values in what is left, the library will miss them
		}
		read, _ := rest.Seek(0, io.SeekCurrent) // which cannot fail
		p.body = at + read - int64(buffer.Buffered())
		at = p.body + int64(p.CompressedPageSize)
		if p.CompressedPageSize < 0 || at > chunk.Size() {
			return diag.Data.Errorf("a page is longer than its column")
		}
		if err := each(&p); err != nil {
			return err
		}
	}
	return nil
}

// memory is about what the library takes to decode the page. width is that of a value of fixed length.
func (p *page) memory(chunk io.ReaderAt, codec format.CompressionCodec, width int) int64 {
	v2 := &p.DataPageHeaderV2.V
	values := max(p.DataPageHeader.V.NumValues, p.DictionaryPageHeader.V.NumValues, v2.NumValues)
	unpacked := int64(max(p.UncompressedPageSize, p.CompressedPageSize))
	if !v2.IsCompressed.Valid || v2.IsCompressed.V {
		levels := int64(v2.DefinitionLevelsByteLength) + int64(v2.RepetitionLevelsByteLength)
		packed := io.NewSectionReader(chunk, p.body+levels, int64(p.CompressedPageSize)-levels)
		unpacked = max(unpacked, claimedSize(packed, codec))
	}
	const perValue = 8
	return max(unpacked, int64(values)*int64(max(width, perValue)))
}

// claimedSize is the size that compressed bytes say they have, where their codec goes by that.
func claimedSize(packed io.Reader, codec format.CompressionCodec) int64 {
	start := make([]byte, zstd.HeaderMaxSize)
	n, _ := packed.Read(start) // the library reports a failure
	var size uint64
	var frame zstd.Header
	if codec == format.Snappy {
		size, _ = binary.Uvarint(start[:n])
	} else if codec == format.Zstd && frame.Decode(start[:n]) == nil {
		size = frame.FrameContentSize
	}
	return int64(min(size, maxPageBytes+1))
}

// preparePages refuses a row group whose pages claim more memory than the limits, and mends its pages of NULLs.
func (f *extendedFile) preparePages(group *format.RowGroup, chunks []parquet.ColumnChunk) error {
	f.mended = bytes.Buffer{}
	var total int64
	for i := range group.Columns {
		meta, width := &group.Columns[i].MetaData, 0
		if t := chunks[i].Type(); t.Kind() == parquet.FixedLenByteArray {
			width = t.Length()
		}
		var largest int64
		chunk, hasNullPage := f.chunk(meta), false
		err := eachPage(chunk, func(p *page) error {
			hasNullPage = hasNullPage || p.lacksValues()
			size := p.memory(chunk, meta.Codec, width)
			if p.Type == format.DictionaryPage {
				total += size
			} else {
				largest = max(largest, size)
			}
			if size > maxPageBytes || total+largest > maxGroupBytes {
				return errLargePages
			}
			return nil
		})
		if err == nil && hasNullPage {
			err = f.mend(meta)
		}
		if err != nil {
			return err
		}
		total += largest
	}
	return nil
}
