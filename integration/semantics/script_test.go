package semantics

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
)

const scriptSpec = `
target: dim
keys: id
sequence_by: seq
columns: {id: int, seq: bigint, name: text, spend: "decimal(6,2)", op: text}
except: [seq, op]
delete_when: op = 'D'
source: {table: feed}
aggregates: {total: {measures: {spent: sum(spend), top: max(name)}}}
`

const feedTable = "CREATE TABLE feed (id BIGINT, seq BIGINT, name VARCHAR(20), spend DECIMAL(10,3), op VARCHAR(1))"

func (p *probe) compiled(args ...string) string {
	var stdout, stderr strings.Builder
	if cli.Main(p.t.Context(), append([]string{"compile", p.SpecPath, "--dialect", p.Engine}, args...),
		nil, &stdout, &stderr) != 0 {
		p.t.Fatal(stderr.String())
	}
	return stdout.String()
}

// refuses asserts that a script stopped, and showed the messages. A MySQL client prints a refusal as a row.
func refuses(t *testing.T, r rig.Result, messages ...string) {
	t.Helper()
	rig.Exits(t, r, 1)
	rig.Contains(t, r.Stdout+r.Stderr, messages...)
}

func TestTheSectionsOfTheScriptRunApart(t *testing.T) {
	probeEach(t, scriptSpec, func(p *probe) {
		p.Exec(p.t, feedTable, "INSERT INTO feed VALUES (1, 5, 'Ann', 1.5, 'U')")
		batch := p.compiled("--part", "batch")
		if strings.Contains(batch, "CREATE TABLE") {
			p.t.Errorf("the batch makes a stored table:\n%s", batch)
		}
		rig.Exits(p.t, p.Pipe(p.t, p.compiled("--part", "setup")), 0)
		rig.Lists(p.t, p.Query(p.t, "SELECT COUNT(*) FROM dim"), "0")
		rig.Exits(p.t, p.Pipe(p.t, batch), 0)
		p.Exec(p.t, "INSERT INTO feed VALUES (1, 3, 'Bo', 1, 'U')")
		rig.Exits(p.t, p.Pipe(p.t, p.compiled("--part", "batch", "--split")), 0)
		p.shows("id,name,spend,__START_AT,__END_AT|1,Bo,1.00,3,5|1,Ann,1.50,5,")

		p.respec("except:", "track: [name]\nexcept:")
		p.Do("migrate", "--yes")
		refuses(p.t, p.Pipe(p.t, batch), "is not the one that this SQL was compiled for")
		rig.Exits(p.t, p.Try("compile", "--part", "both"), 2, "give --part setup or --part batch")
	})
}

func TestTheScriptDoesTheWholeJob(t *testing.T) {
	rig.Slow(t)
	probeEach(t, scriptSpec, func(p *probe) {
		script := p.compiled()
		p.Exec(p.t, feedTable,
			"INSERT INTO feed VALUES (1, 5, 'Ann', 1.5, 'U'), (1, 15, 'Ann', 1.5, 'U'), (2, 1, 'ann', 2, 'U')")
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		p.Exec(p.t, "INSERT INTO feed VALUES (1, 12, 'ANN', 1.5, 'U')")
		p.Do("run")
		p.Exec(p.t, "INSERT INTO feed VALUES (2, 3, NULL, NULL, 'D')")
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		const history = "id,name,spend,__START_AT,__END_AT|1,Ann,1.50,5,12|1,ANN,1.50,12,15|" +
			"1,Ann,1.50,15,|2,ann,2.00,1,3"
		p.shows(history)
		p.shows("spent,top|1.50,Ann", "total")

		refused := func(want string) {
			p.t.Helper()
			refuses(p.t, p.Pipe(p.t, script), want)
			rig.Exits(p.t, p.Try("run"), 1, want)
		}
		for row, want := range map[string]string{
			"(3, 1, 'x', 1.005, 'U')":      `"1.005" does not fit`,
			"(2147483648, 1, 'x', 1, 'U')": `"2147483648" does not fit`,
			"(NULL, 1, 'x', 1, 'U')":       `"id" is NULL`, "(1, 5, 'Ann ', 1.5, 'U')": `differ in "name"`,
		} {
			p.Exec(p.t, "DELETE FROM feed", "INSERT INTO feed VALUES (9, 9, 'good', 1, 'U'), "+row)
			refused(want)
		}
		p.Exec(p.t, "DELETE FROM feed", "ALTER TABLE feed ADD COLUMN surprise INT")
		refused("surprise")
		if p.Engine == rig.MySQL || p.Engine == rig.MariaDB {
			refuses(p.t, p.Pipe(p.t, script), "scd2c_refused")
		}
		p.Exec(p.t, "ALTER TABLE feed DROP COLUMN surprise", "ALTER TABLE feed DROP COLUMN spend")
		refused("spend")
		p.respec("except:", "track: name\nexcept:")
		refuses(p.t, p.Pipe(p.t, p.compiled()), "stored meaning")
		p.respec("target: dim", "target: feed2")
		p.Exec(p.t, "CREATE TABLE feed2 (id INT)")
		script = p.compiled()
		refused("is not this flow's")
		p.respec()
		p.shows(history)
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM dim__scd2c_ledger"), "4")
	})
}

func TestLongTextsKeepTheirValueInTheScript(t *testing.T) {
	plain, lines := strings.Repeat(`it's \' \\ é😀;`, 40), strings.Repeat("one\ttwo\n", 40)
	literal := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	spec := fmt.Sprintf("target: dim\nkeys: id\nsequence_by: id\ncolumns: {id: int}\nsource: {table: feed}\n"+
		"aggregates: {texts: {group_by: {plain: %q, lines: %q}, measures: {n: count(*)}}}\n",
		"IF(id = 1, "+literal(plain)+", '')", "IF(id = 1, "+literal(lines)+", '')")
	probeEach(t, spec, func(p *probe) {
		script := p.compiled()
		for line := range strings.Lines(script) {
			if len(line) > 200 {
				p.t.Errorf("a text is not spread over lines: %s", line)
			}
		}
		rig.Contains(p.t, script, `{"target":{"name":"dim"}`)
		p.Exec(p.t, "CREATE TABLE feed (id INT)", "INSERT INTO feed VALUES (1)")
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		p.Do("verify") // which reads the stored meaning, and spells the texts for the driver
		rig.Lists(p.t, p.Show("texts"), fmt.Sprintf(`{"plain":%q,"lines":%q,"n":1}`, plain, lines))
	})
}

func TestTheEngineSaysWhetherCaseTellsTablesApart(t *testing.T) {
	probeEach(t, "target: Dim\nkeys: id\nsequence_by: id\ncolumns: {id: int}\n", func(p *probe) {
		p.Exec(p.t, "CREATE TABLE dim (id INT)")
		if file := p.Write("a.csv", "id\n1\n"); p.Engine == rig.DuckDB || p.Engine == rig.TiDB ||
			p.Engine == rig.Trino {
			rig.Exits(p.t, p.Try("run", file), 1, "is not this flow's")
		} else {
			p.Do("run", file)
		}
	})
}

// TiDB ignores CHECK by default. Its way to refuse is tried on MySQL, whose NOT NULL it shares.
func TestTiDBsScriptRefusesWithoutACheck(t *testing.T) {
	probeEach(t, scriptSpec, func(p *probe) {
		if p.Engine != rig.MySQL {
			return
		}
		var stdout strings.Builder
		if cli.Main(p.t.Context(), []string{"compile", p.SpecPath, "--dialect", rig.TiDB}, nil, &stdout, &stdout) != 0 {
			p.t.Fatal(stdout.String())
		}
		script := regexp.MustCompile(`(?m)^SET SESSION tidb_.*$`).ReplaceAllString(stdout.String(), "")
		p.Exec(p.t, feedTable, "INSERT INTO feed VALUES (1, 5, 'Ann', 1.5, 'U')")
		rig.Exits(p.t, p.Pipe(p.t, script), 0)
		p.Exec(p.t, "INSERT INTO feed VALUES (NULL, 6, 'Bo', 1.5, 'U')")
		refuses(p.t, p.Pipe(p.t, script), `"id" is NULL`, "'refused' cannot be null")
	})
}

// For each type: a text that fits, how it shows, and texts that a cast would round, cut or zero.
var tableTexts = [][]string{
	{"boolean", "TRUE", "true", "2", "maybe", ""},
	{"int", "+12.0", "12", "1.5", "2147483648", "12abc", "", "12\n", "1e40"},
	{"bigint", "-9223372036854775808", "-9223372036854775808", "9223372036854775808", "0x10"},
	{"decimal(4,2)", "-01.500", "-1.50", "1.005", "100", ".", "-", "1,5"},
	{"double", "1e-3", "0.001", "1e999", "1e-999", "NaN", "inf", "1x"},
	{"varchar(2)", "éé", `"éé"`, "abc", "ab "},
	{
		"date", "2024-02-29 00:00:00", `"2024-02-29"`, "2023-02-29", "0000-01-01", "2024-01-00",
		"2024-01-01 10:00:00", "2024-01-01\n",
	},
	{"time", "23:59:59.5", `"23:59:59.500000"`, "24:00:00", "10:00:00.0000001", "-01:00:00"},
	{
		"timestamp", "2024-01-01T00:10:00-00:30", `"2024-01-01T00:40:00"`, "2024-02-30 00:00:00",
		"2024-01-01 00:00:00.1234567", "9999-12-31 23:30:00-01:00",
	},
	{
		"timestamptz", "2024-01-01 00:00:00+02:00", `"2023-12-31T22:00:00Z"`, "0001-01-01 00:00:00+01:00",
		"2024-01-01 00:00:00 CET",
	},
	{
		"uuid", "ABCDEF00-0000-0000-0000-000000000000", `"abcdef00-0000-0000-0000-000000000000"`,
		"abcdef00", "abcdef00-0000-0000-0000-000000000000\n",
	},
	{"json", `{"a":1}`, `{"a":1}`, "{", "", "NaN", "[1,]"},
}

func TestATableIsNeverMisread(t *testing.T) {
	spec := "target: dim\nkeys: id\nsequence_by: id\nscd: 1\non_bad_row: quarantine\nsource: {table: feed}\n" +
		"columns:\n  id: int\n"
	create, inserts, want := "CREATE TABLE feed (id INT", []string{}, `{"id":0`
	var good []string
	for i, c := range tableTexts {
		spec, create = spec+fmt.Sprintf("  c%d: %s\n", i, c[0]), create+fmt.Sprintf(", c%d TEXT", i)
		good, want = append(good, "'"+c[1]+"'"), want+fmt.Sprintf(`,"c%d":%s`, i, c[2])
		for _, bad := range c[3:] {
			inserts = append(inserts,
				fmt.Sprintf("INSERT INTO feed (id, c%d) VALUES (%d, '%s')", i, len(inserts)+1, bad))
		}
	}
	probeEach(t, spec, func(p *probe) {
		p.Exec(p.t, append([]string{create + ")", "INSERT INTO feed VALUES (0, " + strings.Join(good, ", ") + ")"},
			inserts...)...)
		rig.Exits(p.t, p.Pipe(p.t, p.compiled()), 0)
		rig.Contains(p.t, p.Do("run"), fmt.Sprintf(" %d quarantined", len(inserts)), " 1 repeated")
		rig.Lists(p.t, p.Show(), want+"}")
	})
}

func TestEveryCommandsScriptRunsInTheStockClient(t *testing.T) {
	rig.Slow(t)
	probeEach(t, scriptSpec, func(p *probe) {
		script := func(command string, args ...string) rig.Result {
			p.t.Helper()
			return p.Pipe(p.t, p.Do(command, append(args, "--sql")...))
		}
		p.Exec(p.t, "CREATE TABLE old (id INT, name TEXT, spend DECIMAL(6,2), valid_from BIGINT, valid_to BIGINT)",
			"INSERT INTO old VALUES (1, 'Ann', 1, 1, 2), (1, 'Ann', 2, 2, 3), "+
				"(1, 'Ann', 3, 3, 4), (1, 'Ann', 4, 4, NULL), (2, 'Bo', 5, 1, NULL)")
		adoption := p.Do("adopt", "--table", "old", "--sql")
		rig.Exits(p.t, p.Pipe(p.t, adoption), 0)
		refuses(p.t, p.Pipe(p.t, adoption), "only a new flow")
		stale := p.Do("compact", "--before", "2", "--sql")
		p.respec("except:", "track: name\noutput: {end: until, open_end: 99}\nexcept:")
		rig.Exits(p.t, script("migrate"), 0)
		refuses(p.t, p.Pipe(p.t, stale), "has changed since")
		rig.Exits(p.t, script("forget", "--key", "2"), 0)
		rig.Exits(p.t, script("compact", "--before", "4"), 0)
		p.shows("id,name,spend,__START_AT,until|1,Ann,4.00,1,99")
		rig.Lists(p.t, p.Query(p.t, "SELECT count(*) FROM dim__scd2c_aux"), "2")
		p.Do("verify")
		p.Exec(p.t, "UPDATE dim SET until = 0")
		rig.Contains(p.t, script("verify").Stdout, "id = 1")
		rig.Exits(p.t, script("reset", "--all"), 0)
		rig.Lists(p.t, p.Tables(p.t), "old")
	})
}

func TestAScriptDoesNotBringBackKeysForgottenBeforeAReset(t *testing.T) {
	rig.Slow(t)
	probeEach(t, scriptSpec, func(p *probe) {
		unaware := p.compiled()
		p.Exec(p.t, feedTable, "INSERT INTO feed VALUES (1, 5, 'Ann', 1.5, 'U'), (2, 1, 'Bo', 2, 'U')")
		p.Do("run")
		p.Do("forget", "--key", "2", "--yes")
		p.Do("reset", "--yes")
		refuses(p.t, p.Pipe(p.t, unaware), "compile again with --db")
		p.respec("except: [seq, op]", "except: [seq, op, spend]", "spent: sum(spend), ", "")
		rig.Exits(p.t, p.Pipe(p.t, p.Do("compile")), 0)
		p.shows("id,name,__START_AT,__END_AT|1,Ann,5,")
		p.Do("verify")
	})
}
