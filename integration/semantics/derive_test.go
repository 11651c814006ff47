package semantics

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

const deriveSpec = `
target: dim
keys: code
sequence_by: n
columns: {code: text, seq: text, email: text, op: text}
derive:
  code: upper(code)
  n: cast(seq as signed)
  email: lower(trim(email))
  domain: split_part(email, '@', 2)
  gone: lower(op) = 'd'
except: [seq, n, op, gone]
delete_when: gone
skip_when: domain = 'test'
`

const (
	deriveFeed = "code,seq,email,op|a,9, X@Y ,u|A,10,x@y,u|a,11,x@Z,u|b,1,b@y,u|B,2,,D|c,oops,c@TEST,u"
	deriveRows = "code,email,domain,__START_AT,__END_AT|A,x@y,y,9,11|A,x@z,z,11,|B,b@y,y,1,2"
)

func TestDerivedColumnsPlayEveryRole(t *testing.T) {
	probeEach(t, deriveSpec, func(p *probe) {
		file := p.csv(deriveFeed)
		rig.Contains(p.t, p.Do("run", file), "1 left out by skip_when")
		p.shows(deriveRows)
		rig.Exits(p.t, p.Try("run", p.csv("code,seq,email,op|a,12,x,u|a,1x,x,u")), 1,
			`2.csv:3: derive "n": "1x" cannot be cast to bigint`)
	})
}

func TestDeriveAppliesHoweverABatchComes(t *testing.T) {
	rig.Slow(t)
	probeEach(t, deriveSpec, func(p *probe) {
		p.KeepOpen()
		file := p.csv(deriveFeed)
		rig.Contains(p.t, p.Do("run", file, "--dry-run"), "3 versions opened")
		for _, spec := range []string{deriveSpec, strings.Replace(deriveSpec, "columns:", "#", 1)} {
			for _, rows := range []string{"0", "2"} {
				p.SetSpec(spec)
				p.Do("run", file, "--transaction-rows", rows)
				p.feed("code,seq,email,op|a,no,x@test,u")
				p.shows(deriveRows)
				p.Do("verify", file)
				p.Do("reset", "--yes")
			}
		}
	})
}

func TestDeriveReadsParquetInPlace(t *testing.T) {
	probeEach(t, deriveSpec, func(p *probe) {
		file := filepath.Join(p.Dir, "feed.parquet")
		p.Exec(p.t, fmt.Sprintf("COPY (FROM read_csv('%s', all_varchar = true)) TO '%s'", p.csv(deriveFeed), file))
		p.Do("run", file)
		p.shows(deriveRows)
	}, rig.DuckDB)
}

func TestDeriveRunsInTheStockClient(t *testing.T) {
	probeEach(t, strings.Replace(deriveSpec, "op: text", "op: text, id: int", 1)+
		"source: {table: feed, cursor: id}\non_bad_row: quarantine\n", func(p *probe) {
		p.Exec(p.t, "CREATE TABLE feed (id INT, code VARCHAR(9), seq VARCHAR(9), email VARCHAR(9), op VARCHAR(1))",
			"INSERT INTO feed VALUES (1, 'a', '9', ' X@Y ', 'u'), (2, 'b', 'x', 'B@Y', 'u')")
		rig.Exits(p.t, p.Pipe(p.t, p.compiled()), 0)
		p.Exec(p.t, "INSERT INTO feed VALUES (3, 'A', '10', NULL, 'D')")
		p.Do("run")
		p.shows("code,email,id,domain,__START_AT,__END_AT|A,x@y,1,y,9,10")
		rig.Contains(p.t, p.rows("--quarantine"), `code = ""b"", seq = ""x"", email = ""B@Y""`) // as it came
	})
}

func TestABadCastCountsOnlyWhereItsValueIsNeeded(t *testing.T) {
	const spec = `
target: dim
keys: id
sequence_by: seq
scd: 1
columns: {id: text, seq: int, v: text, op: text}
derive:
  id: cast(id as signed)
  a: coalesce(nullif(length(v), 1), cast(v as signed))
  b: length(v) = 1 and cast(v as signed) > 3
  low: lower(v)
except: [seq, v, op, low]
delete_when: op = 'D'
truncate_when: op = 'T'
skip_when: b and a = 9
on_bad_row: quarantine
`
	probeEach(t, strings.Replace(spec, "skip_when", "#", 1), func(p *probe) {
		rig.Contains(p.t, p.feed("id,seq,v,op|none,1,x,T|1,2,5,U|2,2,many,U|3,2,1,U|3,3,x,D|4,2,x,U|x,2,1,D|5,2,ẞẞ,U"),
			"3 quarantined")
		p.shows("id,a,b|1,5,true|2,4,false")
		p.SetSpec(strings.Replace(spec, "b and a = 9", "a is null", 1))
		p.Do("migrate", "--yes")
		rig.Contains(p.t, p.feed("id,seq,v,op|6,5,x,U|7,5,,U"), "1 left out by skip_when", "1 quarantined")
	})
}

func TestASnapshotIsComparedByItsDerivedValues(t *testing.T) {
	const spec = `
target: dim
keys: id
columns: {id: text, v: text}
derive: {id: "coalesce(cast(id as signed), 0)", v: cast(v as signed)}
source: {snapshots: true}
on_bad_row: quarantine
`
	probeEach(t, spec, func(p *probe) {
		p.feed("id,v|1,1|2,2|3,3", "--at", "1")
		p.feed("id,v|01,+1|1,1|2,x|4,4|04,5", "--at", "2")
		p.shows("id,v,__START_AT,__END_AT|1,1,1,|2,2,1,|3,3,1,2")
		rig.Exits(p.t, p.Try("run", p.csv("id,v|1,1|2x,2"), "--at", "3"), 1, "without its key it cannot be quarantined")
	})
}

func TestWhatIsDerivedFromAValueLeftAsBeforeStaysAsBefore(t *testing.T) {
	rig.Slow(t)
	const spec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: int, bio: text, first: text, last: text}
derive:
  size: length(concat(cast(id as char), bio))
  name: concat_ws(' ', first, last)
except: [seq, bio]
ignore_null_updates: [first, last]
source: {unavailable: "?"}
on_bad_row: quarantine
`
	probeEach(t, spec, func(p *probe) {
		const header = "id,seq,bio,first,last|"
		p.feed(header + "1,3,?,Al,Ng|1,4,,,")
		p.feed(header + "1,1,abc,Bo,Li|1,5,x,Cy,")
		const rest = "|1,Al,Ng,,Al Ng,4,5|1,Cy,Ng,2,Cy Ng,5,"
		p.shows("id,first,last,size,name,__START_AT,__END_AT|1,Bo,Li,4,Bo Li,1,3|1,Al,Ng,4,Al Ng,3,4" + rest)

		p.respec("length(concat(cast(id as char), bio))", "id + 0")
		p.Do("migrate", "--yes")
		p.feed(header + "1,2,x,Bo,Li")
		p.shows("id,first,last,size,name,__START_AT,__END_AT|1,Bo,Li,4,Bo Li,1,2|1,Bo,Li,1,Bo Li,2,3|" +
			"1,Al,Ng,1,Al Ng,3,4" + rest)
		p.Do("verify")
	})
}

func TestAChangeFeedCanHaveADerivedKey(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: k\nscd: 1\ncolumns: {id: text, v: int}\nderive: {k: lower(id)}\nexcept: id\n"
	debezium := func(position int, op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"mysql",`+
			`"ts_ms":1741078860000,"db":"d","table":"t","file":"bin.000001","pos":%d,"row":0}}`+"\n",
			op, before, after, position)
	}
	maxwell := func(position int, kind, data, old string) string {
		return fmt.Sprintf(`{"database":"d","table":"t","type":%q,"ts":1741078860,"xid":%d,`+
			`"commit":true,"position":"bin.000001:%[2]d","data":%s,"old":%s}`+"\n", kind, position, data, old)
	}
	probeEach(t, spec+"source: {format: debezium}", func(p *probe) {
		p.Do("run", p.Write("a.jsonl",
			debezium(1, "c", "null", `{"id":"A","v":1}`)+debezium(2, "c", "null", `{"id":"B","v":1}`)+
				debezium(3, "d", `{"id":"B"}`, "null")+debezium(4, "d", `{"id":"A"}`, "null")+
				debezium(4, "c", "null", `{"id":"a","v":2}`)))
		p.shows("v,k|2,a")
		p.Do("reset", "--yes")

		p.SetSpec(strings.Replace(spec, "lower(id)", `"concat_ws('-', id, cast(v as char))"`, 1) +
			"source: {format: debezium}")
		rig.Exits(p.t, p.Try("run", p.Write("b.jsonl", debezium(1, "d", `{"id":"B"}`, "null"))), 1,
			"b.jsonl:1:", "is NULL or missing")
		rig.Exits(p.t, p.Try("run", p.Write("null.jsonl", debezium(1, "c", "null", `{"id":"B","v":null}`))),
			1, "is NULL or missing")

		p.SetSpec(spec + "sequence_by: v\nsource: {format: maxwell}")
		p.Do("run", p.Write("c.jsonl",
			maxwell(1, "insert", `{"id":"A","v":1}`, "null")+maxwell(2, "update", `{"id":"a","v":2}`, `{"id":"A"}`)+
				maxwell(3, "insert", `{"id":"B","v":1}`, "null")+
				maxwell(4, "update", `{"id":"C","v":2}`, `{"id":"B"}`)))
		p.shows("v,k|2,a|2,c")
	})
}

func TestAChangedExpressionAppliesFromThenOn(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, v: text}\n" +
		"except: seq\nderive:\n  v: lower(v)\n"
	probeEach(t, spec, func(p *probe) {
		p.feed("id,seq,v|1,1,Ab")
		p.respec("lower", "upper")
		rig.Exits(p.t, p.Try("run", p.csv("id,seq,v|1,2,Ab")), 2, `derive: was v: LOWER("v"), now v: UPPER("v")`,
			"scd2c migrate")
		p.Do("migrate", "--yes")
		p.feed("id,seq,v|1,2,Ab")

		p.respec("lower(v)", "upper(v)\n  n: length(v)") // a run fills it from the stored column
		p.feed("id,seq,v|1,3,Abc")
		p.respec("v: text", "w: text", "v: lower(v)", "w: upper(w)\n  size: length(w)")
		p.Do("migrate", "--yes", "--rename", "v=w", "--rename", "n=size")
		p.respec("v: text", "w: text", "v: lower(v)", "w: upper(w)")
		p.feed("id,seq,w|1,4,d")
		p.shows("id,w,size,__START_AT,__END_AT|1,ab,2,1,2|1,AB,2,2,3|1,ABC,3,3,4|1,D,,4,")
		p.Do("verify")
	})
}
