package dbt

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// snapshot says how one of the project's is compared with its flow.
type snapshot struct {
	table  string
	values string // those that dbt keeps up to date
	starts bool   // the rows give them, and no clock does
	marks  bool
}

const all = "name, city, updated_at"

var snapshots = []snapshot{
	{"analytics.timestamp_ignores", all, true, false},
	{"analytics_past.zoned", all, true, false},
	{"analytics.timestamp_marks", all, true, true},
	{"analytics.timestamp_computed", all, true, false},
	{"analytics.check_ignores", all, false, false},
	{"analytics.check_invalidates", "city", false, false},
	{"analytics.check_derived", "name, city", false, false},
	{"analytics.check_marks", all, false, true},
	{"analytics.check_filtered", "name, city", false, false},
}

// query lists the versions in order. It has the ids of the adopted ones, and whether each is current or ends in a gap.
func (s snapshot) query(suffix, values string) string {
	start, end, id, deleted := "dbt_valid_from", "dbt_valid_to", "dbt_scd_id", "dbt_is_deleted"
	if s.table == "analytics.check_marks" {
		start, end, id, deleted = "since", "until", "version_id", "gone"
	}
	if !s.marks {
		deleted = "false"
	}
	return fmt.Sprintf(`SELECT id, region, %[2]s, CAST(%[6]s AS boolean),
		CASE WHEN %[7]t AND NOT CAST(%[6]s AS boolean) THEN CAST(%[3]s AS timestamp) END,
		CASE WHEN %[5]s IN (SELECT %[5]s FROM %[8]s_adopted) THEN %[5]s END,
		CASE WHEN %[4]s IS NULL THEN 'current' WHEN %[4]s > '2099-01-01' THEN CAST(%[4]s AS text)
			WHEN %[4]s = lead(%[3]s) OVER (PARTITION BY id, region ORDER BY %[3]s) THEN 'changed' ELSE 'deleted' END
		FROM %[1]s ORDER BY id, region, %[3]s`, s.table+suffix, values, start, end, id, deleted, s.starts, s.table)
}

// The days of the source, whose rows are in the north but for one. NOW is the three columns of a row's time.
var days = [][]string{
	{"CREATE SCHEMA raw", `CREATE TABLE raw.customers (id int, region text, name text, city text,
			updated_at timestamp, updated_utc timestamptz, updated_on date)`,
		insert(1, "Oslo"), insert(2, "Bern"), insert(3, "Rome"),
		insert(4, "Lyon"), insert(5, "Graz"), insert(6, "Cork"),
		"INSERT INTO raw.customers VALUES (1, 'south', 'Al', 'Bari', NOW)"},
	{update(1, "city = 'Riga'"), remove(2), update(3, "name = 'Bo'")},
	{insert(2, "Bern"), remove(4), update(5, "city = city")},
	{update(1, "city = 'Oslo'"), update(2, "city = city"), update(3, "name = 'Cy'"), insert(4, "Nice"), remove(5),
		update(6, "city = NULL"), insert(7, "Kiel")},
	{remove(1), insert(5, "Graz"), update(6, "city = 'Cork'"), update(7, "city = 'Bonn'")},
}

func insert(id int, city string) string {
	return fmt.Sprintf("INSERT INTO raw.customers VALUES (%d, 'north', 'n%[1]d', '%s', NOW)", id, city)
}

func update(id int, set string) string {
	return fmt.Sprintf("UPDATE raw.customers SET %s, (updated_at, updated_utc, updated_on) = (NOW) "+
		"WHERE id = %d AND region = 'north'", set, id)
}

func remove(id int) string {
	return fmt.Sprintf("DELETE FROM raw.customers WHERE id = %d AND region = 'north'", id)
}

func (p *project) snapshotDay(day int) {
	p.t.Helper()
	now := fmt.Sprintf("'%[1]s', '%[1]s+00', '2025-01-0%d'", time.Now().UTC().Format("2006-01-02 15:04:05.000"), day+1)
	for _, statement := range days[day] {
		p.Exec(p.t, strings.ReplaceAll(statement, "NOW", now))
	}
	p.do("dbt snapshot --exclude tag:refused")
}

func TestAProjectMovesItsSnapshotsToFlows(t *testing.T) {
	engines := []string{rig.DuckDB}
	if os.Getenv("SCD2C_TEST_ALL") != "" {
		engines = append(engines, rig.Postgres)
	}
	rig.Each(t, func(t *testing.T, engine string) {
		p := newProject(t, engine)
		for day := range 3 {
			p.snapshotDay(day)
		}
		p.takeOver()
		for day := 3; day < len(days); day++ {
			p.snapshotDay(day)
			p.do("scd2c run flows")
			for _, s := range snapshots {
				rig.EqualLines(t, fmt.Sprintf("%s on day %d", s.table, day+1),
					p.Query(t, s.query("_versions", s.values)), p.Query(t, s.query("", s.values)))
			}
		}
		p.do("scd2c verify flows")
		p.readTheFlows()
		p.findDamage()
	}, engines...)
}

func (p *project) takeOver() {
	t := p.t
	const call = "scd2c init --dbt target/manifest.json -o flows"
	first := p.try(call)
	rig.Exits(t, first, 2, "4 of 13 snapshots got no spec", "switched_off is disabled",
		`refused_key is left with dbt: its unique_key "reverse(name)"`,
		`refused_strategy is left with dbt: it has a strategy of its own, "weekly"`,
		`refused_end is left with dbt: dbt_valid_to_current is "far_away()"`,
		"refused_input is left with dbt: it reads the snapshot check_ignores")
	var adopts, refused []string
	for _, text := range rig.Lines(p.try(call + " --json").Stdout) {
		var line struct{ Status, Flow, Kind, Snapshot, Output, Spec, Adopt string }
		rig.Must(t, json.Unmarshal([]byte(text), &line))
		if line.Status == "failed" {
			refused = append(refused, line.Flow+" "+line.Kind)
			continue
		}
		adopts = append(adopts, line.Adopt)
		rig.Equal(t, line.Output, rig.ReadFile(t, p.dir+"/flows/"+line.Snapshot+".yaml"), line.Spec)
	}
	rig.Lists(t, refused, "refused_end spec", "refused_input spec", "refused_key spec", "refused_strategy spec")
	rig.EqualLines(t, "the commands", adopts, rig.Lines(first.Stdout))

	p.do(first.Stdout)
	for _, s := range snapshots {
		p.Exec(t, "CREATE TABLE "+s.table+"_adopted AS SELECT * FROM "+s.table)
		s.starts = true
		const values = "name, city"
		rig.EqualLines(t, s.table, p.Query(t, s.query("_versions", values)), p.Query(t, s.query("", values)))
	}
}

// readTheFlows changes the project as docs/dbt.md says. Two more flows have what no snapshot does.
func (p *project) readTheFlows() {
	t := p.t
	p.write("flows/odd.yaml", `{target: "Odd: one", keys: ["no", "a b"], sequence_by: [day, n],
  delete_when: city IS NULL, state_schema: kept,
  aggregates: {cities: {group_by: [city], measures: {people: count(*)}}}, source: {files: odd.csv}}`)
	p.write("flows/latest.yaml", `{target: latest, scd: 1, keys: ["no", "a b"], sequence_by: [day, n],
  source: {files: odd.csv}}`)
	p.write("flows/odd.csv", "no,a b,day,n,city\n"+
		"1,x,2025-01-01,1,Oslo\n1,x,2025-01-01,2,Rome\n1,y,2025-01-01,1,Bern\n"+
		"2,x,2025-01-01,1,Lyon\n2,x,2025-01-02,1,\n2,x,2025-01-03,1,Nice\n")
	p.write("models/timestamp_marks.sql", "{{ config(materialized='ephemeral') }}\n"+
		"select *, dbt_valid_from as dbt_updated_at from {{ source('analytics', 'timestamp_marks_history') }}")
	p.do("scd2c run flows/odd.yaml; scd2c run flows/latest.yaml")
	p.do("rm -r snapshots; scd2c export dbt flows > models/scd2c.yml")

	parsed := p.do("dbt --warn-error parse --no-partial-parse --show-all-deprecations")
	if strings.Contains(strings.ToLower(parsed), "deprecat") {
		t.Fatal(parsed)
	}
	p.do("dbt source freshness; dbt build")
	if fresh := p.outcomes("sources.json", "pass"); len(fresh) != len(snapshots)+3 {
		t.Errorf("only %q are fresh", fresh)
	}
	const current = "SELECT id, city, dbt_updated_at FROM analytics."
	rig.EqualLines(t, "the report", p.Query(t, current+"report ORDER BY id"), p.Query(t,
		current+"timestamp_marks WHERE dbt_valid_to IS NULL "+
			"AND dbt_is_deleted = 'False' AND region = 'north' ORDER BY id"))
}

func (p *project) findDamage() {
	t := p.t
	p.Exec(t,
		"UPDATE analytics.timestamp_ignores_history SET dbt_valid_to = NULL WHERE id = 3",
		"UPDATE analytics.check_marks_history SET until = until + interval '1' second WHERE id = 6",
		"UPDATE analytics.check_filtered_history SET dbt_valid_to = '2001-01-01' WHERE id = 2",
		"UPDATE analytics.timestamp_marks_history SET dbt_scd_id = 'same' WHERE id = 6",
		`UPDATE analytics.check_ignores_history__scd2c_ledger SET applied_at = applied_at - interval '4' day`,
		`UPDATE latest__scd2c_ledger SET applied_at = applied_at - interval '2' day`,
		"ALTER TABLE latest RENAME TO was", "CREATE TABLE latest AS SELECT * FROM was UNION ALL SELECT * FROM was")
	rig.Exits(t, p.try("dbt source freshness"), 1)
	rig.Lists(t, p.outcomes("sources.json", "error"), "check_ignores_history")
	rig.Lists(t, p.outcomes("sources.json", "warn"), "latest")
	rig.Exits(t, p.try("dbt test"), 1)
	want := []string{"analytics_check_filtered_history_ends_after_it_starts",
		"analytics_check_marks_history_has_one_row_at_a_time",
		"analytics_timestamp_ignores_history_has_one_row_at_a_time",
		p.Pick("main", "", "public") + "_latest_has_one_row_at_a_time",
		"source_unique_analytics_timestamp_marks_history__dbt_scd_id_"}
	slices.Sort(want)
	rig.Lists(t, p.outcomes("run_results.json", "fail"), want...)
	rig.Lists(t, p.outcomes("run_results.json", "error"))
}
