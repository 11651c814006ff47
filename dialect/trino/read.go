package trino

import (
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

const (
	readInteger = "CAST(CAST($1 AS DECIMAL(38,0)) AS $T)"
	clock       = "substr(regexp_replace(replace($1, 'T', ' '), '" + emit.OffsetPattern + "$'), 1, 26)"
	zone        = "COALESCE(regexp_extract($1, '[+-]..:..$'), 'UTC')"
	readInstant = "at_timezone(with_timezone(CAST(" + clock + " AS TIMESTAMP(6)), " + zone + "), 'UTC')"
)

var reads = map[value.Kind]string{
	value.Text: "$1", value.JSON: "$1", value.Int: readInteger, value.BigInt: readInteger,
	value.UUID:        "lower($1)",
	value.Date:        "CAST(substr($1, 1, 10) AS $T)",
	value.Time:        "CAST(substr($1, 1, 15) AS $T)",
	value.Timestamp:   "CAST(" + readInstant + " AS $T)",
	value.TimestampTZ: readInstant,
}

// rawText gives a time with a zone in UTC, since its own text ends in the zone's name.
// The engine knows typeof when it plans.
func rawText(c emit.Call) string {
	const text = "CAST($1 AS VARCHAR)"
	if column := c.Args[0]; column.Name == ir.CatalogColumn.Args[0].Name && column.Of == "" {
		return c.Fill(text)
	}
	const inUTC = "CAST(at_timezone(CAST(" + text + " AS TIMESTAMP(9) WITH TIME ZONE), 'UTC') AS TIMESTAMP(9))"
	return c.Fill("IF(typeof($1) LIKE 'timestamp%zone', CAST(" + inUTC + " AS VARCHAR), " + text + ")")
}

func (dialect) Fits(c emit.Call, t value.Type) string {
	attempt := emit.Function("TRY", c.As(ir.OpRead, t))
	if t.Kind == value.Double {
		return c.FitsByPattern(t, "is_finite("+attempt+")")
	}
	return c.FitsByPattern(t, attempt+" IS NOT NULL")
}
