package spec

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/flow"
)

var (
	formats   = []string{"csv", "jsonl", "json", "parquet", "avro", "xlsx", "debezium", "canal-json", "maxwell"}
	encodings = []string{"utf-8", "utf-16", "utf-16le", "utf-16be", "windows-1252", "latin-1"}
)

// reading takes the keys of the source that say how bytes become values.
func (c *checker) reading(section *node) flow.Reading {
	r := flow.Reading{
		Format:        flow.Format(c.choice(section.get("format"), formats...)),
		Encoding:      c.choice(section.get("encoding"), encodings...),
		Delimiter:     c.delimiter(section.get("delimiter")),
		Headerless:    !c.boolean(section.get("header"), true),
		DecimalMark:   c.mark(section.get("decimal_mark"), ".", ","),
		ThousandsMark: c.mark(section.get("thousands_mark"), ",", ".", " ", "'"),
		DateOrder:     c.choice(section.get("date_order"), "dmy", "mdy", "ymd"),
		TimeZone:      c.timeZone(section.get("time_zone")),
		TimeUnit:      c.choice(section.get("time_unit"), "s", "ms", "us", "ns"),
		Decimals:      c.choice(section.get("decimals"), "base64", "text"),
		OnlyTable:     c.text(section.get("only_table")),
		Epoch:         c.integer(section.get("epoch"), 0, math.MaxInt64),
		Mappings:      c.flow.Source.Mappings,
		Rows:          c.text(section.get("rows")),
		Escape:        c.mark(section.get("escape"), `\`),
		Sheet:         c.text(section.get("sheet")),
		CutFinerTimes: c.choice(section.get("sub_microseconds"), "error", "cut") == "cut",
		TrustDefaults: c.boolean(section.get("trust_defaults"), false),
	}
	absent := c.choice(section.get("absent_fields"), "as_null", "unchanged")
	r.KeepAbsent, r.AbsentAsNull = absent == "unchanged", absent == "as_null"
	if r.Format.HasEnvelope() {
		r.AbsentKeys = c.choice(section.get("absent_keys"), "delete", "keep")
	}
	if choice := c.choice(section.get("out_of_range"), "error", "as_null", "clamp"); choice != "error" {
		r.OutOfRange = flow.OutOfRange(choice)
	}
	if e, given := section.find("null"); given && c.isScalar(e.value) { // here an unquoted NULL is the marker itself
		r.Null = new(e.value.text)
	}
	if r.DecimalMark != "" && r.DecimalMark == r.ThousandsMark {
		c.fail(section.get("thousands_mark"), codeConflict, "change one of them",
			"the thousands mark and the decimal mark are the same")
	}
	if r.Escape != "" && r.Escape == r.Delimiter {
		c.fail(section.get("escape"), codeConflict, "change one of them", "the escape and the delimiter are the same")
	}
	if r.Headerless && !c.top.has("columns") {
		c.fail(section.get("header"), codeConflict, "list the file's fields in columns, in order",
			"a file without a header needs columns")
	}
	return r
}

func (c *checker) timeZone(n *node) string {
	name := c.text(n)
	if _, err := time.LoadLocation(name); err != nil || name == "Local" { // which differs between machines
		c.fail(n, codeBadValue, "write a name from the tz database, such as Europe/Oslo, America/New_York or UTC",
			"unknown time zone %s", quote(name))
		return ""
	}
	return name
}

func (c *checker) delimiter(n *node) string {
	switch {
	case !c.isScalar(n):
		return ""
	case n.text == `\t` || strings.EqualFold(n.text, "tab"):
		return "\t"
	case utf8.RuneCountInString(n.text) != 1 || strings.ContainsAny(n.text, "\"\r\n\x00"):
		c.badValue(n, `write one character other than a double quote or a line end, such as ";" or "\t"`)
		return ""
	}
	return n.text
}

func (c *checker) mark(n *node, marks ...string) string {
	if !c.isScalar(n) {
		return ""
	}
	if !slices.Contains(marks, n.text) {
		c.badValue(n, `the choices are "`+strings.Join(marks, `", "`)+`"`)
		return ""
	}
	return n.text
}
