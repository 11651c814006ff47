package binlog

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// literal spells a text in a way that no sql_mode reads otherwise.
func literal(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (s *server) schema(table flow.TableName) string { return cmp.Or(table.Schema, s.config.DBName) }

func (s *server) quoted(table flow.TableName) string {
	return quote(s.schema(table)) + "." + quote(table.Name)
}

// listed is the table's rows in a view of the catalog.
func (s *server) listed(view string, table flow.TableName) string {
	return " FROM information_schema." + view + " WHERE table_schema = " + literal(s.schema(table)) +
		" AND table_name = " + literal(table.Name)
}

func (c *session) readSettings(ctx context.Context) (err error) {
	c.settings, err = c.pairs(ctx, "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'binlog%' "+
		"OR variable_name LIKE 'log%' OR variable_name IN ('gtid_mode', 'gtid_slave_pos', 'sql_mode', "+
		"'lower_case_table_names', 'innodb_native_foreign_keys')")
	return err
}

func (c *session) logsCascades() bool { return c.settings["innodb_native_foreign_keys"] == "OFF" }
func (c *session) isStrict() bool     { return strings.Contains(c.settings["sql_mode"], "STRICT_") }

// sameName compares the names of tables or databases as the server does.
func (c *session) sameName(a, b string) bool {
	return a == b || c.settings["lower_case_table_names"] != "0" && strings.EqualFold(a, b)
}

func (s *server) Inspect(ctx context.Context, _ string, table flow.TableName, keys []string) (dblog.Table, error) {
	var t dblog.Table
	err := s.with(ctx, func(c *session) (err error) {
		t, _, err = c.inspect(ctx, table, keys)
		return err
	})
	t.Schema = s.schema(table)
	return t, err
}

func (c *session) inspect(ctx context.Context, table flow.TableName, keys []string) (dblog.Table, []column, error) {
	var t dblog.Table
	if err := c.readSettings(ctx); err != nil {
		return t, nil, err
	}
	columns, err := c.columns(ctx, table)
	if err != nil {
		return t, nil, err
	}
	if err := c.checkServer(ctx, table, columns); err != nil {
		return t, nil, err
	}
	if err := c.checkTable(ctx, table, columns); err != nil {
		return t, nil, err
	}
	for _, column := range columns {
		t.Columns = append(t.Columns, value.Column{Name: column.Name, Type: column.sqlType().held()})
	}
	stored, _ := json.Marshal(state{columns, c.isStrict()}) // it has only texts and booleans
	t.State = string(stored)
	t.PrimaryKey, err = c.checkKeys(ctx, table, keys)
	return t, columns, err
}

func (c *session) columns(ctx context.Context, table flow.TableName) (columns []column, err error) {
	rows, err := c.query(ctx, "SELECT column_name, column_type, character_set_name, is_nullable"+
		c.listed("columns", table)+" ORDER BY ordinal_position")
	for _, row := range rows {
		columns = append(columns, column{row[0], row[1], row[2], row[3] == "YES"})
	}
	return columns, err
}

var (
	mayDump      = regexp.MustCompile(`GRANT (.*REPLICATION (SLAVE|REPLICA)|ALL PRIVILEGES)(,.*)? ON \*\.\*`)
	unreadFormat = regexp.MustCompile(`/\*.*(COMPRESSED|mariadb-5\.3)`)
)

// checkServer lists at once all that the settings and the account lack.
func (c *session) checkServer(ctx context.Context, table flow.TableName, columns []column) error {
	var faults, cures []string
	need := func(name, wanted, cure string) {
		if is, has := c.settings[name]; has && is != wanted {
			faults = append(faults, name+" is "+is)
			cures = append(cures, cmp.Or(cure, c.pick("SET PERSIST ", "SET GLOBAL ")+name+" = '"+wanted+"';"))
		}
	}
	need("log_bin", "ON", "start the server with --log-bin;")
	need("binlog_format", "ROW", "")
	need("binlog_row_image", "FULL", "")
	need("binlog_row_metadata", "FULL", "")
	need("gtid_mode", "ON", "start the server with --gtid-mode=ON --enforce-gtid-consistency=ON;")
	if slices.ContainsFunc(columns, func(c column) bool { return c.Type == "json" }) {
		need("binlog_row_value_options", "", "")
	}
	end, err := c.end(ctx)
	if replicated, _ := parsePosition(c.settings["gtid_slave_pos"]); !c.isMariaDB || !end.Has(replicated) {
		need("log_slave_updates", "ON", "start the server with --log-slave-updates;")
	}
	if len(cures) > 0 && c.isMariaDB {
		cures = append(cures, "put the same in its option file;")
	}

	grants, failure := c.query(ctx, "SHOW GRANTS")
	status, denied := c.query(ctx, "SHOW BINARY LOG STATUS")
	if code(denied) == errSyntax {
		status, denied = c.query(ctx, "SHOW MASTER STATUS")
	}
	if code(denied) != errDenied {
		failure = cmp.Or(failure, denied)
	}
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	if denied != nil || !slices.ContainsFunc(grants, func(row []string) bool { return mayDump.MatchString(row[0]) }) {
		faults = append(faults, "the account may not read the binlog")
		monitor := c.pick("REPLICATION CLIENT", "BINLOG MONITOR")
		cures = append(cures, c.grant(ctx, "REPLICATION SLAVE, "+monitor+" ON *.*"))
	}
	lists := func(names string) bool { return slices.Contains(strings.Split(names, ","), c.schema(table)) }
	if len(status) > 0 && (status[0][2] != "" && !lists(status[0][2]) || lists(status[0][3])) {
		faults = append(faults, "the binlog leaves out the database "+c.schema(table))
		cures = append(cures, "start the server without --binlog-do-db and --binlog-ignore-db;")
	}
	if faults == nil {
		return nil
	}
	return diag.Connection.Errorf("cannot capture from %s: %s", c.Name(), strings.Join(faults, ", ")).
		WithHint("as its administrator: %s", strings.Join(cures, " "))
}

// grant is the statement that gives the account a privilege.
func (c *session) grant(ctx context.Context, privilege string) string {
	account, _ := c.text(ctx, "SELECT CURRENT_USER()") // the hint can do without it
	at := strings.LastIndexByte(account, '@')
	return fmt.Sprintf("GRANT %s TO '%s'@'%s';", privilege, c.config.User, cmp.Or(account[at+1:], "%"))
}

func (c *session) checkTable(ctx context.Context, table flow.TableName, columns []column) error {
	kind, err := c.text(ctx, "SELECT IF(table_type = 'BASE TABLE', engine, table_type)"+c.listed("tables", table))
	if err != nil {
		return err
	}
	created, err := c.query(ctx, "SHOW CREATE TABLE "+c.quoted(table)) // the catalog may hide its foreign keys
	unread := slices.IndexFunc(columns, func(c column) bool { return unreadFormat.MatchString(c.Type) })
	switch {
	case kind == "" || table.Catalog != "" || kind == "InnoDB" && code(err) == errTableDenied:
		return diag.Schema.Errorf("%s has no table %s that the account may read", c.Name(), table).
			WithHint("check its name, or run %s", c.grant(ctx, "SELECT ON "+c.quoted(table)))
	case kind != "InnoDB":
		return diag.Schema.Errorf("%s is of the kind %s, and only a plain InnoDB table can be captured", table, kind).
			WithHint("convert it, or read it with source.snapshots")
	case err != nil:
		return err
	case unread >= 0:
		return diag.Schema.Errorf("the column %q of %s is a %s, which scd2c cannot read from a binlog",
			columns[unread].Name, table, columns[unread].Type).WithHint("give it the plain type, with ALTER TABLE")
	case !c.logsCascades() && tokenize(created[0][1], true).cascades():
		return diag.Schema.Errorf("%s has a foreign key that cascades or sets NULL, and the server does not log "+
			"the rows that it changes", table).
			WithHint("make the key RESTRICT, or use MySQL 9.6 or later with innodb_native_foreign_keys off")
	}
	return nil
}

// checkKeys refuses keys that two rows could share, and returns the primary key.
func (c *session) checkKeys(ctx context.Context, table flow.TableName, keys []string) ([]string, error) {
	rows, err := c.query(ctx, "SELECT index_name, column_name"+c.listed("statistics", table)+
		" AND non_unique = 0 ORDER BY seq_in_index")
	if err != nil {
		return nil, err
	}
	indexes := map[string][]string{}
	for _, row := range rows {
		indexes[row[0]] = append(indexes[row[0]], row[1])
	}

	isOther := func(name string) bool { return !value.HasName(keys, name) }
	for _, columns := range indexes {
		if len(keys) == 0 || !slices.ContainsFunc(columns, isOther) {
			return indexes["PRIMARY"], nil
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	return nil, diag.Schema.Errorf("%s has no unique index on the keys, so two rows could share a history", table).
		WithHint("choose other keys, or run ALTER TABLE %s ADD UNIQUE (%s);", c.quoted(table), strings.Join(keys, ", "))
}
