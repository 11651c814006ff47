package wal

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// tableID finds the table $2 in the schema $1, or else along the search path. It needs no privilege.
const tableID = `CASE WHEN $1 = '' THEN to_regclass(quote_ident($2))::OID ELSE
	(SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relname = $2) END`

//go:embed table.sql
var tableQuery string

// table is what the catalog says of a table, and of the account and the server as they bear on it.
type table struct {
	state
	Quoted, Schema, Account string // as SQL spells them
	SchemaName              string
	Partitioned             bool
	PrimaryKey              []string
	Unique                  [][]string // the indexes without NULLs that hold after each row's change
	Leaves                  []leaf
	Publication             *struct {
		Name     string
		Whole    bool   // it has each kind of change, under the name of a partition's root
		Broad    bool   // it takes in tables without naming them
		Filtered bool   // it leaves out rows or columns of this table
		Relative string // a table in it that is above or below this one
	}
	MayPublish, MayReplicate, MayUse, MaySelect, HidesRows bool
	OthersPublish                                          bool // some flows have a publication of their own
	Logical                                                bool
	Version                                                int
}

// leaf is a table that holds rows: the table itself, or a partition.
type leaf struct {
	Name     string
	Logged   bool
	Full     bool     // its replica identity is the whole row,
	Identity []string // or else these columns
	Moved    bool     // it has been given another file since the transaction's snapshot
}

func (s *server) describe(ctx context.Context, c *sql.Conn, name string, named flow.TableName) (*table, error) {
	var text []byte
	query := strings.Replace(tableQuery, "TABLE_ID", tableID, 1)
	err := c.QueryRowContext(ctx, query, named.Schema, named.Name, name).Scan(&text)
	if errors.Is(err, sql.ErrNoRows) || named.Catalog != "" {
		return nil, diag.Schema.Errorf("%s has no table %s", s.Name(), named).
			WithHint("check its name and schema, and that the account may read it")
	} else if err != nil {
		return nil, err
	}
	t := &table{}
	return t, json.Unmarshal(text, t)
}

func (s *server) inspect(ctx context.Context, name string, named flow.TableName, keys []string) (t *table, err error) {
	err = s.with(ctx, func(c *sql.Conn) error {
		t, err = s.describe(ctx, c, name, named)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, t.check(name, keys)
}

func (s *server) Inspect(ctx context.Context, name string, named flow.TableName, keys []string) (dblog.Table, error) {
	t, err := s.inspect(ctx, name, named, keys)
	if err != nil {
		return dblog.Table{}, err
	}
	return t.summary()
}

func (t *table) summary() (dblog.Table, error) {
	text, err := json.Marshal(t.state)
	return dblog.Table{
		Schema: t.SchemaName, Columns: newLayout(t.sent()).Columns, PrimaryKey: t.PrimaryKey, State: string(text),
	}, err
}

// sent are the columns that the log carries.
func (t *table) sent() []column {
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c column) bool { return c.Unsent })
}
