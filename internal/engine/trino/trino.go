// Package trino is the driver of Trino, for a catalog of Iceberg tables.
package trino

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"net/http"

	client "github.com/trinodb/trino-go-client/trino"

	spelling "github.com/scd2c/scd2c/dialect/trino"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/emit"
)

type cluster struct {
	engine.Server
	catalog   string
	transport *http.Transport
}

// Open checks a cluster's URL. It does not connect.
func Open(text string, options engine.Options) (engine.Driver, error) {
	a, err := parseURL(text, options.Password)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: a.roots, MinVersion: tls.VersionTLS12}
	transport.DisableCompression = true
	connector, err := client.NewConnector(&client.Config{
		ServerURI: a.server.String(), Source: "scd2c", Catalog: a.catalog, Schema: a.schema, TimeZone: "UTC",
		HTTPClient:              &http.Client{Transport: sendOnce{login{a, transport}}},
		RequestRetryMaxAttempts: new(6), // about two seconds, or as long as Retry-After says
		// Each write would otherwise make a file of statistics, and a second commit. Only Iceberg has this property.
		SessionProperties: map[string]string{a.catalog + ".collect_extended_statistics_on_write": "false"},
	})
	if err != nil {
		return nil, diag.Spec.Errorf("the address %s cannot be used: %w", a.name, err)
	}
	return &cluster{engine.NewServer(a.name, sql.OpenDB(connector)), a.catalog, transport}, nil
}

// sendOnce keeps the client from sending a statement again that may have reached the cluster, since it
// could load its rows twice. The client still repeats the GET of a page, and what a gateway has refused with 429.
type sendOnce struct{ http.RoundTripper }

func (s sendOnce) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.RoundTripper.RoundTrip(request)
	if err == nil && request.Method == http.MethodPost && response.StatusCode > http.StatusInternalServerError {
		response.StatusCode = http.StatusInternalServerError
	}
	return response, err
}

func (c *cluster) Close() error {
	defer c.transport.CloseIdleConnections()
	return c.Server.Close()
}

// Connect sends nothing, since each statement is a request of its own.
func (c *cluster) Connect(ctx context.Context) (*engine.Link, error) {
	conn, err := c.Pool.Conn(ctx)
	if err != nil {
		return nil, c.Explain(err)
	}
	return &engine.Link{Conn: conn, Dialect: spelling.Dialect()}, nil
}

func (c *cluster) Describe(d emit.Dialect, t *ir.Table) string {
	const typeName = `regexp_replace(replace(data_type, 'varbinary', 'blob'), '^(time|timestamp)[(].*[)]', '$1')`
	return engine.ColumnsQuery(d, t, typeName, "FALSE", "FALSE")
}

// Compact takes old snapshots only from scd2c's own tables, and no sooner than the engine's default allows.
func (c *cluster) Compact(table string, own bool) []string {
	statements := []string{"ALTER TABLE " + table + " EXECUTE optimize"}
	if own {
		statements = append(statements, "ALTER TABLE "+table+" EXECUTE expire_snapshots")
	}
	return statements
}

// Purge is needed since a delete only marks rows, and old snapshots keep the files that had them.
// Orphan files stay: they cannot be told from those of a write that is under way.
func (c *cluster) Purge(ctx context.Context, conn *engine.Conn, tables []*ir.Table) error {
	d := conn.Dialect()
	lowerRetention := "SET SESSION " + d.Quote(c.catalog) + ".expire_snapshots_min_retention = '0s'"
	for i, t := range tables {
		alter := "ALTER TABLE " + emit.TableName(d, t) + " EXECUTE "
		rewrite := alter + "optimize(file_size_threshold => '1TB')" // by default it may pass over a large file
		err := conn.ExecSQL(ctx, rewrite, lowerRetention, alter+"expire_snapshots(retention_threshold => '0s')")
		if err != nil {
			return fmt.Errorf("the files and old snapshots of %v still hold the erased values: %w", tables[i:], err)
		}
	}
	return nil
}
