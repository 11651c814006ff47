package scenario

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

const (
	cheapMeasures = "{n: count(*), spent: sum(spend), least: min(spend), last: max(name)}"
	allMeasures   = "{n: count(*), spent: sum(spend), least: min(spend), last: max(name), " +
		"named: count(name), names: count(distinct name), " +
		"mean: avg(spend), load: sum(weight), mean_load: avg(weight), heaviest: max(weight)}"
)

// normalize spells all numbers in one way, whatever their type.
// They have few enough digits for a float to tell them apart.
func normalize(rows []model.Row) []model.Row {
	for _, row := range rows {
		for column, text := range row {
			if number, err := strconv.ParseFloat(text, 64); err == nil && column != "version_id" {
				row[column] = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
	}
	return rows
}

// tables returns the rows that show must print, for the target and for each aggregate.
func (w *world) tables() script.Tables {
	history, tables := w.mustHistory(), script.Tables{"": nil}
	m := w.model()
	m.Markers = w.has(markers)
	shown, _ := w.historyOf(m) // it has the same ties
	for _, v := range shown {
		tables[""] = append(tables[""], w.shown(v))
	}
	if w.has(aggregates) {
		spends := func(r model.Row) bool { return r["spend"] != "" && r["spend"][0] != '-' }
		tables["by_city"] = measured(model.GroupBy(history, nil, "city"), true)
		tables["spenders"] = measured(model.GroupBy(history, spends), true)
		tables["by_pair"] = measured(model.GroupBy(history, nil, "city", "name"), false)
	}
	for _, rows := range tables {
		normalize(rows)
	}
	return tables
}

func (f flow) shown(v model.Version) model.Row {
	row := f.keyRow(v.Key)
	for column, text := range v.Values {
		row[f.withNames(column)] = text
	}
	if f.has(tagged) {
		row["tag"] = tagOf(v.Key)
	}
	if f.has(scd1) {
		return row
	}
	start, end := f.intervalColumns()
	row[start] = f.intervalText(v.Start)
	if !v.Current || f.has(openEnd) {
		row[end] = f.intervalText(choose(v.Current, farFuture, v.End))
	}
	if f.has(currentFlag) {
		row["is_current"] = strconv.FormatBool(v.Current)
	}
	if f.has(markers) {
		row["gone"] = strconv.FormatBool(v.Marker)
	}
	if f.has(surrogateKey) {
		row["version_id"] = f.surrogateKey(v)
	}
	return row
}

// surrogateKey follows the recipe in docs/tasks/querying.md.
func (f flow) surrogateKey(v model.Version) string {
	fields := append(strings.Split(v.Key, ","), f.sequenceText(v.First[0]))
	if f.has(textKey) {
		fields[0] = fmt.Sprintf("%d:%s", utf8.RuneCountInString(fields[0]), fields[0])
	}
	if f.has(twoColumnOrder) {
		fields = append(fields, strconv.FormatInt(v.First[1], 10))
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(fields, ","))))[:32]
}

func measured(groups []model.Group, all bool) (rows []model.Row) {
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
		rows = append(rows, row)
	}
	return rows
}
