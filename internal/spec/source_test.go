package spec

import (
	"strings"
	"testing"
)

func TestMistakesInWhereInputAndOutputAre(t *testing.T) {
	for text, want := range map[string]string{

		"sequence_by: n\nsource: {complete_marker: _SUCCESS}": "source.complete_marker applies only to snapshots",

		"source: {snapshots: true, table: s, complete_marker: _SUCCESS}": "applies only to files",
		"source: {snapshots: true, complete_marker: a/_SUCCESS}":         `cannot be "a/_SUCCESS"`,

		"source: {snapshots: true, db: app.duckdb}": "source.db applies only to a table",

		"source: {snapshots: true, table: s, db: app.duckdb, db_env: APP}": "db_env cannot be combined with db",

		"source: {snapshots: true, table: s, db: 'mysql://me:hunter2@host/shop'}":    "source.db holds a password",
		"source: {snapshots: true, table: s, db_env: 'mysql://me:hunter2@host/a'}":   "source.db_env",
		"source: {snapshots: true, files: 's3://me:hunter2@lake/in'}":                "cannot hold a login",
		"source: {snapshots: true, files: 's3://la*/in'}":                            "must start with a bucket's name",
		"source: {snapshots: true, files: 'gs://lake/in'}":                           "cannot be this kind of URL",
		"sequence_by: n\nsinks: {a: {dir: 's3://lake/o'}, b: {dir: 's3://lake/o/'}}": "write to the same place",
	} {
		_, err := Parse("flow.yaml", []byte("target: t\nkeys: id\n"+text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "flow.yaml:") != 1 ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want only %s", text, err, want)
		}
	}
}

func TestWhereInputIsIsNoPartOfTheMeaning(t *testing.T) {
	const start = "target: t\nkeys: id\ncolumns: {id: int}\nsource:\n  snapshots: true\n"
	plain, err := resolveWith(nil, start)
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{"  files: s3://lake/in\n  complete_marker: _SUCCESS",
		"  table: t\n  db: mysql://me@host/shop"} {
		if f, err := resolveWith(nil, start+source); err != nil || f.JSON() != plain.JSON() {
			t.Errorf("%s changes the meaning: %v", source, err)
		}
	}
}

func TestTheSourceIsKeptAsWritten(t *testing.T) {
	const start = "target: t\nkeys: id\nsequence_by: n\nvars: {env: dev}\nsource: "
	for source, want := range map[string][]string{
		"{null: NULL, files: [a, '${env}/b'], sheet: ~}": {"files: [a, dev/b]", "null: NULL"},
		"{kafka: {topic: t, brokers: b}}":                {"kafka.brokers: b", "kafka.topic: t"},
		"{table: s, db: 'trino://h/c?accessToken=x'}":    {"db: trino://h/c", "table: s"},
	} {
		s, err := Parse("flows/flow.yaml", []byte(start+source))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, s.Settings.Source.Written, want)
	}
}
