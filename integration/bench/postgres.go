//go:build cgo

package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func postgresBatch() {
	events, size := scaled(1_000_000), scaled(20_000)
	s, load := loaded(newPostgres, newWorkload(narrow, events, events/5))
	defer s.finish()
	report(fmt.Sprintf("PostgreSQL, first load of %s, once", count(events)), samples{load},
		"`COPY` and a rebuild", samples{s.startMerge(s.workload)}, 0)
	s.site.(postgres).run("", "VACUUM ANALYZE") // or autovacuum would come in the middle of a round
	ours, theirs := s.race(size)
	report("PostgreSQL, "+batchOn(size, events), ours, "in-order merge", theirs, 1.25)
}

type postgres struct {
	server   *url.URL
	database string
}

func newPostgres(dir string) site {
	if os.Getenv("SCD2C_TEST_POSTGRES") == "" {
		log.Panic("there is no PostgreSQL server; scripts/benchmark starts one")
	}
	p := postgres{must(url.Parse(os.Getenv("SCD2C_TEST_POSTGRES"))), strings.ReplaceAll(filepath.Base(dir), "-", "_")}
	p.admin().run("", "CREATE DATABASE "+p.database)
	return p
}

func (p postgres) admin() postgres           { return postgres{p.server, strings.TrimPrefix(p.server.Path, "/")} }
func (postgres) input(parquet string) string { return asCSV(parquet) }
func (p postgres) close()                    { p.admin().run("", "DROP DATABASE "+p.database+" WITH (FORCE)") }

func (p postgres) address() string {
	u := *p.server
	u.Path = "/" + p.database
	return u.String()
}

// run times statements in one session. A COPY among them reads the file.
func (p postgres) run(file string, statements ...string) time.Duration {
	return timed(func() {
		ctx := context.Background()
		conn := must(pgconn.Connect(ctx, p.address()))
		for _, statement := range statements {
			trace("baseline: "+statement, timed(func() {
				if !strings.HasPrefix(statement, "COPY") {
					must(conn.Exec(ctx, statement).ReadAll())
					return
				}
				rows := must(os.Open(file))
				must(conn.CopyFrom(ctx, rows, statement))
				check(rows.Close())
			}))
		}
		check(conn.Close(ctx))
	})
}

func (p postgres) startMerge(w *workload) time.Duration {
	merged, _ := w.serverTables()
	return p.run(asCSV(w.files[0]),
		append(w.postgresLoad(), merged, "INSERT INTO merged "+w.rebuild("batch", standardDiffers))...)
}

func (p postgres) merge(w *workload, file string) time.Duration {
	return p.run(file, append(w.postgresLoad(), w.postgresMerge()...)...)
}
