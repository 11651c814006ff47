// Package spark spells plans for Spark SQL 4, with Delta Lake tables.
//
// The engine has no transactions, temporary tables or keys, so its batches are staged: see docs/spark.md.
// Stored tables are Delta's. Work tables are plain Parquet, which costs far less to write and to read.
//
// The package imports no driver.
package spark

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
	"github.com/scd2c/scd2c/plan"
)

// Dialect returns the dialect of Spark SQL, for tables in Delta Lake.
func Dialect() plan.Dialect { return plan.Dialect(emit.Seal(dialect{})) }

type dialect struct{ emit.Standard }

func (dialect) Name() string   { return "spark" }
func (dialect) Client() string { return "spark-sql --database SCHEMA -f this.sql" }

func (dialect) Capabilities() ir.Capabilities {
	return ir.Capabilities{
		Variables: true, Catalogs: true, ReopensWorkTables: true, BareOffsets: true, SerialWindows: true,
		SkipsFiles: true, MergesByName: true, MovesInSteps: true,
	}
}

const newTables = "SET spark.databricks.delta.properties.defaults."

// Session also has those of Spark's defaults that a cluster may have changed, and would change a result.
func (dialect) Session([]*ir.Table) []string {
	return []string{
		"SET spark.sql.variable.substitute = false",
		"SET spark.sql.parser.escapedStringLiterals = false",
		"SET spark.sql.caseSensitive = false",
		"SET spark.sql.ansi.enabled = true",
		"SET spark.sql.session.timeZone = UTC",
		// Without these two, a decimal that needs more than 38 digits is rounded.
		"SET spark.sql.decimalOperations.allowPrecisionLoss = false",
		"SET spark.sql.legacy.decimal.retainFractionDigitsOnTruncate = true",
		"SET spark.sql.variant.allowDuplicateKeys = true",
		"SET spark.sql.files.ignoreMissingFiles = false",
		"SET spark.sql.files.ignoreCorruptFiles = false",
		// A MERGE reads its rows three times, and the claim must not end between them.
		"SET spark.databricks.delta.merge.materializeSource = auto",
		// In new tables a delete marks rows and copies no file. Columns can have any name, and be renamed, dropped,
		// widened or added with any type.
		newTables + "enableDeletionVectors = true",
		newTables + "columnMapping.mode = name",
		newTables + "enableTypeWidening = true",
		newTables + "feature.timestampNtz = supported",
	}
}

func (dialect) Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (d dialect) Declare(variable string, t value.Type) []string {
	return []string{"DECLARE OR REPLACE VARIABLE " + variable + " " + d.CastType(t)}
}

func (dialect) Assign(variable, expression string, _ bool) string {
	return "SET VARIABLE " + variable + " = " + expression
}

// Raise has the call at the top, since one whose column is unused is dropped.
func (dialect) Raise(query string) []string {
	return []string{"SELECT raise_error(COALESCE(why, 'refused')) FROM " + emit.Block(query) + " AS r(why)"}
}

// Guard needs no transaction, since no statement that writes can stand in parentheses.
func (dialect) Guard(query string) emit.Guard {
	execute := func(statement string) []string {
		var lines []string
		for line := range strings.Lines(statement) {
			lines = append(lines, quoteText(line))
		}
		return []string{"EXECUTE IMMEDIATE " + strings.Join(lines, "\n")}
	}
	return emit.Guard{Rows: emit.Inline(query), Before: execute("DESCRIBE QUERY " + query), Quoted: execute}
}

func (d dialect) ColumnType(_ *ir.Table, c ir.Column) string { return d.CastType(c.Type) }

// CastType has text for a time, which Delta refuses. Its canonical texts sort as the times do.
func (dialect) CastType(t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON, value.UUID, value.Time:
		return "STRING"
	case value.Blob:
		return "BINARY"
	case value.Timestamp:
		return "TIMESTAMP_NTZ"
	case value.TimestampTZ:
		return "TIMESTAMP_LTZ"
	}
	return strings.ToUpper(t.String())
}

func (d dialect) Literal(text string, t value.Type) string {
	switch t.Kind {
	case value.Boolean, value.Int, value.BigInt:
		return strings.ToUpper(text)
	case value.Text, value.JSON, value.UUID, value.Time:
		return quoteText(text)
	case value.Blob:
		return fmt.Sprintf("X'%x'", text)
	case value.Decimal, value.Double:
		return emit.Cast(d, quoteText(text), t)
	}
	return d.CastType(t) + " " + quoteText(text)
}

// quoteText has a quote as its number, since Spark 4.0 takes two for the end of a text and the start of another.
// It has the brace of a ${ so too, which a client may replace before the engine sees it.
func quoteText(text string) string {
	var quoted strings.Builder
	for i, r := range text {
		switch {
		case r == '\\':
			quoted.WriteString(`\\`)
		case r == '\n':
			quoted.WriteString(`\n`)
		case r == '\'', unicode.IsControl(r), r == '{' && strings.HasSuffix(text[:i], "$"):
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return "'" + quoted.String() + "'"
}
