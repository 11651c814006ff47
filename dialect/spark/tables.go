package spark

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

// format follows a table's name and columns. Delta's log keeps the least and the greatest values of each file long
// after the file is gone, so it gets only those of columns that forget does not erase.
func (d dialect) format(t *ir.Table) string {
	if t.Work {
		return " USING parquet"
	}
	using := " USING delta "
	var columns []string
	if t.Spread != nil {
		columns = []string{d.Quote(ir.Bucket.Name)}
		using += emit.Function("CLUSTER BY ", columns...) + " "
	}
	for _, c := range t.Bounded() {
		columns = append(columns, d.Quote(c.Name))
	}
	statistics := "'delta.dataSkippingNumIndexedCols' = '0'"
	if columns != nil {
		statistics += ", 'delta.dataSkippingStatsColumns' = " + quoteText(strings.Join(columns, ","))
	}
	return using + "TBLPROPERTIES " + emit.Block(statistics)
}

func (d dialect) Create(t *ir.Table, name string, definitions []string) []string {
	if t.Spread != nil && !t.Work {
		definitions = append(definitions, d.Quote(ir.Bucket.Name)+" "+d.CastType(ir.Bucket.Type))
	}
	return []string{d.Standard.Create(t, name, definitions)[0] + d.format(t)}
}

func (d dialect) CreateAs(t *ir.Table, name, query string) string {
	if t.Work { // Parquet has no OR REPLACE
		return "CREATE TABLE " + name + d.format(t) + " AS " + query
	}
	return d.Standard.CreateAs(t, name+d.format(t), query)
}

func (d dialect) Clear(names []string) (drops []string) {
	for _, name := range names {
		drops = append(drops, d.Drop(nil, name))
	}
	return drops
}

// Drop keeps the files out of the file system's trash.
func (d dialect) Drop(t *ir.Table, name string) string { return d.Standard.Drop(t, name) + " PURGE" }

// Move copies a table to another schema, since the engine renames only within one.
func (d dialect) Move(s ir.Move, from, to string) []string {
	if strings.EqualFold(s.From.Schema, s.To.Schema) {
		return d.Standard.Move(s, from, to)
	}
	// One statement that was stopped would leave files and no table, and the engine makes none where there are files.
	rows := " SELECT * FROM " + from
	return []string{
		"CREATE TABLE IF NOT EXISTS " + to + d.format(s.To) + " AS" + rows + " LIMIT 0",
		"INSERT OVERWRITE " + to + rows, d.Drop(s.From, from),
	}
}

// Retype makes only the changes that Delta allows.
func (d dialect) Retype(change ir.Alter, column, columnType string) string {
	from, to := change.WasType, change.Column.Type
	widens := from.Kind == value.Int && to.Kind == value.BigInt ||
		from.Kind == value.Decimal && to.Kind == value.Decimal && from.WidensTo(to)
	if widens || d.CastType(from) == d.CastType(to) && from.Kind != value.Time {
		return "ALTER COLUMN " + column + " TYPE " + columnType
	}
	return ""
}

func (dialect) Catalog() string { return "inline(scd2c_columns)" }

// WithCatalog stands in for information_schema, which the engine lacks. It joins with no row of each table, and
// prints that as JSON, whose keys are the table's columns. It passes over a table that is not there.
func (d dialect) WithCatalog(tables []*ir.Table, statement string) []string {
	var listed []string
	for _, t := range tables {
		names := []string{smallName(t.Schema), smallName(t.Name), quoteText(emit.TableName(d, t))}
		listed = append(listed, emit.Block(emit.List(names)))
		statement = strings.ReplaceAll(statement, emit.TableName(d, t.ListedIn()), d.Catalog())
	}
	const columns = "json_object_keys(to_json(struct(t.*), map('ignoreNullFields', 'false')))"
	return []string{
		"BEGIN DECLARE scd2c_columns ARRAY<STRUCT<table_schema STRING, table_name STRING, column_name STRING>> " +
			"DEFAULT array()",
		"FOR listed AS SELECT * FROM VALUES " + emit.List(listed) +
			" AS tables(scd2c_schema, scd2c_name, scd2c_path) " +
			"DO BEGIN DECLARE EXIT HANDLER FOR TABLE_OR_VIEW_NOT_FOUND BEGIN END",
		"SET scd2c_columns = scd2c_columns || (SELECT transform(" + columns + ", " +
			"scd2c_key -> named_struct('table_schema', listed.scd2c_schema, 'table_name', listed.scd2c_name, " +
			"'column_name', scd2c_key)) " +
			"FROM VALUES (1) LEFT JOIN (SELECT * FROM IDENTIFIER(listed.scd2c_path) LIMIT 0) AS t)",
		"END", "END FOR", statement, "END",
	}
}

func lists(e ir.Expr) string {
	var names []string
	for _, name := range e.Args[1:] {
		names = append(names, smallName(name.Value.Text))
	}
	schema := smallName(e.Args[0].Value.Text)
	return emit.Block("table_schema = " + schema + emit.Function(" AND table_name IN ", names...))
}

func smallName(name string) string { return quoteText(strings.ToLower(name)) }
