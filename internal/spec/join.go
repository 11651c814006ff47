package spec

import (
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

// maxJoins keeps a query within MySQL's 61 tables.
const maxJoins = 50

// input is a flow that a joined one reads. Unless it is complete, only its target, keys and scd are known, if those.
type input struct {
	flow.Meaning
	complete bool
	alias    string
	local    bool // it is joined through time, and its times are a zone's clock
}

// checkJoin stands in for the checks of the columns and the source.
func (c *checker) checkJoin() {
	ofEvents := slices.DeleteFunc(slices.Clone(flowKeys), func(key string) bool {
		return slices.Contains(joinKeys, key) || slices.Contains(sharedKeys, key)
	})
	c.forbid(true, c.top, "does not apply to a flow with from", "take it out, or set it in the flow upstream",
		ofEvents...)
	f, from := &c.flow, c.upstream(c.top.get("from"))
	from.local = c.showsLocalTime(from, c.top.get("from"))
	c.inputs, c.columnsIncomplete = []input{from}, !from.complete
	f.SCD, f.Keys, f.KeepUndo = from.SCD, from.Keys, 0
	f.Join = &flow.Join{Inputs: []flow.Input{{Target: from.Target, Flow: &from.Meaning}}, Time: ir.BigInt}
	for i, key := range from.KeyColumns() {
		key.Name = from.Keys[i]
		f.Columns = append(f.Columns, flow.Column{Column: key, Stored: true})
	}
	if f.SCD != 1 {
		f.Join.Time = from.timeType()
	}
	var aliases []string
	for i, e := range c.named(c.top.get("join")) {
		if i == maxJoins {
			c.fail(e.key, codeLimit, "join the rest in a flow that reads this one", "there are over %d joins", maxJoins)
			break
		}
		c.checkName(e.key, "join", e.key.text)
		c.distinct(&aliases, e.key, e.key.text, "join")
		c.checkInput(e.key.text, c.section(e.value, inputKeys))
	}
	c.checkJoinedColumns()
	f.Join.Where = c.overInputs(c.top.get("where"), expr.Use{Condition: true})
}

func (in input) timeType() value.Type {
	if !in.complete {
		return value.Type{}
	}
	return in.IntervalType()
}

func (c *checker) checkInput(alias string, section *node) {
	in := c.upstream(c.require(section, "flow", "name its spec, as in flow: plans.yaml"))
	in.alias, c.columnsIncomplete = alias, c.columnsIncomplete || !in.complete
	joined := flow.Input{Alias: alias, Target: in.Target, Flow: &in.Meaning,
		On:      c.checkOn(in, c.require(section, "on", "give each of its keys a value, as in on: {id: plan_id}")),
		Nearest: c.choice(section.get("missing"), "nulls", "nearest") == "nearest"}
	switch {
	case in.SCD == 1:
		const hint = "take it out, or join a flow of scd: 2"
		c.forbid(true, section, "needs a history, and "+in.Target.String()+" keeps none", hint, "at")
		c.forbid(joined.Nearest, section, "needs a history, and "+in.Target.String()+" keeps none", hint, "missing")
	case section.has("at"):
		joined.At = c.checkAt(in, section.get("at"))
	case c.flow.SCD == 2:
		in.local = c.showsLocalTime(in, section.get("flow"))
		c.checkSameTime(in, section.get("flow"))
	}
	c.inputs, c.flow.Join.Inputs = append(c.inputs, in), append(c.flow.Join.Inputs, joined)
}

// checkOn demands all the keys, and nothing else, so that a row finds at most one at any time.
func (c *checker) checkOn(in input, section *node) []flow.Derivation {
	on, keys := make([]flow.Derivation, len(in.Keys)), in.KeyColumns()
	hint := "give a value for each of its keys, and for nothing else: " + strings.Join(in.Keys, ", ")
	mistakes := len(c.errors)
	var seen []string
	for _, e := range c.named(section) {
		given, i := c.overInputs(e.value, expr.Use{}), value.IndexName(in.Keys, e.key.text)
		switch t := given.Expr.Type; {
		case len(in.Keys) == 0 || !c.distinct(&seen, e.key, e.key.text, section.label):
		case i < 0:
			c.fail(e.key, codeFansOut, hint, "%s is no key of %s, so a row could match several",
				quote(e.key.text), in.Target)
		case in.complete && t.Kind != 0 && !compares(t, keys[i].Type):
			c.fail(e.value, codeBadType, "CAST it, or give both columns one type",
				"%s is of type %s, and the key %s of %s is of type %s",
				quote(e.value.text), t, quote(in.Keys[i]), in.Target, keys[i].Type)
		default:
			on[i] = flow.Derivation{Name: in.Keys[i], Expression: given}
		}
	}
	for _, key := range in.Keys {
		if !value.HasName(seen, key) && len(c.errors) == mistakes && section != nil && section.kind != brokenKind {
			c.fail(section, codeFansOut, hint, "%s lacks the key %s of %s, so a row could match several",
				section.label, quote(key), in.Target)
		}
	}
	return on
}

func compares(a, b value.Type) bool { return a.Kind == b.Kind || flow.IsExact(a) && flow.IsExact(b) }

// checkAt gives a date or a time the type that the input shows, as a comparison would.
func (c *checker) checkAt(in input, n *node) flow.Expression {
	at, shown := c.overInputs(n, expr.Use{}), in.timeType()
	switch t := at.Expr.Type; {
	case t.Kind == 0 || shown.Kind == 0 || compares(t, shown):
	case t.IsMoment() && shown.IsMoment():
		at.Expr = ir.Widened(at.Expr, shown)
	default:
		c.fail(n, codeBadType, "CAST it, or take another column",
			"%s is of type %s, and the versions of %s start at a %s", quote(n.text), t, in.Target, shown)
	}
	return at
}

// showsLocalTime is false for a snapshot's version, which is in UTC under any source.time_zone.
func (c *checker) showsLocalTime(in input, n *node) bool {
	return in.timeType().Kind == value.Timestamp && (!in.Snapshots() || in.ValidTime != "") &&
		c.specs[n.text].Settings.Source.TimeZone != ""
}

// checkSameTime gives the flow the finest type of time that its inputs have. What lacks a zone counts as UTC.
func (c *checker) checkSameTime(in input, at *node) {
	own, other := &c.flow.Join.Time, in.timeType()
	isLocal := in.local || slices.ContainsFunc(c.inputs, func(in input) bool { return in.local })
	switch alike := flow.SameKind(*own, other) && own.Scale == other.Scale; {
	case own.Kind == 0 || other.Kind == 0 || alike && other.WidensTo(*own):
	case alike && own.WidensTo(other):
		*own = other
	case !own.IsMoment() || !other.IsMoment():
		c.fail(at, codeBadType, "give both flows a valid_time of one type, or set at to the time to look up",
			"the versions of %s start at a %s, and those of %s at a %s, so they cannot be joined through time",
			in.Target, other, c.inputs[0].Target, *own)
	case isLocal && (own.Kind == value.TimestampTZ || other.Kind == value.TimestampTZ):
		c.fail(at, codeBadType, "in the flow with source.time_zone, load the time as a timestamptz",
			"joining %s through time would compare a zone's clock with instants", in.Target)
	case own.Kind == value.Date || other.Kind == value.TimestampTZ:
		*own = other
	}
}

func (c *checker) checkJoinedColumns() {
	j := c.flow.Join
	if c.flow.SCD == 1 {
		c.forbid(true, c.top, "needs a history, and from keeps none", "take it out, or start from a flow of scd: 2",
			"first", "latest", "previous")
	}
	if !c.top.has("first") && !c.top.has("latest") {
		c.require(c.top, "select", "list the columns, as in select: {name: name, city: address.city}")
	}
	computed := func(n *node) flow.Expression { return c.overInputs(n, expr.Use{}) }
	j.Select = c.addColumns("select", computed)
	j.First, j.Latest = c.addColumns("first", computed), c.addColumns("latest", computed)
	j.Previous = c.addColumns("previous", func(n *node) flow.Expression {
		var names []string
		for _, d := range j.Select {
			names = append(names, d.Name)
		}
		if i := value.IndexName(names, c.text(n)); i >= 0 {
			return expr.Column(value.Column{Name: names[i], Type: j.Select[i].Expr.Type})
		} else if n.text != "" {
			c.fail(n, codeUnknownColumn, diag.Choose(n.text, "columns of select", names),
				"%s must name a column of select, and %s is none", n.label, quote(n.text))
		}
		return flow.Expression{}
	})
	if len(c.flow.Columns) > maxColumns {
		c.fail(c.top.keyOf("select"), codeLimit, "split the flow",
			"the flow has %d columns, and the most is %d", len(c.flow.Columns), maxColumns)
	}
}

// addColumns makes a column of each entry of a section.
func (c *checker) addColumns(key string, read func(*node) flow.Expression) (list []flow.Derivation) {
	for _, e := range c.named(c.top.get(key)) {
		d := flow.Derivation{Name: e.key.text, Expression: read(e.value)}
		if other := c.find(d.Name); other != nil && c.flow.IsKey(*other) {
			c.fail(e.key, codeDuplicate, "take it out, or give it another name",
				"%s is a key of from, which the target has in any case", quote(d.Name))
		} else if other != nil {
			c.fail(e.key, codeDuplicate, duplicateHint, "the target would have two columns named %s", quote(d.Name))
		} else if c.checkName(e.key, "column", d.Name) {
			column := value.Column{Name: d.Name, Type: d.Expr.Type}
			c.flow.Columns = append(c.flow.Columns,
				flow.Column{Column: column, Stored: true, Tracked: key == "select" && c.flow.SCD == 2})
			list = append(list, d)
		}
	}
	return list
}

// overInputs reads an expression over the inputs so far. It is zero while one that it reads is not complete.
func (c *checker) overInputs(n *node, use expr.Use) flow.Expression {
	if c.text(n) == "" {
		return flow.Expression{}
	}
	syntax, err := expr.ParseQualified(n.text)
	if column, is := c.inputs[0].Column(n.text); is { // its name need not be a plain word
		syntax, err = expr.Parse(expr.Column(column.Column).Text)
	}
	if err != nil {
		c.expressionError(n, err)
		return flow.Expression{}
	}
	readable := true
	for _, mention := range syntax.Mentions() {
		readable = c.canRead(n, mention) && readable
	}
	if !readable {
		return flow.Expression{}
	}
	use.Derivation, use.Joins = true, map[string][]value.Column{}
	for _, in := range c.inputs {
		if in.complete {
			use.Joins[in.alias] = in.Readable()
		}
	}
	e, err := syntax.Check(use.Joins[""], use)
	if err != nil {
		c.expressionError(n, err)
	}
	return e
}

func (c *checker) canRead(n *node, mention expr.Mention) bool {
	var aliases, names []string
	for _, in := range c.inputs {
		aliases = append(aliases, in.alias)
	}
	i := value.IndexName(aliases, mention.Of)
	if i < 0 {
		hint := "a column of from has no prefix, and a join can read only the joins above it"
		if meant := diag.Suggest(mention.Of, aliases[1:]); meant != "" {
			hint = "did you mean " + quote(meant) + "?"
		}
		c.fail(n.at(mention.Offset), codeUnknownColumn, hint, "unknown join %s in %s", quote(mention.Of), n.label)
	}
	if i < 0 || !c.inputs[i].complete {
		return false
	}
	in := c.inputs[i]
	for _, column := range in.Readable() {
		names = append(names, column.Name)
	}
	if value.HasName(names, mention.Name) {
		return true
	}
	if column, isRead := in.Column(mention.Name); isRead && !column.Retired {
		c.fail(n.at(mention.Offset), codeNotStored, "in that flow, "+howToStore(&column),
			"%s reads %s, which %s does not store", n.label, quote(column.Name), in.Target)
	} else {
		c.fail(n.at(mention.Offset), codeUnknownColumn, diag.Choose(mention.Name, "columns", names),
			"%s reads %s, which is no column of %s", n.label, quote(mention.Name), in.Target)
	}
	return false
}
