package rig

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"github.com/scd2c/scd2c/internal/engine/spark"
)

// sparkUser makes sessions that take the SQL which the tests share, and whose tables are Delta's.
type sparkUser struct{ driver.Connector }

func (u sparkUser) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := u.Connector.Connect(ctx)
	settings := []string{"ansi.doubleQuotedIdentifiers=true", "session.timeZone=UTC", "sources.default=delta"}
	for _, setting := range settings {
		if err == nil {
			_, err = conn.(driver.ExecerContext).ExecContext(ctx, "SET spark.sql."+setting, nil)
		}
	}
	return conn, err
}

func (d Database) openSpark(t T) *sql.DB {
	connector, err := spark.Connector(d.Address)
	Must(t, err)
	return sql.OpenDB(sparkUser{connector})
}

func (d Database) sparkTables(t T) (names []string) {
	for _, row := range d.Query(t, "SHOW TABLES") {
		names = append(names, strings.Split(row, "|")[1])
	}
	return names
}
