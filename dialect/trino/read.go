package trino

import (
	"fmt"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// rawText gives a time with a zone in UTC, since its own text ends in the zone's name. The engine knows typeof when it plans.
func rawText(column ir.Expr, operand string) string {
	text := cast(operand, ir.Text)
	if column.Name == ir.CatalogColumn.Args[0].Name && column.Of == "" {
		return text
	}
	inUTC := "at_timezone(CAST(" + text + " AS TIMESTAMP(9) WITH TIME ZONE), 'UTC')"
	return "IF(typeof(" + operand + ") LIKE 'timestamp%zone', " + cast("CAST("+inUTC+" AS TIMESTAMP(9))", ir.Text) + ", " + text + ")"
}

func fits(text string, t value.Type) string {
	converts := emit.Function("TRY", read(text, t)) + " IS NOT NULL"
	switch t.Kind {
	case value.Boolean:
		return "(lower(" + text + ") IN ('true', 'false', '1', '0'))"
	case value.Text:
		return fmt.Sprintf("(length(%s) <= %d)", text, t.Length)
	case value.JSON:
		return "(TRY(json_parse(" + text + ")) IS NOT NULL)"
	case value.Double:
		converts = "is_finite(" + emit.Function("TRY", read(text, t)) + ")"
	case value.Decimal:
		converts += " AND " + emit.Function("regexp_like", text, "'[0-9]'")
	}
	if excluded := emit.Excluded(t); excluded != "" {
		converts += " AND NOT " + emit.Function("regexp_like", text, emit.Text(dialect{}, excluded))
	}
	return emit.Block(emit.Function("regexp_like", text, emit.Text(dialect{}, `\A(`+emit.Pattern(t)+`)\z`)) + " AND " + converts)
}

func read(text string, t value.Type) string {
	switch t.Kind {
	case value.Text, value.JSON:
		return text
	case value.UUID:
		return emit.Function("lower", text)
	case value.Int, value.BigInt:
		return cast(cast(text, value.DecimalType(value.MaxPrecision, 0)), t)
	case value.Double:
		return "(" + cast(text, t) + " + 0)" // which turns -0 into 0
	case value.Date:
		return cast("substr("+text+", 1, 10)", t)
	case value.Time:
		return cast("substr("+text+", 1, 15)", t)
	case value.Timestamp:
		return cast(read(text, value.TimestampTZ.Type()), t)
	case value.TimestampTZ:
		clock := "substr(regexp_replace(replace(" + text + ", 'T', ' '), '" + emit.OffsetPattern + "$'), 1, 26)"
		zone := "COALESCE(regexp_extract(" + text + ", '[+-]..:..$'), 'UTC')"
		return emit.Function("at_timezone", emit.Function("with_timezone", cast(clock, timestamp), zone), "'UTC'")
	}
	return cast(text, t)
}
