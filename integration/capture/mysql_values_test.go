package capture

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// mysqlColumn has values that a flow's column of that type holds, and then some that it does not.
type mysqlColumn struct{ engine, declared, values, odd string }

var mysqlColumns = []mysqlColumn{
	{"", "BOOLEAN", "0; 1", "7; -1"},
	{"", "TINYINT", "-128; 127", ""},
	{"", "YEAR", "0; 1901; 2155", ""},
	{"", "TINYINT UNSIGNED", "0; 255", ""},
	{"", "SMALLINT", "-32768; 32767", ""},
	{"", "SMALLINT UNSIGNED", "65535", ""},
	{"", "MEDIUMINT", "-8388608; 8388607", ""},
	{"", "MEDIUMINT UNSIGNED", "16777215", ""},
	{"", "INT", "-2147483648; 2147483647", ""},
	{"", "INT UNSIGNED", "4294967295", ""},
	{"", "INT(6) ZEROFILL", "0; 42", ""},
	{"", "BIGINT", "-9223372036854775808; 9223372036854775807", ""},
	{"", "BIGINT UNSIGNED", "18446744073709551615", ""},
	{"", "DECIMAL(2,2)", "0; -0.99; 0.05", ""},
	{"", "DECIMAL(10,0)", "0; -1234567890", ""},
	{"", "DECIMAL(8,2) UNSIGNED", "0; 1.5", ""},
	{"", "DECIMAL(38,9)", "0; -1.5; 99999999999999999999999999999.999999999", ""},
	{"", "DECIMAL(65,30)", "0; -12345678901234567890123456789012345.000000000000000000000000000001", ""},
	{"", "FLOAT", "0; -0e0; 0.1; -3.14; 1234567.9; 16777216; 1.17549435e-38; 3.4028234e38", ""},
	{"", "FLOAT(7,2)", "0.1; 12345.67", ""},
	{"", "DOUBLE", "0; -0e0; 0.30000000000000004e0; 1e15; 1.7976931348623157e308; 5e-324", ""},
	{"", "DOUBLE(10,3)", "0.1; -1234567.891", ""},
	{"", "BIT(1)", "0; 1", ""},
	{"", "BIT(12)", "0; 4095; 256", ""},
	{"", "BIT(64)", "1; 18446744073709551615", ""},
	{"", "DATE", "'0001-01-01'; '2024-02-29'; '9999-12-31'", "'0000-00-00'; '2024-00-00'"},
	{"", "TIME", "'00:00:00'; '23:59:59'", "'-838:00:00'; '100:00:01'"},
	{"", "TIME(3)", "'00:00:00'; '01:02:03'; '01:02:03.04'", "'-00:00:00.5'; '-01:00:01.001'"},
	{"", "TIME(6)", "'23:59:59.999999'", "'-00:00:00.000001'"},
	{"", "DATETIME", "'1000-01-01 00:00:00'; '2025-03-04 05:06:07'", "'0000-00-00 00:00:00'"},
	{"", "DATETIME(2)", "'1969-12-31 23:59:59.5'; '2025-03-04 05:06:07'", "'2024-00-00 00:00:00'"},
	{"", "DATETIME(6)", "'9999-12-31 23:59:59.999999'", "'0000-00-00 00:00:00'"},
	{"", "TIMESTAMP NULL", "'1970-01-01 00:00:01'; '2038-01-19 03:14:07'", "'0000-00-00 00:00:00'"},
	{"", "TIMESTAMP(6) NULL", "'2025-03-30 02:30:00.000008'", "'0000-00-00 00:00:00'"},
	{rig.MySQL + "9", "VECTOR(2)", "STRING_TO_VECTOR('[1, 0]')", ""},
	{"", "CHAR(5) CHARSET latin1", "''; 'é '; ' a'", ""},
	{"", "GEOMETRY", "ST_GeomFromText('LINESTRING(0 0, 1 1)')", ""},
	{"", "POINT", "POINT(1, 0)", ""},
	{"", "CHAR(255)", "REPEAT('😀', 255); 'a  '", ""},
	{"", "CHAR(4) CHARSET utf16", "'é😀 '", ""},
	{"", "VARCHAR(300)", `''; ' a '; 'é😀"\\\n'; REPEAT('x', 300)`, `'a\0b'`},
	{"", "TINYTEXT", "'a'", ""},
	{"", "LONGTEXT", "''; REPEAT('é', 70000)", ""},
	{"", "BINARY(4)", "''; x'0100'; x'ff00ff00'; 'a   '", ""},
	{"", "VARBINARY(9)", "''; x'00ff00'", ""},
	{"", "MEDIUMBLOB", "''; x'00ff00'", ""},
	{"", "ENUM('b', 'a''', 'é') CHARSET latin1", "'b'; 'a'''; 'é'", "'none of them'"},
	{"", "ENUM('é', 'ж') CHARSET utf16", "'é'; 'ж'", ""},
	{"", "SET('b', 'a', 'ж') CHARSET cp1251", "''; 'a,b'; 'ж'", ""},
	{"", "JSON", `'null'; '"a"'; '1.0'; '{"bb": [1e2, 2.50, true], "c": {}, ` +
		`"a": "<é😀>\\u2028\\u0001, \\\\u0041:\\""}'; ` +
		`'[18446744073709551615, -9223372036854775808, 1e-7, 1.5e300]'; JSON_ARRAY(1.10, DATE '2025-03-04', ` +
		`TIME '01:02:03', TIMESTAMP '2025-03-04 05:06:07')`, ""},
	{rig.MariaDB, "UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'; '6ccd780c-baba-1026-9564-5b8c65600000'; " +
		"'00000000-0000-0000-0000-000000000000'", ""},
	{rig.MariaDB, "INET4", "'192.0.2.0'; '0.0.0.0'", ""},
	{rig.MariaDB, "INET6", "'::'; '::1'; '2001:db8::'; '2001:db8:0:1:1:0:1:1'; '0:1:2:3:4:5:6:7'; '1:2:3:4:5:6:7:0'; " +
		"'::ffff:192.0.2.1'; '::192.0.2.1'; '1:0:0:2:0:0:0:3'; '::1:2:3'", ""},
	{rig.MariaDB, "VARCHAR(5) COLLATE utf8mb4_uca1400_ai_ci", "'é😀'", ""},
	{"", "INT AS (id % 100 + 1) VIRTUAL", "DEFAULT", ""},
	{"", "INT AS (id % 100 + 2) STORED", "DEFAULT", ""},
	{"", "INT INVISIBLE", "5", ""},
}

// letters has some of each script, and the signs on which character sets disagree.
func letters() string {
	text := []rune(`az\~[]{}@¥‾€‚—−～〜∥①ｱﾟあ中丂繁體한😀`)
	for _, start := range []rune{0xa0, 0xe0, 0x141, 0x391, 0x410, 0x531, 0x5d0, 0x627, 0xe01, 0x10d0} {
		for r := start; r < start+8; r++ {
			text = append(text, r)
		}
	}
	return string(text)
}

// everyType makes a table with each type and character set. It returns what fills it, with ids after a number.
func (s *mysqlSource) everyType(odd bool) (fill func(after int)) {
	version := s.Query(s.t, "SELECT VERSION()")[0]
	columns := slices.DeleteFunc(slices.Clone(mysqlColumns), func(c mysqlColumn) bool {
		return !strings.HasPrefix(s.Engine+version, c.engine)
	})
	for _, charset := range s.Query(s.t, "SELECT character_set_name FROM information_schema.character_sets") {
		columns = append(columns, mysqlColumn{declared: "TEXT CHARSET " + charset,
			values: fmt.Sprintf("CONVERT(_utf8mb4 X'%x' USING `%s`)", letters(), charset)})
	}
	const rows = 10
	names, definitions, tuples := "id", "id INT PRIMARY KEY", make([]string, rows)
	for i, c := range columns {
		names, definitions = names+fmt.Sprintf(", c%d", i), definitions+fmt.Sprintf(", c%d %s", i, c.declared)
		values := strings.Split(c.values, "; ")
		if odd && c.odd != "" {
			values = append(values, strings.Split(c.odd, "; ")...)
		}
		for j, v := range append(values, slices.Repeat([]string{"DEFAULT"}, rows-len(values))...) {
			tuples[j] += ", " + v
		}
	}
	// Each of these indexes has a hidden column.
	s.exec("CREATE TABLE typed (" + definitions + ", long_key TEXT, " +
		s.either("INDEX ((id + 1))", "UNIQUE (long_key)") + ")")
	return func(after int) {
		statements := []string{"SET sql_mode = ''"}
		for j, tuple := range tuples {
			statements = append(statements, fmt.Sprintf("INSERT INTO typed (%s) VALUES (%d%s)", names, after+j, tuple))
		}
		s.exec(statements...)
	}
}

func cellsOf(shape *dblog.Shape, row []dblog.Value) (cells []string) {
	for i, column := range shape.Columns {
		cells = append(cells, fmt.Sprintf("%s %s %d %q", column.Name, column.Type, row[i].State, row[i].Text))
	}
	return cells
}

func copyAndLogSpellAlike(s *mysqlSource) {
	fill, log := s.everyType(true), s.log()
	empty, _ := copyOf(s.t, log, "typed")
	fill(0)
	_, copied := copyOf(s.t, log, "typed")
	s.exec(s.either("SET binlog_transaction_compression = ON", "DO 0"), "DELETE FROM typed ORDER BY id")
	h := hear(s.t, log, "typed", empty.Position)
	rig.Must(s.t, h.refusal)
	if len(copied) == 0 || len(h.changes) != 2*len(copied) {
		s.t.Fatalf("the copy has %d rows, and the log %d changes", len(copied), len(h.changes))
	}
	for i, row := range copied {
		inserted, deleted := h.changes[i], h.changes[len(copied)+i]
		rig.EqualLines(s.t, "an inserted row", cellsOf(inserted.Shape, inserted.New), cellsOf(row.Shape, row.New))
		rig.EqualLines(s.t, "a deleted row", cellsOf(deleted.Shape, deleted.Old), cellsOf(row.Shape, row.New))
	}
}

// counters makes the table that a writer needs, with so many rows.
func (s *mysqlSource) counters(table string, rows int) {
	s.exec("CREATE TABLE "+table+" (id INT PRIMARY KEY, n INT)",
		s.either("SET cte_max_recursion_depth = 1000000", "SET max_recursive_iterations = 1000000"),
		fmt.Sprintf("INSERT INTO %s WITH RECURSIVE i (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM i WHERE id < %d) "+
			"SELECT id, 0 FROM i", table, rows))
}

// An open transaction and overlapping writers would starve a copy that locked the table.
func copyMeetsTheLogUnderWrites(s *mysqlSource) {
	s.counters("t", 5)
	open, db, log := s.Begin(s.t, "UPDATE t SET n = n + 1 WHERE id = 5"), s.Open(s.t), s.log()
	var writers sync.WaitGroup
	done := make(chan struct{})
	defer func() { close(done); writers.Wait(); rig.Must(s.t, db.Close()) }()
	for id := range 4 {
		writers.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(time.Millisecond):
				}
				if _, err := db.Exec(fmt.Sprint("UPDATE t SET n = n + 1 WHERE id = ", id+1)); err != nil {
					s.t.Errorf("a writer: %v", err)
				}
			}
		})
	}
	for windows := 0; windows < 5; {
		snapshot, changes := copyOf(s.t, log, "t")
		if len(changes) > 5 {
			windows++
		}
		counts := map[string]string{}
		for _, change := range changes {
			counts[change.New[0].Text] = change.New[1].Text
		}
		if windows == 3 {
			_ = open.Commit() // it may be done
		}
		for _, change := range hear(s.t, log, "t", snapshot.Position).changes {
			rig.Equal(s.t, "the count before a change", change.Old[1].Text, counts[change.Old[0].Text])
			counts[change.New[0].Text] = change.New[1].Text
		}
	}
}
