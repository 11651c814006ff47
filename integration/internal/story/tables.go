package story

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/integration/internal/model"
)

const (
	cheapMeasures = "{n: count(*), spent: sum(spend), least: min(spend), last: max(name)}"
	allMeasures   = "{n: count(*), spent: sum(spend), least: min(spend), last: max(name), named: count(name), names: count(distinct name), " +
		"mean: avg(spend), load: sum(weight), mean_load: avg(weight), heaviest: max(weight)}"
)

// Line spells a row for comparison. Its numbers are few enough digits for a float to tell them apart.
func Line(row model.Row) string {
	var cells []string
	for _, column := range slices.Sorted(maps.Keys(row)) {
		text := row[column]
		if number, err := strconv.ParseFloat(text, 64); err == nil && column != "version_id" {
			text = strconv.FormatFloat(number, 'f', -1, 64)
		}
		cells = append(cells, column+"="+strconv.Quote(text))
	}
	return strings.Join(cells, " ")
}

func (w *world) tables() map[string][]string {
	events := slices.DeleteFunc(append(model.Events(w.snapshots), w.events...), func(e model.Event) bool { return slices.Contains(w.forgotten, e.Key) })
	history, err := w.model().History(events)
	if err != nil {
		panic(fmt.Sprint("the story has a conflict: ", err))
	}
	tables := map[string][]string{"": nil}
	for _, v := range history {
		tables[""] = append(tables[""], Line(w.shown(v)))
	}
	if w.aggregates {
		spends := func(r model.Row) bool { return r["spend"] != "" && r["spend"][0] != '-' }
		tables["by_city"] = measured(model.GroupBy(history, nil, "city"), true)
		tables["totals"] = measured(model.GroupBy(history, spends), true)
		tables["by_pair"] = measured(model.GroupBy(history, nil, "city", "name"), false)
	}
	for _, lines := range tables {
		slices.Sort(lines)
	}
	return tables
}

func (w *world) shown(v model.Version) model.Row {
	row := w.keyRow(v.Key)
	if maps.Copy(row, v.Values); w.scd1 {
		return row
	}
	row[w.start] = w.intervalText(v.Start)
	if !v.Current || w.farEnd {
		row[w.end] = w.intervalText(choose(v.Current, openEnd, v.End))
	}
	if w.flag {
		row["is_current"] = strconv.FormatBool(v.Current)
	}
	if w.surrogate {
		row["version_id"] = w.surrogateKey(v)
	}
	return row
}

func (w *world) surrogateKey(v model.Version) string {
	parts := append(strings.Split(v.Key, ","), w.sequenceText(v.First[0]))
	if w.textKey {
		parts[0] = fmt.Sprintf("%d:%s", utf8.RuneCountInString(parts[0]), parts[0])
	}
	if w.twoParts {
		parts = append(parts, strconv.FormatInt(v.First[1], 10))
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, ","))))[:32]
}

func measured(groups []model.Group, all bool) (lines []string) {
	for _, g := range groups {
		row := maps.Clone(g.By)
		// An average is the sum, rounded to a double, over the count.
		put := func(name string, number *big.Rat, over int) {
			if number != nil {
				rounded, _ := number.Float64()
				row[name] = fmt.Sprint(rounded / float64(over))
			}
		}
		row["n"] = strconv.Itoa(len(g.Rows))
		put("spent", g.Sum("spend"), 1)
		put("least", g.Min("spend"), 1)
		if names := g.Texts("name"); len(names) > 0 {
			row["last"] = names[len(names)-1]
		}
		if all {
			row["named"], row["names"] = strconv.Itoa(g.Count("name")), strconv.Itoa(g.CountDistinct("name"))
			put("mean", g.Sum("spend"), g.Count("spend"))
			put("load", g.Sum("weight"), 1)
			put("mean_load", g.Sum("weight"), g.Count("weight"))
			put("heaviest", g.Max("weight"), 1)
		}
		lines = append(lines, Line(row))
	}
	return lines
}
