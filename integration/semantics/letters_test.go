package semantics

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/ir"
)

// TiDB changes case as Go does, so that is the reference.
func TestEveryAcceptedLetterChangesCaseAlike(t *testing.T) {
	probeEach(t, "", func(p *probe) {
		for op, change := range map[ir.Op]func(rune) rune{ir.OpLower: unicode.ToLower, ir.OpUpper: unicode.ToUpper} {
			var all []rune
			for r := ' '; r < 0x20000; r++ { // no later character has a case
				if utf8.ValidRune(r) {
					all = append(all, r)
				}
			}
			accepted := regexp.MustCompile(ir.Recased{By: op}.Disputed()).ReplaceAllString(string(all), "")
			texts := slices.Collect(slices.Chunk([]rune(accepted), 900))
			var feed strings.Builder
			for id, text := range texts {
				quoted, err := json.Marshal(string(text))
				rig.Must(p.t, err)
				fmt.Fprintf(&feed, "{\"id\":%d,\"v\":%s}\n", id, quoted)
			}
			name := "by_" + strings.ToLower(string(op))
			p.SetSpec(fmt.Sprintf("target: dim_%[1]s\nkeys: id\nsequence_by: id\ncolumns: {id: int, v: text}\n"+
				"aggregates: {%[1]s: {group_by: id, measures: {v: max(%s(v))}}}", name, op))
			p.Do("run", p.Write("letters.jsonl", feed.String()))
			rows := p.Show(name)
			if len(rows) != len(texts) {
				p.t.Fatalf("%d rows of %d", len(rows), len(texts))
			}
			for _, line := range rows {
				var row struct {
					ID int
					V  string
				}
				rig.Must(p.t, json.Unmarshal([]byte(line), &row))
				got := []rune(row.V)
				for i, r := range texts[row.ID] {
					if i >= len(got) || got[i] != change(r) {
						p.t.Errorf("%s of %#U is not %#U", op, r, change(r))
						break
					}
				}
			}
		}
	})
}

func TestADisputedLetterIsABadRow(t *testing.T) {
	rig.Slow(t)
	const spec = "target: dim\nkeys: id\nsequence_by: seq\ncolumns: {id: int, seq: int, v: text, op: text}\n" +
		"except: [seq, op]\nscd: 1\ndelete_when: op = 'D'\n"
	const header, grouped = "id,seq,v,op|",
		"aggregates: {by_v: {group_by: {u: \"UPPER(CONCAT(v, '!'))\"}, measures: {n: count(*)}}}\n"
	probeEach(t, spec, func(p *probe) {
		p.KeepOpen()
		p.feed(header + "1,1,ფოთი,U")
		p.SetSpec(spec + grouped)
		rig.Exits(p.t, p.Try("migrate", "--yes"), 1,
			`at id = 1, the column "v" has a letter that UPPER changes differently`)
		p.SetSpec(spec)
		p.feed(header + "1,2,Poti,U")
		p.SetSpec(spec + grouped)
		for _, text := range []string{"ɑbc", "x𐐨"} {
			rig.Exits(p.t, p.Try("run", p.csv(header+"2,1,"+text+",U")), 1,
				`the column "v" has a letter that UPPER changes differently`)
		}
		p.feed(header + "3,1,Gießen,U|4,1,ფოთი,D|5,1,,U")
		rig.Contains(p.t, p.rows("by_v"), "GIEßEN!,1", "POTI!,1")

		other := strings.Replace(spec, "dim", "other", 1) + "on_bad_row: quarantine\n"
		p.SetSpec(other + "skip_when: LOWER(v) = 'straße'\n")
		rig.Contains(p.t, p.feed(header+"1,1,STRAẞE,U|2,1,STRAßE,U|3,1,ფოთი,U"), " 1 quarantined",
			" 1 left out by skip_when")
		p.shows("id,v|3,ფოთი")
		p.SetSpec(other + "where: v = LOWER('STRAẞE')\n")
		rig.Exits(p.t, p.Try("compile"), 2, `engines disagree on LOWER of "ẞ"`)
	})
}
