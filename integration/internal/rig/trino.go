package rig

import (
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	client "github.com/trinodb/trino-go-client/trino"
)

// trinoSuite is the tests for every engine that also run on Trino, where a batch takes seconds.
// Package trino has more of its own.
var trinoSuite = []string{
	"TestExpressionsMeanTheSameEverywhere", "TestEveryKeyTypeGivesOneSurrogateKey", "TestATableIsNeverMisread",
	"TestAnEarlierTruncateHoldsBackTheTimeOfATiesWinner",
	"TestFunctionsAgreeWithGoOnRandomValues", "TestACastOfTextIsExactOrABadRow", "TestDerivedColumnsPlayEveryRole",
}

func runsOnTrino(t *testing.T) bool {
	test, _, _ := strings.Cut(t.Name(), "/")
	return os.Getenv("SCD2C_TEST_TRINO_ALL") != "" || slices.Contains(trinoSuite, test)
}

func (d Database) trinoSource(t T) string {
	u := d.URL(t)
	catalog, schema, _ := strings.Cut(u.Path[1:], "/")
	source := url.URL{
		Scheme: "http", User: u.User, Host: u.Host,
		RawQuery: url.Values{"catalog": {catalog}, "schema": {schema}}.Encode(),
	}
	return source.String()
}

var trinoTypes = strings.NewReplacer(" TEXT", " VARCHAR", " PRIMARY KEY", "")

// forTrino respells the table definitions that all other engines share.
func forTrino(statement string) string {
	if strings.HasPrefix(statement, "CREATE TABLE") || strings.HasPrefix(statement, "ALTER TABLE") {
		return trinoTypes.Replace(statement)
	}
	return statement
}

var commentLine = regexp.MustCompile(`(?m)^--.*\n`)

// sendEach does with a script what Trino's own client does, which conda-forge does not have.
func (d Database) sendEach(t T, script string) Result {
	t.Helper()
	db := d.Open(t)
	defer func() { Must(t, db.Close()) }()
	var stdout strings.Builder
	statements := strings.Split(commentLine.ReplaceAllString(script, ""), ";\n")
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
