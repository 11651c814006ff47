package avro

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"errors"
	"io"
	"slices"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/json"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/format/textio"
)

// Magic starts a container file.
const Magic = "Obj\x01"

const maxBlockBytes = 128 << 20

var errLargeBlock = diag.Data.Errorf("a block is larger than the limit of %d MiB", maxBlockBytes>>20).
	WithHint("write the file with a smaller sync interval, or copy it again if it is damaged")

// File is a container file. It reads the blocks itself, since ocf.Decoder allocates whatever a damaged one claims.
type File struct {
	*Schema
	s     *textio.Input
	in    *avro.Reader
	sync  [16]byte
	codec string

	packed []byte
	plain  bytes.Buffer
}

// Open reads the header of s.
func Open(s *textio.Input) (*File, error) {
	f := &File{s: s, in: avro.NewReader(s.Reader, 4096, bounded)}
	var header ocf.Header
	if f.in.ReadVal(ocf.HeaderSchema, &header); f.in.Error != nil {
		return nil, s.Wrap(0, record.Damaged(diag.Data.Errorf("its Avro header cannot be read")))
	}
	var err error
	f.Schema, err = Parse(string(header.Meta["avro.schema"]))
	if err != nil {
		return nil, s.Errorf(0, "cannot use its Avro schema: %w", record.Cause(err)).
			WithHint("export it again, with a record for each row")
	}
	f.sync, f.codec = header.Sync, cmp.Or(string(header.Meta["avro.codec"]), "null")
	if !slices.Contains([]string{"null", "deflate", "snappy", "zstandard", "bzip2"}, f.codec) {
		return nil, s.Errorf(0, "the Avro codec %s is not read", diag.Quote(f.codec)).
			WithHint("write the file with null, deflate, snappy, zstandard or bzip2")
	}
	return f, nil
}

// Each is a json.Items. A record's line is its number, from 1.
func (f *File) Each(each func(json.Item) error) error {
	var text []byte
	for item := (json.Item{Types: f.Types}); ; {
		if f.in.Peek(); errors.Is(f.in.Error, io.EOF) {
			return nil
		}
		count, block, err := f.readBlock()
		if err != nil {
			return f.s.Wrap(item.Line+1, record.Damaged(err))
		}
		d := f.decoder(block)
		for ; count > 0; count-- {
			text, item.Problem = d.next(text[:0])
			if d.Error != nil {
				break
			}
			item.Line, item.Text = item.Line+1, string(text)
			if err := each(item); err != nil {
				return err
			}
		}
		if err := d.finish(); err != nil {
			return f.s.Wrap(item.Line+1, record.Damaged(err))
		}
	}
}

func (f *File) readBlock() (count int64, block []byte, err error) {
	count, size := f.in.ReadLong(), f.in.ReadLong()
	if size < 0 || size > maxBlockBytes || count < 0 || count > maxBlockBytes {
		return 0, nil, errLargeBlock
	}
	var sync [16]byte
	f.packed = append(f.packed[:0], make([]byte, size)...)
	f.in.Read(f.packed)
	switch f.in.Read(sync[:]); {
	case f.in.Error != nil:
		return 0, nil, explain(f.in.Error)
	case sync != f.sync:
		return 0, nil, diag.Data.Errorf("a block does not end in the file's marker")
	}
	block, err = f.unpack()
	return count, block, err
}

func (f *File) unpack() (block []byte, err error) {
	var r io.Reader = bytes.NewReader(f.packed)
	switch f.codec {
	case "null":
		return f.packed, nil
	case "snappy":
		return unpackSnappy(f.packed)
	case "deflate":
		r = flate.NewReader(r)
	case "bzip2":
		r = bzip2.NewReader(r)
	case "zstandard": // at a concurrency of 1 it starts no goroutine, and so needs no closing
		r, err = zstd.NewReader(r,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBlockBytes), zstd.WithDecoderLowmem(true))
	}
	if f.plain.Reset(); err == nil {
		_, err = f.plain.ReadFrom(io.LimitReader(r, maxBlockBytes+1))
	}
	if f.plain.Len() > maxBlockBytes {
		return nil, errLargeBlock
	}
	return f.plain.Bytes(), err
}

// unpackSnappy looks at the size that a block claims, since the codec would allocate any.
func unpackSnappy(packed []byte) ([]byte, error) {
	if size, _ := snappy.DecodedLen(packed); size > maxBlockBytes { // the codec reports a length that cannot be read
		return nil, errLargeBlock
	}
	return new(ocf.SnappyCodec).Decode(packed)
}
