package cdc

import (
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

const (
	leadingComments = `(?is)^\s*(?:/\*.*?\*/\s*)*`
	identifier      = "`?([^`\\s.;]+)`?"
)

var (
	emptiesTable     = regexp.MustCompile(leadingComments + `(truncate\s|drop\s+tables?\b)`)
	dropsDatabase    = regexp.MustCompile(leadingComments + `drop\s+(?:database|schema)\s+(?:if\s+exists\s+)?` + identifier)
	removesPartition = regexp.MustCompile(leadingComments + `alter\s.*\b(truncate|drop|exchange)\s+partition\b`)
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
		if other[1] != "" {
			s.database = other[1]
		}
		tables = append(tables, qualified(s.database, "", other[2]))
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
			d.rec.Problem = string(diag.Quote(s.sql)) + " removes rows, and the feed does not say which\n" +
				"hint: apply a delete for each of them, or a new snapshot of the table"
		}
		if err := d.emit(record.Truncate, at); err != nil {
			return err
		}
	}
	return nil
}
