package binlog

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// charsets are those of a server. They differ in small ways from the standards of the same names,
// so the server is asked what each character is, the first time that it comes.
type charsets struct {
	session *session
	names   map[string]string // by the number of a collation
	byName  map[string]*charset
}

type charset struct {
	session *session
	name    string
	seen    map[string]string
}

func (c *session) newCharsets(ctx context.Context) (*charsets, error) {
	const query = "SELECT id, character_set_name FROM information_schema."
	names, err := c.pairs(ctx, query+"collation_character_set_applicability") // where newer MariaDB has all
	if code(err) == errUnknownColumn {
		names, err = c.pairs(ctx, query+"collations")
	}
	return &charsets{c, names, map[string]*charset{}}, err
}

func (all *charsets) of(collation uint64) *charset {
	name := all.names[strconv.FormatUint(collation, 10)]
	if all.byName[name] == nil {
		all.byName[name] = &charset{all.session, name, map[string]string{}}
	}
	return all.byName[name]
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func (c *charset) decode(ctx context.Context, text string) (_ string, err error) {
	if strings.HasPrefix(c.name, "utf8") || c.name == "binary" || c.name == "latin1" && isASCII(text) {
		return text, nil
	}
	var out strings.Builder
	for text != "" {
		character := text[:min(c.width(text), len(text))]
		decoded, seen := c.seen[character]
		if !seen {
			query := fmt.Sprintf("SELECT CONVERT(_%s X'%x' USING utf8mb4)", c.name, character)
			decoded, err = c.session.text(ctx, query)
			if err != nil {
				return "", err
			}
			c.seen[strings.Clone(character)] = decoded
		}
		out.WriteString(decoded)
		text = text[len(character):]
	}
	return out.String(), nil
}

// width is the bytes of a text's first character.
func (c *charset) width(text string) int {
	first, second := text[0], text[min(1, len(text)-1)]
	switch {
	case c.name == "utf32", c.name == "utf16" && first&0xfc == 0xd8, c.name == "utf16le" && second&0xfc == 0xd8:
		return 4
	case c.name == "ucs2", c.name == "utf16", c.name == "utf16le":
		return 2
	case first < utf8.RuneSelf:
		return 1
	}
	switch c.name {
	case "sjis", "cp932":
		if first < 0xa1 || first > 0xdf {
			return 2
		}
	case "ujis", "eucjpms", "gb18030", "big5", "euckr", "gb2312", "gbk":
		if first == 0x8f && (c.name == "ujis" || c.name == "eucjpms") {
			return 3
		} else if c.name == "gb18030" && second <= '9' {
			return 4
		}
		return 2
	}
	return 1
}
