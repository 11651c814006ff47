//go:build cgo

package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
)

const (
	pageFile  = "docs/performance.md"
	chartFile = "docs/performance.svg"
)

var peerNames = []string{"dbt", "SQLMesh", "dlt", "ingestr"}

// publish writes the saved rows, in the order of their cases, to the page's tables and its chart.
func publish() {
	var merges, joins, captures, trino, spark, peers []row
	all := saved()
	for _, g := range groups() {
		for _, c := range g.cases {
			rows := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return r.Case != c.name })
			switch {
			case len(rows) == 0:
				log.Printf("the results lack %s", c.name)
			case rows[0].Peers != nil:
				peers = append(peers, rows...)
			case c.name == "trino":
				trino = rows
			case c.name == "spark":
				spark = rows
			case strings.HasPrefix(c.name, "join/"):
				joins = append(joins, rows...)
			case strings.HasPrefix(c.name, "capture/"):
				captures = append(captures, rows...)
			default:
				merges = append(merges, rows...)
			}
		}
	}
	header := tableHead("work", "scd2c", "against", "ratio", "rounds", "target")
	writeTable("merge", header, merges, row.tableLine)
	writeTable("joins", header, joins, row.tableLine)
	writeTable("capture", header, captures, row.tableLine)
	writeTable("trino", header, trino, row.tableLine)
	writeTable("spark", header, spark, row.tableLine)
	header = tableHead(slices.Concat([]string{"work", "scd2c"}, peerNames, []string{"to the fastest", "target"})...)
	writeTable("peers", "![The table below, as bars](performance.svg)\n\n"+header, peers, row.peersLine)
	if peers != nil {
		withoutStartUp := slices.DeleteFunc(peers, func(r row) bool { return r.Target == 0 })
		check(os.WriteFile(chartFile, []byte(chart(withoutStartUp)), 0o666))
	}
}

func tableHead(columns ...string) string {
	return "| " + strings.Join(columns, " | ") + " |\n|" + strings.Repeat("---|", len(columns))
}

// writeTable replaces what stands between a table's two marks, unless there are no rows for it.
func writeTable(name, header string, rows []row, line func(row) string) {
	if rows == nil {
		return
	}
	start, end := "<!-- "+name+" -->\n", "<!-- end of "+name+" -->"
	head, rest, _ := strings.Cut(string(must(os.ReadFile(pageFile))), start)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		log.Panicf("%s lacks the marks of the table %s", pageFile, name)
	}
	table := header + "\n"
	for _, r := range rows {
		table += line(r) + "\n"
	}
	check(os.WriteFile(pageFile, []byte(head+start+"\n"+table+"\n"+end+tail), 0o666))
}

// chart has a group of bars for each row, on a scale of its own. Its colours show on white and on black.
func chart(rows []row) string {
	const (
		width, left, longest = 640, 70, 500
		line, gap            = 20, 16
		grey, blue           = "#7a828c", "#2f81f7"
	)
	var body strings.Builder
	y := 0
	for _, r := range rows {
		y += line
		fmt.Fprintf(&body, `<text y="%d" font-weight="bold">%s</text>`+"\n", y-6, r.Work)
		bars := append([]timing{{"scd2c", r.Ours}}, r.Peers...)
		slices.SortFunc(bars, byMedian)
		for _, bar := range bars {
			length, colour := longest*bar.Times.median()/bars[len(bars)-1].Times.median(), grey
			if bar.Name == "scd2c" {
				colour = blue
			}
			fmt.Fprintf(&body, `<g fill="%s" transform="translate(%d %d)">`, colour, left, y)
			fmt.Fprintf(&body, `<text x="-8" y="14" text-anchor="end">%s</text>`, bar.Name)
			fmt.Fprintf(&body, `<rect y="3" width="%.0f" height="14"/><text x="%.0f" y="14">%s</text></g>`+"\n",
				length, length+6, bar.Times)
			y += line
		}
		y += gap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d"
  role="img" font-family="sans-serif" font-size="13" fill="%[3]s">
<title>The time of a whole command, for scd2c and its peers</title>
%[4]s</svg>
`, width, y-gap, grey, &body)
}
