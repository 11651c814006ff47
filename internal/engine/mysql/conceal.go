package mysql

import (
	"context"
	"crypto/aes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// concealingEncoder encrypts each value under a key that the server makes up. That reaches the client in a
// result, which no log has. A prepared statement would not do: the general and slow logs get it with
// its values filled in. And LOAD DATA LOCAL is off by default.
type concealingEncoder struct{ insertEncoder }

// NewConcealingEncoder implements engine.Concealer.
func (*server) NewConcealingEncoder(d emit.Dialect, t *ir.Table) engine.Encoder {
	return concealingEncoder{insertEncoder{d, t}}
}

const (
	keyVariable = "@__scd2c_key"
	// MariaDB has RANDOM_BYTES only from 10.10 on.
	newKey = "SHA2(CONCAT(UUID(), RAND(), RAND()" +
		" /*!80000 , HEX(RANDOM_BYTES(32)) */ /*M!101000 , HEX(RANDOM_BYTES(32)) */), 256)"
	// Only ECB is on every server. With a key for each value, it does not show which are equal.
	fixedCipher = " /*!80000 , block_encryption_mode = 'aes-128-ecb' */" +
		" /*M!110200 , block_encryption_mode = 'aes-128-ecb' */"
)

// Encode writes a row's length, then each value as its length, or -1 for NULL, and the text that the column takes.
func (e concealingEncoder) Encode(dst []byte, row []value.Value) []byte {
	dst = append(dst, 0, 0, 0, 0)
	for i, v := range row {
		if !v.Valid {
			dst = binary.AppendVarint(dst, -1)
			continue
		}
		text := v.Text
		switch e.table.Columns[i].Type.Kind {
		case value.Boolean:
			text = map[string]string{"false": "0", "true": "1"}[text]
		case value.Timestamp, value.TimestampTZ:
			text = strings.TrimSuffix(text, "Z")
		}
		dst = append(binary.AppendVarint(dst, int64(len(text))), text...)
	}
	binary.LittleEndian.PutUint32(dst, uint32(len(dst)-4))
	return dst
}

func (e concealingEncoder) Load(ctx context.Context, c *engine.Conn, file *scratch.File) error {
	if err := c.ExecSQL(ctx, "SET "+keyVariable+" = "+newKey+fixedCipher); err != nil {
		return err
	}
	keys, err := c.Texts(ctx, "SELECT "+keyVariable)
	if err != nil {
		return err
	}
	count := 0
	err = e.insert(ctx, c, file, func(row []byte) []byte {
		sql := []byte{'('}
		for len(row) > 0 {
			length, width := binary.Varint(row)
			row = row[width:]
			if length < 0 {
				sql = append(sql, "NULL,"...)
				continue
			}
			count++
			key := sha256.Sum224(fmt.Append([]byte(keys[0]), count))
			sql = fmt.Appendf(sql, "AES_DECRYPT(X'%x',UNHEX(LEFT(SHA2(CONCAT(%s,%d),224),32))),",
				encrypt(row[:length], key[:aes.BlockSize]), keyVariable, count)
			row = row[length:]
		}
		sql[len(sql)-1] = ')'
		return sql
	})
	if err != nil {
		return err
	}
	return c.ExecSQL(ctx, "SET "+keyVariable+" = NULL")
}

// encrypt does what AES_ENCRYPT does.
func encrypt(plain, key []byte) []byte {
	cipher, _ := aes.NewCipher(key) // the key has a valid length
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	blocks := slices.Concat(plain, slices.Repeat([]byte{byte(padding)}, padding))
	for block := range slices.Chunk(blocks, aes.BlockSize) {
		cipher.Encrypt(block, block)
	}
	return blocks
}
