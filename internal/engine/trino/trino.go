// Package trino is the driver of Trino, for a catalog of Iceberg tables.
package trino

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	client "github.com/trinodb/trino-go-client/trino"

	spelling "github.com/scd2c/scd2c/dialect/trino"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

type cluster struct {
	address
	transport *http.Transport
	pool      *sql.DB
}

// Open checks a cluster's URL. It does not connect.
func Open(text string, options engine.Options) (engine.Driver, error) {
	a, err := parseURL(text, options.Password)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.DisableCompression = &tls.Config{RootCAs: a.roots, MinVersion: tls.VersionTLS12}, true
	connector, err := client.NewConnector(&client.Config{
		ServerURI: a.server.String(), Source: "scd2c", Catalog: a.catalog, Schema: a.schema, TimeZone: "UTC",
		HTTPClient:              &http.Client{Transport: sendOnce{login{a, transport}}},
		RequestRetryMaxAttempts: new(6), // about two seconds, or as long as Retry-After says
		// Each write would otherwise make a file of statistics, and a second commit. Only an Iceberg catalog has this property.
		SessionProperties: map[string]string{a.catalog + "." + icebergProperty: "false"},
	})
	if err != nil {
		return nil, diag.Spec.Errorf("the address %s cannot be used: %w", a.name, err)
	}
	return &cluster{address: a, transport: transport, pool: sql.OpenDB(connector)}, nil
}

// sendOnce keeps the client from sending a statement again that may have reached the cluster, since it
// could load its rows twice.
// The client still repeats the GET of a page, and what a gateway has turned away with 429.
type sendOnce struct{ http.RoundTripper }

func (s sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.RoundTripper.RoundTrip(request)
	if err == nil && request.Method == http.MethodPost && response.StatusCode > http.StatusInternalServerError {
		response.StatusCode = http.StatusInternalServerError
	}
	return response, err
}

const icebergProperty = "collect_extended_statistics_on_write"

func (c *cluster) Name() string         { return c.name }
func (c *cluster) File() (string, bool) { return "", false }

func (c *cluster) Close() error {
	defer c.transport.CloseIdleConnections()
	return c.pool.Close()
}

// Connect sends nothing, since each statement is a request of its own.
func (c *cluster) Connect(ctx context.Context) (*engine.Link, error) {
	conn, err := c.pool.Conn(ctx)
	if err != nil {
		return nil, c.Explain(err)
	}
	return &engine.Link{
		Conn: conn, Dialect: emit.Sealed(spelling.Dialect()).Open(),
		Close: func(reusable bool) error { return engine.Release(conn, reusable) },
	}, nil
}

func (c *cluster) Cell(scanned any, t value.Type) string {
	switch v := scanned.(type) {
	case []byte:
		return string(v)
	case time.Time:
		switch t.Kind {
		case value.Date:
			return v.Format(time.DateOnly)
		case value.Time:
			return v.Format("15:04:05.999999")
		}
		return v.UTC().Format("2006-01-02T15:04:05.999999")
	}
	return fmt.Sprint(scanned)
}

func (c *cluster) Describe(ctx context.Context, conn *engine.Conn, t *ir.Table) ([]engine.Column, error) {
	return conn.ListColumns(ctx, `regexp_replace(replace(data_type, 'varbinary', 'blob'), '^(time|timestamp)[(].*[)]', '$1')`, "FALSE", t)
}

// Compact implements engine.Compacter. Old snapshots go only from scd2c's own tables, and no sooner than the engine's default allows.
func (c *cluster) Compact(table string, own bool) []string {
	statements := []string{"ALTER TABLE " + table + " EXECUTE optimize"}
	if own {
		statements = append(statements, "ALTER TABLE "+table+" EXECUTE expire_snapshots")
	}
	return statements
}

// Purge implements engine.Purger. A delete only marks rows, and old snapshots keep the files that had them.
// Orphan files stay: they cannot be told from those of a write that is under way.
func (c *cluster) Purge(ctx context.Context, conn *engine.Conn, tables []*ir.Table) error {
	d := conn.Dialect()
	lowerRetention := "SET SESSION " + d.Quote(c.catalog) + ".expire_snapshots_min_retention = '0s'"
	for i, t := range tables {
		alter := "ALTER TABLE " + emit.TableName(d, t) + " EXECUTE "
		statements := []string{
			alter + "optimize(file_size_threshold => '1TB')", // by default it may pass over a large file
			lowerRetention,
			alter + "expire_snapshots(retention_threshold => '0s')",
		}
		for _, statement := range statements {
			if err := conn.ExecSQL(ctx, statement); err != nil {
				return fmt.Errorf("the files and old snapshots of %v still hold the erased values: %w", tables[i:], err)
			}
		}
	}
	return nil
}
