package spec

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

func (c *checker) checkAggregates() {
	c.readsTarget = true
	var names []string
	for _, e := range c.named(c.top.get("aggregates")) {
		c.checkAggregateName(e.key)
		c.distinct(&names, e.key, e.key.text, "aggregates")
		aggregate := flow.Aggregate{Name: e.key.text}
		if section := c.section(e.value, aggregateKeys); section != nil {
			c.checkAggregate(&aggregate, section)
		}
		c.flow.Aggregates = append(c.flow.Aggregates, aggregate)
	}
}

func (c *checker) checkAggregateName(name *node) {
	const renameHint = "an aggregate is a table of its own; choose another name"
	table := flow.TableName{Schema: c.flow.Target.Schema, Name: name.text}
	switch {
	case !c.checkName(name, "table", name.text):
	case strings.Contains(name.text, "."):
		c.fail(name, codeBadName, "an aggregate's table is in the target's schema; write its name alone",
			"the aggregate name %s holds a dot", quote(name.text))
	case sameTable(table, c.flow.Target):
		c.fail(name, codeConflict, renameHint, "the aggregate %s is named like the target", quote(name.text))
	case sameTable(table, c.flow.Source.Table) && !c.flow.Source.Elsewhere():
		c.fail(name, codeConflict, renameHint, "the aggregate %s is named like the source table", quote(name.text))
	}
}

func (c *checker) checkAggregate(aggregate *flow.Aggregate, section *node) {
	aggregate.Where = c.condition(section.get("where"))
	var names []string
	claim := func(at *node, name string) {
		if c.checkName(at, "column", name) {
			c.distinct(&names, at, name, section.label)
		}
	}
	aggregate.Groups = c.groups(section.get("group_by"), claim)

	const example = "write them as name: measure, as in measures: {customers: count(*)}"
	measures := c.require(section, "measures", example)
	for _, e := range c.named(measures) {
		claim(e.key, e.key.text)
		aggregate.Measures = append(aggregate.Measures, c.measure(e.key.text, e.value))
	}
	if measures != nil && len(measures.entries) == 0 && (measures.kind == mappingKind || measures.kind == blankKind) {
		c.fail(measures, codeBadValue, example, "%s is empty", measures.label)
	}
	if len(names) > maxColumns {
		c.fail(section, codeLimit, "split the aggregate", "%s has more than %d columns", section.label, maxColumns)
	}
	if period := c.duration(section.get("emit_every"), 0); period > 0 {
		put(&c.flow.EmitEvery, aggregate.Name, period)
	}
}

func (c *checker) groups(n *node, claim func(at *node, name string)) (groups []flow.Group) {
	if n != nil && n.kind == mappingKind {
		for _, e := range c.named(n) {
			claim(e.key, e.key.text)
			if c.text(e.value) != "" {
				by, _ := c.columnOrExpression(e.value, e.value.text)
				groups = append(groups, flow.Group{Name: e.key.text, By: by})
			}
		}
		return groups
	}
	for _, item := range c.withinLimit(c.list(n)) {
		text, name, nameOffset := item.text, "", 0
		if c.find(text) == nil {
			text, name, nameOffset = expr.CutAlias(text)
		}
		by, syntax := c.columnOrExpression(item, text)
		switch {
		case by.IsZero():
			continue
		case name != "":
		case by.Text == expr.Column(value.Column{Name: by.Expr.Name}).Text:
			name = by.Expr.Name
		default:
			derived := []rune(syntax.Name())
			name = strings.TrimSpace(string(derived[:min(len(derived), maxName)]))
		}
		claim(item.at(nameOffset), name)
		groups = append(groups, flow.Group{Name: name, By: by})
	}
	return groups
}

func (c *checker) measure(name string, n *node) flow.Measure {
	if c.text(n) == "" {
		return flow.Measure{}
	}
	function, of, err := expr.ParseMeasure(n.text)
	measure := flow.Measure{Name: name, Function: function}
	if err != nil {
		c.expressionError(n, err)
	} else if of != nil {
		measure.Of = c.resolve(n, of, expr.Use{Measure: function})
	}
	return measure
}
