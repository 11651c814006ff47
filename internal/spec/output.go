package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

func (c *checker) checkOutput() {
	section := c.section(c.top.get("output"), outputKeys)
	if c.checkView(section.get("view")); c.flow.SCD == 1 {
		c.forbid(section, "does not apply to scd: 1, which keeps no history", "take it out, or use scd: 2", "start", "end", "open_end", "current", "surrogate_key", "deleted")
		return
	}
	var names []string
	name := func(key, otherwise string) string {
		n := section.get(key)
		name := cmp.Or(c.text(n), otherwise)
		if n == nil { // for a default name, point at the column that it clashes with
			n = cmp.Or(c.top.get("columns").keyOf(c.declaredName(name)), section)
		}
		if name == "" || !c.checkName(n, "column", name) || !c.distinct(&names, n, name, "output") {
			return name
		}
		if column := c.find(name); column != nil && column.Stored {
			c.fail(n, codeConflict, "give output."+key+" another name, or leave the column out with except",
				"the target would have two columns named %s: the input's and output.%s", diag.Quote(name), key)
		}
		return name
	}
	c.flow.Output = flow.Output{
		Start:        name("start", "__START_AT"),
		End:          name("end", "__END_AT"),
		Current:      name("current", ""),
		SurrogateKey: name("surrogate_key", ""),
		Deleted:      name("deleted", ""),
		OpenEnd:      c.openEnd(section.get("open_end")),
	}
	for _, key := range []string{"current", "surrogate_key", "deleted", "view"} {
		if _, isFlag := parseBool(section.get(key)); isFlag {
			c.fail(section.get(key), codeBadValue, "write a name such as is_current or version_id, or take it out", "output.%s takes a name; it is not a switch", key)
		}
	}
	if slices.ContainsFunc(c.flow.Sequence, func(part flow.Expression) bool { return part.Expr.Type.Kind == value.Double }) {
		c.forbid(section, "cannot be made from a double, which engines spell differently", "declare the sequence as an integer or a decimal", "surrogate_key")
	}
}

func (c *checker) checkView(n *node) {
	name, f := c.text(n), &c.flow
	if name == "" || !c.checkName(n, "view", name) {
		return
	}
	switch view := (flow.TableName{Schema: f.Target.Schema, Name: name}); {
	case strings.Contains(name, "."):
		c.fail(n, codeBadName, "write only its name: the view is in the target's schema", "output.view has a dot")
	case sameTable(view, f.Target), sameTable(view, f.Source.Table), c.top.get("aggregates").get(name) != nil:
		c.fail(n, codeConflict, "give the view another name", "the view %s has the name of one of the flow's tables", diag.Quote(name))
	}
	f.View = name
}

func (c *checker) declaredName(name string) string {
	if column := c.find(name); column != nil {
		return column.Name
	}
	return name
}

// intervalType is the flow's, or the zero Type while that is not known.
func (c *checker) intervalType() value.Type {
	f := &c.flow
	unknownTime := c.top.get("valid_time") != nil && f.ValidTime == ""
	unknownOrder := len(f.Sequence) == 0 && !f.Snapshots() && (!f.Envelope || c.top.get("sequence_by") != nil)
	if unknownTime || unknownOrder {
		return value.Type{}
	}
	return f.IntervalType()
}

func (c *checker) openEnd(n *node) string {
	text, t := c.text(n), c.intervalType()
	if text == "" || t.Kind == 0 {
		return ""
	}
	end, err := value.Parse(text, t)
	if err != nil {
		hint := "write a value of that type, later than any event's"
		if t.IsMoment() {
			hint = `write a far date, such as "9999-12-31"`
		}
		c.fail(n, codeBadValue, hint, "open_end %s is not a value of type %s, which is what intervals show", diag.Quote(text), t)
	}
	return end.Text
}
