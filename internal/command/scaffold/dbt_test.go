package scaffold

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/spec"
)

type object = map[string]any

// takeOver reads a manifest with one snapshot, which has some fields and settings changed.
func takeOver(t *testing.T, fields, settings object) Takeover {
	t.Helper()
	config := object{"materialized": "snapshot", "strategy": "check", "check_cols": "all", "unique_key": "id"}
	node := object{"name": "s", "database": "wh", "schema": "past", "alias": "s", "config": config,
		"raw_code": "select * from {{ source('app', 't') }}", "depends_on": object{"nodes": []string{"source.p.app.t"}}}
	maps.Copy(config, settings)
	maps.Copy(node, fields)
	text, _ := json.Marshal(object{
		"metadata": object{"dbt_schema_version": "dbt/manifest/v12.json", "adapter_type": "postgres"},
		"nodes":    object{"snapshot.p.s": node},
		"sources": object{"source.p.app.t": object{"name": "t", "database": "wh", "schema": "app", "identifier": "t",
			"relation_name": `"wh"."app"."t"`}},
	})
	path := filepath.Join(t.TempDir(), "manifest.json")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
	takeovers, _, err := FromDBT(path)
	if err != nil {
		t.Fatal(err)
	}
	return takeovers[0]
}

func TestTheSettingsOfASnapshot(t *testing.T) {
	const own = "select id from {{ source('app', 't') }}"
	for _, c := range []struct {
		fields, settings object
		want             string // in the spec, or in the refusal
	}{
		{object{"raw_code": "\n{{ config(\n  tags=['a'],\n) }}\nSELECT *\nFROM {{ source('app', 't') }}\n"}, nil,
			"table: app.t"},
		{object{"raw_code": own}, nil, "run dbt compile"},
		{object{"raw_code": "select * from {{ source('app', 't') }} where id > 1"}, nil, "run dbt compile"},
		{object{"raw_code": own, "compiled_code": "from scan('postgres://me:s3cret@db/x')"}, nil, "holds a password"},
		{object{"raw_code": own, "compiled_code": "from scan('host=db password=s3cret')"}, nil, "holds a password"},
		{object{"raw_code": own, "relation_name": `"wh"."past"."s"`,
			"compiled_code": `select * from t where id > (select max(id) from "wh"."past"."s")`}, nil, "its own table"},
		{nil, object{"updated_at": "'2025-03-01'::timestamp"}, "keep those values"},
		{object{"database": "other"}, nil, "it reads t, which is in another database"},
		{object{"alias": "a.b"}, nil, "holds a dot"},
		{object{"alias": "a\nb"}, nil, "is left with dbt"},
		{nil, object{"unique_key": []string{"id", "lower(a)"}}, "derive:\n  dbt_unique_key_2: lower(a)"},
		{nil, object{"unique_key": "soundex(a)"}, "no expression that derive can compute"},
		{nil, object{"unique_key": "a::date"}, "no expression that derive can compute"},
		{nil, object{"materialized": "mine"}, `materialization of its own, "mine"`},
		{nil, object{"hard_deletes": "archive"}, `hard_deletes is "archive"`},
		{nil, object{"check_cols": []string{"ID"}}, "track: []"},
		{nil, object{"check_cols": []string{`"a: b"`, "no"}}, `track: ["a: b", "no"]`},
		{nil, object{"check_cols": []string{"lower(a)"}}, `check_cols has "lower(a)"`},
		{nil, object{"post-hook": []object{{"sql": "analyze"}}}, "hooks and grants are not carried over"},
		{nil, object{"dbt_valid_to_current": "to_date('9999-12-31', 'YYYY-MM-DD')"}, `open_end: "9999-12-31"`},
		{nil, object{"dbt_valid_to_current": "timestamp '9999-12-31 23:59:59'"}, `open_end: "9999-12-31 23:59:59"`},
		{nil, object{"dbt_valid_to_current": "date '9999-12-30' + 1"}, "no plain date or time"},
	} {
		takeover := takeOver(t, c.fields, c.settings)
		got := takeover.YAML
		if takeover.Err != nil {
			got = takeover.Err.Error()
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%v %v lacks %q:\n%s", c.fields, c.settings, c.want, got)
		}
	}
}

func TestOnlyAKeyThatJoinsColumnsGivesThem(t *testing.T) {
	for key, want := range map[string]string{
		"id": "id", `"Order No"`: "Order No", "a::text||'-'||b": "a b", "concat_ws('|', a, b)": "a b",
		"CONCAT(a, 'it''s', CAST(b AS varchar))": "a b", "a || 'lower(c)' || b": "a b",
		"md5(cast(coalesce(cast(a as TEXT), '_null_') || '-' || coalesce(b, '_null_') as TEXT))": "a b",

		"lower(a)": "", "a + b": "", "coalesce(a, b)": "", "coalesce(a, b, '')": "", "a::date || b": "", "'a'": "",
		"cast(a as int)": "", "t.a": "", "case when a then b else c end": "", "a is null": "", "a::char(2)": "",
	} {
		if got := strings.Join(joinedColumns(key), " "); got != want {
			t.Errorf("%s gives %q, want %q", key, got, want)
		}
	}
}

func TestTheTextOfASnapshotStaysText(t *testing.T) {
	for _, query := range []string{
		"select '${a}', '$${b}' -- c: #d", "select 1\ntarget: other\n\n # x\n  ---\nfrom t  \nwhere a = '${a}\\'",
		"select '\n\t'\nfrom t", "select '\r\n\u2028\x1b'\nfrom t",
	} {
		takeover := takeOver(t, object{"name": "../a\ntarget: b", "raw_code": "", "compiled_code": query},
			object{"unique_key": `"${k}"`})
		parsed, err := spec.Parse("flow.yaml", []byte(takeover.YAML))
		if takeover.Err != nil || err != nil {
			t.Fatalf("%v, %v:\n%s", takeover.Err, err, takeover.YAML)
		}
		if got := parsed.Settings.Source.Table.Query; got != query || parsed.Keys[0] != "${k}" ||
			takeover.File != "___a_target__b.yaml" {
			t.Errorf("%s has the query %q:\n%s", takeover.File, got, takeover.YAML)
		}
	}
}
