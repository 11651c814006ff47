package semantics

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// Each column's values are spelled as show prints them.
// The first two are mild enough for DuckDB to read from Parquet by itself.
var extremeValues = []struct {
	name, kind string
	values     []string
}{
	{"flag", "boolean", []string{"true", "false"}},
	{"small", "int", []string{"-2147483648", "2147483647", "0"}},
	{"big", "bigint", []string{"-9223372036854775808", "9223372036854775807"}},
	{"whole", "decimal(38,0)", []string{strings.Repeat("9", 38), "-" + strings.Repeat("9", 38)}},
	{"fine", "decimal(38,30)", []string{"99999999." + strings.Repeat("9", 30), "-0." + strings.Repeat("0", 29) + "1"}},
	{"part", "decimal(2,2)", []string{"0.50", "-0.99", "0.00"}},
	{
		"ratio", "double", []string{
			"0.30000000000000004", "5e-324", "1.7976931348623157e+308", "-2.2250738585072014e-308", "0",
		},
	},
	{"note", "text", []string{`"😀 \"q\" 'r' \\ \\N %_"`, `"a\r\nb\tc\n"`, `""`, `"NULL"`, `" \u001a "`}},
	{"code", "varchar(3)", []string{`"😀😀😀"`, `"a  "`, `""`}},
	{"day", "date", []string{`"0001-01-01"`, `"9999-12-31"`, `"1582-10-10"`}},
	{"clock", "time", []string{`"00:00:00"`, `"23:59:59.999999"`}},
	{
		"moment", "timestamp",
		[]string{`"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59.999999"`, `"9999-12-31T23:59:59.999999"`},
	},
	{
		"instant", "timestamptz",
		[]string{`"0001-01-01T00:00:00Z"`, `"2025-03-30T02:30:00.000001Z"`, `"9999-12-31T23:59:59.999999Z"`},
	},
	{"token", "uuid", []string{`"00000000-0000-0000-0000-000000000000"`, `"ffffffff-ffff-ffff-ffff-ffffffffffff"`}},
	{
		"doc", "json", []string{
			`{"a":[1,null,"é\"\\"],"b":12345678901234567890123}`, `[]`, `["` + strings.Repeat("x", 400_000) + `"]`,
		},
	},
	{"bytes", "blob", []string{`"AP9cJyIKDQk="`, `"XE4="`, `""`}},
}

// extremeFeed gives five rows of those values and NULLs.
func extremeFeed() (spec string, jsonLines, csvLines []string) {
	spec, header := "target: dim\nkeys: id\nsequence_by: id\nscd: 1\ncolumns:\n  id: int\n", "id"
	for _, c := range extremeValues {
		spec, header = spec+"  "+c.name+": "+c.kind+"\n", header+","+c.name
	}
	csvLines = []string{header}
	for id := range 5 {
		object, record := fmt.Sprintf(`{"id":%d`, id), fmt.Sprint(id)
		for _, c := range extremeValues {
			text, cell := "null", ""
			if id < len(c.values) {
				text = c.values[id]
				if json.Unmarshal([]byte(text), &cell) != nil {
					cell = text
				}
				cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
			object, record = object+`,"`+c.name+`":`+text, record+","+cell
		}
		jsonLines, csvLines = append(jsonLines, object+"}"), append(csvLines, record)
	}
	return spec, jsonLines, csvLines
}

func TestEveryTypeKeepsItsExtremes(t *testing.T) {
	spec, jsonLines, csvLines := extremeFeed()
	maker := rig.NewFlow(t, rig.DuckDB, spec)
	jsonFile := maker.Write("all.jsonl", strings.Join(jsonLines, "\n"))
	maker.Do("run", jsonFile)
	export := "COPY (SELECT " + csvLines[0] + " FROM dim WHERE id < %d) TO '%s/%s'"
	maker.Exec(t, fmt.Sprintf(export, 5, maker.Dir, "all.parquet"), fmt.Sprintf(export, 2, maker.Dir, "mild.parquet"))
	probeEach(t, spec, func(p *probe) {
		p.KeepOpen()
		for i, file := range []string{
			jsonFile, p.Write("all.csv", strings.Join(csvLines, "\n")), maker.Dir + "/all.parquet",
			maker.Dir + "/mild.parquet",
		} {
			p.respec("target: dim", fmt.Sprint("target: dim", i))
			p.Do("run", file)
			rig.Lists(p.t, p.Show(), jsonLines[:[]int{5, 5, 5, 2}[i]]...)
		}
		// A value that had changed on its way in would be a conflict now.
		rig.Contains(p.t, p.Do("run", jsonFile), " 2 repeated")
		p.SetSpec(strings.Replace(spec, "target: dim", "target: copied\nsource: {table: dim0}\non_new_column: ignore",
			1))
		p.Do("run")
		rig.Lists(p.t, p.Show(), jsonLines...)
		rig.Contains(p.t, p.Do("run", jsonFile), " 5 repeated")
	})
}

// DuckDB is the judge, since its reader shares no code with the writer.
func TestShowWritesEveryTypeAsParquet(t *testing.T) {
	spec, jsonLines, csvLines := extremeFeed()
	judge := rig.NewFlow(t, rig.DuckDB, spec)
	judge.Do("run", judge.Write("all.jsonl", strings.Join(jsonLines, "\n")))
	stored := "SELECT " + csvLines[0] + " FROM dim"
	const types = "SELECT column_name, column_type FROM (DESCRIBE %s)"
	var judging sync.Mutex
	probeEach(t, spec, func(p *probe) {
		p.Do("run", p.Write("all.jsonl", strings.Join(jsonLines, "\n")))
		all, none := path.Join(p.Dir, "all.parquet"), path.Join(p.Dir, "none.parquet")
		p.Do("show", "--format", "parquet", "-o", all)
		p.Do("show", "--format", "parquet", "-o", none, "--key", "9")
		judging.Lock()
		defer judging.Unlock()
		want := judge.Query(p.t, fmt.Sprintf(types, stored))
		for _, file := range []string{all, none} {
			rig.Lists(p.t, judge.Query(p.t, fmt.Sprintf(types, "FROM '"+file+"'")), want...)
		}
		written := "FROM '" + all + "'"
		count := "SELECT (SELECT count(*) FROM (%s)), count(*) FROM (%[1]s INTERSECT %s)"
		rig.Lists(p.t, judge.Query(p.t, fmt.Sprintf(count, written, stored)), "5|5")
	})
}

func TestEveryKeyTypeGivesOneSurrogateKey(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: [a, b, c, d, e, f, g, h, i]
sequence_by: [at, word, n]
columns: {a: boolean, b: bigint, c: "decimal(2,2)", d: text, e: date, f: time, g: timestamp, h: timestamptz,
  i: uuid, at: timestamp, word: text, n: int}
except: [at, word, n]
output: {surrogate_key: sk}`
	const key = `true,-7,0.5,😀 ,0001-01-01,01:02:03,9999-12-31T23:59:59.5,2025-01-01T01:00:00+01:00,` +
		`ABCDEF00-0000-0000-0000-000000000000`
	const spelled = "true,-7,0.50,2:😀 ,0001-01-01,01:02:03.000000,9999-12-31 23:59:59.500000," +
		"2025-01-01 00:00:00.000000," +
		"abcdef00-0000-0000-0000-000000000000,0001-01-01 00:00:00.000000,1:é,3"
	probeEach(t, spec, func(p *probe) {
		p.feed("a,b,c,d,e,f,g,h,i,at,word,n|" + key + ",0001-01-01,é,3")
		rig.Contains(p.t, p.rows(), fmt.Sprintf("%x", sha256.Sum256([]byte(spelled)))[:32])
		p.Do("verify")
		p.Do("forget", "--yes", "--key", key)
		rig.Contains(p.t, p.feed("a,b,c,d,e,f,g,h,i,at,word,n|"+key+",2000-01-01,é,3"), "1 of forgotten keys")
		rig.Lists(p.t, p.Show())
	})
}

func TestLongTextsDifferInTheirLastCharacter(t *testing.T) {
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: text, seq: int, note: text}
aggregates:
  by_note: {group_by: note, measures: {n: count(*), last: max(note)}}
  overall: {measures: {notes: count(distinct note), last: max(note)}}`
	probeEach(t, spec, func(p *probe) {
		key, note := strings.Repeat("😀", 740), strings.Repeat("n", 70_000)
		expand := strings.NewReplacer("K", key, "V", note).Replace
		shorten := strings.NewReplacer(key, "K", note, "V").Replace
		p.feed(expand("id,seq,note|Kb,1,Va|Ka,2,Va|Kb,3,Vb|Ka,4,Va|Kc,1,Va"))
		rig.Lists(p.t, []string{shorten(p.rows()), shorten(p.rows("overall"))},
			"id,seq,note,__START_AT,__END_AT|Ka,4,Va,2,|Kb,1,Va,1,3|Kb,3,Vb,3,|Kc,1,Va,1,", "notes,last|2,Vb")
		rig.Contains(p.t, shorten(p.rows("by_note")), "|Va,2,Va", "|Vb,1,Vb")
		p.Do("verify")
		overlong := p.Try("run", p.csv(expand("id,seq,note|KK,1,x")))
		if p.Engine == rig.DuckDB || p.Engine == rig.Trino {
			rig.Exits(p.t, overlong, 0)
		} else {
			rig.Exits(p.t, overlong, 1, "csv:2", "longer than the 747 characters")
		}
	})
}

func TestNamesAreOnlyNames(t *testing.T) {
	rig.Slow(t)
	names := []string{"t", "_seq", "runs", "select", "a\"b`c'd\\", "?; --", "é ü", "s", "batch", "e.x", "@v $1"}
	var quoted, declared, cells []string
	for _, name := range names {
		quoted = append(quoted, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`)
		declared, cells = append(declared, fmt.Sprintf("%q: int", name)), append(cells, fmt.Sprintf("%q:1", name))
	}
	probeEach(t, "", func(p *probe) {
		schema := "my schema"
		if p.Engine != rig.DuckDB {
			schema = path.Base(rig.NewDatabase(p.t, p.Engine).URL(p.t).Path)
		}
		for i, target := range []string{"marked", schema + ".it's `a\" ?"} {
			p.SetSpec(fmt.Sprintf("target: %q\nkeys: t\nsequence_by: _seq\nignore_null_updates: true\n"+
				"columns: {%s}\noutput: {start: from, end: to, current: rank}\n"+
				"aggregates: {%s: {group_by: [t, s], measures: {rows: count(*), c: max(runs)}}}",
				target, strings.Join(declared, ", "), []string{"changes", "placed"}[i]))
			header := strings.Join(quoted, ",")
			p.feed(header + "|1,1" + strings.Repeat(",", len(names)-2))
			p.feed(header + "|1,0" + strings.Repeat(",1", len(names)-2))
			rig.Lists(p.t, p.Show(), "{"+strings.Join(cells, ",")+`,"from":0,"to":null,"rank":true}`)
			p.shows("t,s,rows,c|1,1,1,1", []string{"changes", "placed"}[i])
			p.Do("verify")
			p.Do("reset", "--all", "--yes")
		}
	})
}
