package cdc

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

const (
	start      = `(?is)^\s*(?:/\*.*?\*/\s*)*` // with any comments before the statement
	identifier = "`?([^`\\s.;]+)`?"
)

var (
	emptiesTable     = regexp.MustCompile(start + `(truncate\s|drop\s+tables?\b)`)
	dropsDatabase    = regexp.MustCompile(start + `drop\s+(?:database|schema)\s+(?:if\s+exists\s+)?` + identifier)
	removesPartition = regexp.MustCompile(start + `alter\s.*\b(truncate|drop|exchange)\s+partition\b`)
	exchangesWith    = regexp.MustCompile(`(?is)\bwith\s+table\s+(?:` + identifier + `\.)?` + identifier)
)

// statement is DDL, with the table that its message names. Several are separated by commas.
type statement struct {
	sql, database, schema, table string
	empties                      bool // the message's own type says so
}

// emitStatement yields a truncate for DDL that removes all rows, and a bad row for DDL that removes some.
// Either may be about another table than the flow's, since a feed of one table's rows can have the DDL of all.
func (d *decoder) emitStatement(s statement, at record.Stamp) error {
	var tables []string
	for table := range strings.SplitSeq(s.table, ",") {
		tables = append(tables, qualified(s.database, s.schema, table))
	}
	partial := removesPartition.MatchString(s.sql)
	if other := exchangesWith.FindStringSubmatch(s.sql); partial && other != nil {
		tables = append(tables, qualified(cmp.Or(other[1], s.database), "", other[2]))
	}
	if database := dropsDatabase.FindStringSubmatch(s.sql); database != nil {
		tables = []string{database[1] + "."}
	} else if !partial && !s.empties && !emptiesTable.MatchString(s.sql) {
		return nil
	}
	for _, table := range tables {
		namesOne := table != "" && !strings.HasSuffix(table, ".")
		if namesOne && d.cfg.OnlyTable != "" && !record.IsTable(d.cfg.OnlyTable, table) {
			continue
		}
		d.rec.Event.Table, at.DDL = table, true
		if partial {
			d.rec.Problem = convert.Errorf(s.sql, "removes rows, and the feed does not say which").
				WithHint("apply a delete for each of them, or a new snapshot of the table")
		}
		if err := d.emit(record.Truncate, at); err != nil {
			return err
		}
	}
	return nil
}
