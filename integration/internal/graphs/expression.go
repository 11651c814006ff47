package graphs

import (
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
)

// expression is its text in a spec, and what that means.
type expression struct {
	text  string
	value model.Expression
}

// source is an input under its alias, which is empty for from.
type source struct {
	alias string
	*flow
}

// read draws a column of a kind, most often from the last of the sources. It is a constant if there is none.
func (w *world) read(k kind, sources []source) expression {
	if w.oneIn(2) {
		sources = sources[len(sources)-1:]
	}
	var all []expression
	for _, s := range sources {
		for _, c := range s.readable() {
			if c.kind == k {
				all = append(all, expression{strings.TrimPrefix(s.alias+"."+c.name, "."),
					func(scope model.Scope) (string, bool) {
						text, present := scope[s.alias][c.name]
						return text, present
					}})
			}
		}
	}
	if len(all) == 0 {
		return w.constant(k)
	}
	return pick(w.dice, all...)
}

func (w *world) constant(k kind) expression {
	value := w.value(k)
	e := expression{value, func(model.Scope) (string, bool) { return value, true }}
	switch {
	case k == code || k == word:
		e.text = "'" + value + "'"
	case k == moment && w.clock != "bigint":
		e.text = strings.ToUpper(string(w.clock)) + " '" + strings.Replace(value, "T", " ", 1) + "'"
	}
	return e
}

// expression draws one of a kind. Most are a bare column.
func (w *world) expression(k kind, sources []source) expression {
	a, b := w.read(k, sources), w.read(k, sources)
	switch n := w.IntN(14); {
	case n == 0:
		return coalesce(a, b)
	case n == 1: // it has a value where a join finds nothing
		return coalesce(a, w.constant(k))
	case n == 2:
		when := w.condition(sources)
		return expression{"CASE WHEN " + when.text + " THEN " + a.text + " ELSE " + b.text + " END",
			func(s model.Scope) (string, bool) { return choose(when.holds(s), a, b).value(s) }}
	case n == 3 && (k == number || k == zone):
		most := choose(k == zone, 1, w.ids-1)
		return strict(strconv.Itoa(most)+" - "+a.text, a, a, func(x, _ string) string {
			n, _ := strconv.Atoi(x)
			return strconv.Itoa(most - n)
		})
	case n == 3 && k == word:
		return strict("concat("+a.text+", '/', "+b.text+")", a, b, func(x, y string) string { return x + "/" + y })
	}
	return a
}

// condition draws one that holds more often than not.
func (w *world) condition(sources []source) expression {
	k := pick(w.dice, number, code, word, moment, truth)
	a := w.read(k, sources)
	isKnown := func(s model.Scope) (string, bool) {
		_, present := a.value(s)
		return strconv.FormatBool(present), true
	}
	if w.oneIn(3) {
		return expression{a.text + " IS NOT NULL", isKnown}
	}
	b := choose(w.oneIn(2), w.constant(k), w.read(k, sources))
	differ := strict(a.text+" <> "+b.text, a, b, func(x, y string) string { return strconv.FormatBool(x != y) })
	if w.oneIn(2) {
		return differ
	}
	return coalesce(differ, expression{"true", func(model.Scope) (string, bool) { return "true", true }})
}

func (e expression) holds(s model.Scope) bool {
	text, present := e.value(s)
	return present && text == "true"
}

func coalesce(a, b expression) expression {
	return expression{"coalesce(" + a.text + ", " + b.text + ")", func(s model.Scope) (string, bool) {
		_, present := a.value(s)
		return choose(present, a, b).value(s)
	}}
}

// strict is NULL if either operand is.
func strict(text string, a, b expression, combine func(x, y string) string) expression {
	return expression{text, func(s model.Scope) (string, bool) {
		x, hasX := a.value(s)
		y, hasY := b.value(s)
		return combine(x, y), hasX && hasY
	}}
}

// keyOf spells the values of a key's columns as the model does.
func keyOf(cells []expression) model.Expression {
	key := cells[0]
	for _, cell := range cells[1:] {
		key = strict("", key, cell, func(x, y string) string { return x + "," + y })
	}
	return key.value
}
