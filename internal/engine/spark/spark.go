// Package spark is the driver of Spark Connect, for tables in Delta Lake.
//
//	session.go  makes the few calls of the protocol, for package sql; message.go encodes them
//	rows.go     reads results, and load.go sends rows, both as Arrow
//	catalog.go  lists tables and columns, which no query can
//	upkeep.go   joins small files, and removes those with erased values
package spark

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"os"
	"strings"

	spelling "github.com/scd2c/scd2c/dialect/spark"
	"github.com/scd2c/scd2c/internal/engine"
)

type cluster struct {
	engine.Server
	address
}

// Open checks a server's URL. It does not connect.
func Open(text string, options engine.Options) (engine.Driver, error) {
	token := ""
	if options.UsesEnvironment {
		token = strings.TrimSpace(os.Getenv(tokenVariable))
	}
	a, err := parseAddress(text, token)
	if err != nil {
		return nil, err
	}
	return &cluster{engine.NewServer(a.name, sql.OpenDB(newConnector(a))), a}, nil
}

// Connector makes sessions that have the server's own settings.
func Connector(text string) (driver.Connector, error) {
	a, err := parseAddress(text, "")
	return newConnector(a), err
}

func (c *cluster) Connect(ctx context.Context) (*engine.Link, error) {
	conn, err := c.Pool.Conn(ctx)
	if err != nil {
		return nil, c.Explain(err)
	}
	link := &engine.Link{Conn: conn, Dialect: spelling.Dialect()}
	err = conn.Raw(func(raw any) error {
		s := raw.(*session)
		link.Ready, s.isSetUp = s.isSetUp, true // one whose setup fails is not used again
		return nil
	})
	return link, err
}
