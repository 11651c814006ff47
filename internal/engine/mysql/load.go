package mysql

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// Encode writes a row of VALUES.
// To conceal it, it writes each value as the hex digits of the text that its column takes.
func (*server) Encode(dst []byte, s *engine.Spool, row []value.Value) []byte {
	dst = append(dst, '(')
	for i, v := range row {
		switch t := s.Table.Columns[i].Type; {
		case !v.Valid:
			dst = append(dst, "NULL"...)
		case !s.Conceal:
			dst = append(dst, s.Dialect.Literal(v.Text, t)...)
		case t.Kind == value.Boolean:
			dst = hex.AppendEncode(dst, []byte(map[string]string{"false": "0", "true": "1"}[v.Text]))
		case t.IsMoment():
			dst = hex.AppendEncode(dst, []byte(strings.TrimSuffix(v.Text, "Z")))
		default:
			dst = hex.AppendEncode(dst, []byte(v.Text))
		}
		dst = append(dst, ',')
	}
	return append(dst[:len(dst)-1], ")\n"...)
}

// Load sends many rows in each INSERT. LOAD DATA LOCAL is off by default, and only warns where it cuts a value.
//
// To conceal rows, it encrypts each value under a key that the server makes up. That reaches the client in a result,
// which no log has. A prepared statement would not do: the general and slow logs get it with its values filled in.
func (*server) Load(ctx context.Context, c *engine.Conn, s *engine.Spool) error {
	const chunkBytes = 1 << 20 // well below any max_allowed_packet
	start := "INSERT INTO " + emit.TableName(s.Dialect, s.Table) + " VALUES "
	insert := func(rows []byte) error { return c.ExecSQL(ctx, start+string(rows)) }
	if !s.Conceal {
		return s.EachChunk(chunkBytes, nil, insert)
	}
	if err := c.ExecSQL(ctx, "SET "+keyVariable+" = "+newKey+fixedCipher); err != nil {
		return err
	}
	keys, err := c.Texts(ctx, "SELECT "+keyVariable)
	if err != nil {
		return err
	}
	if err := s.EachChunk(chunkBytes, encryptingBy(keys[0]), insert); err != nil {
		return err
	}
	return c.ExecSQL(ctx, "SET "+keyVariable+" = NULL")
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

// encryptingBy gives the function that turns a concealed row into SQL.
func encryptingBy(serversKey string) func(row []byte) []byte {
	count := 0
	return func(row []byte) []byte {
		sql := []byte{'('}
		for digits := range bytes.SplitSeq(row[1:len(row)-1], []byte(",")) {
			plain, err := hex.AppendDecode(nil, digits)
			if err != nil { // only NULL is not hex
				sql = append(sql, "NULL,"...)
				continue
			}
			count++
			key := sha256.Sum224(fmt.Append([]byte(serversKey), count))
			sql = fmt.Appendf(sql, "AES_DECRYPT(X'%x',UNHEX(LEFT(SHA2(CONCAT(%s,%d),224),32))),",
				encrypt(plain, key[:aes.BlockSize]), keyVariable, count)
		}
		sql[len(sql)-1] = ')'
		return sql
	}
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
