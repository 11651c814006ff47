package postgres

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"maps"
	"net"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/scd2c/scd2c/internal/engine"
)

// Source is a server whose log is read. That takes the protocol's own connections, and none that runs a plan.
type Source struct {
	*server
	config *pgx.ConnConfig
}

// OpenSource is Open for sessions that all start with some settings.
func OpenSource(address string, settings map[string]string) (*Source, error) {
	a, err := parseURL(address, "")
	if err != nil {
		return nil, err
	}
	maps.Copy(a.config.RuntimeParams, settings)
	return &Source{a.open(), a.config}, nil
}

// Session takes a connection from the pool.
func (s *Source) Session(ctx context.Context) (*sql.Conn, error) {
	conn, err := s.Pool.Conn(ctx)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	return conn, nil
}

// Replication opens a connection for logical replication.
func (s *Source) Replication(ctx context.Context) (*pgconn.PgConn, error) {
	config := s.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, s.cannotConnect(err)
	}
	return conn, nil
}

// Explain also knows the failures of the network. Nil stays nil.
func (s *Source) Explain(err error) error {
	if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork || errors.Is(err, io.EOF) {
		return engine.Lost(err)
	}
	return s.server.Explain(err)
}
