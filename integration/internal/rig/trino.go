package rig

import (
	"errors"
	"net/url"
	"strings"

	client "github.com/trinodb/trino-go-client/trino"
)

func (d Database) trinoSource(t T) string {
	u := d.URL(t)
	catalog, schema, _ := strings.Cut(u.Path[1:], "/")
	source := url.URL{
		Scheme: "http", User: u.User, Host: u.Host,
		RawQuery: url.Values{"catalog": {catalog}, "schema": {schema}}.Encode(),
	}
	return source.String()
}

// sendEach does with a script what Trino's own client does, which conda-forge does not have.
func (d Database) sendEach(t T, script string) Result {
	t.Helper()
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	var stdout strings.Builder
	statements := strings.Split(WithoutComments(script), ";\n")
	for _, statement := range statements[:len(statements)-1] {
		lines, err := linesOf(db, statement)
		if err != nil {
			if refusal, refused := errors.AsType[*client.ErrTrino](err); refused {
				err = refusal
			}
			return Result{1, stdout.String(), err.Error()}
		}
		stdout.WriteString(strings.Join(append(lines, ""), "\n"))
	}
	return Result{0, stdout.String(), ""}
}
