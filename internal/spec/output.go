package spec

import (
	"cmp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

func (c *checker) checkOutput() {
	section := c.section(c.top.get("output"), outputKeys)
	c.checkView(section.get("view"))
	var names []string
	name := func(key, otherwise string) string {
		n := section.get(key)
		name := cmp.Or(c.text(n), otherwise)
		if n == nil { // for a default name, point at the column that it clashes with
			n = cmp.Or(c.top.get("columns").keyOf(c.flow.Spelled(name)), section)
		}
		if name == "" || !c.checkName(n, "column", name) || !c.distinct(&names, n, name, "output") {
			return name
		}
		if column := c.find(name); column != nil && column.Stored {
			c.fail(n, codeConflict, "give output."+key+" another name, or leave the column out with except",
				"the target would have two columns named %s: the input's and output.%s", quote(name), key)
		}
		return name
	}
	switches := []string{"changed_at", "view"}
	if c.flow.SCD == 1 {
		c.forbidWithoutHistory(section, "start", "end", "open_end", "current", "surrogate_key", "deleted")
	} else {
		switches = append(switches, "current", "surrogate_key", "deleted")
		c.checkVersionColumns(section, name)
	}
	c.flow.Output.ChangedAt = name("changed_at", "")
	for _, key := range switches {
		if _, isFlag := parseBool(section.get(key)); isFlag {
			c.fail(section.get(key), codeBadValue, "write a name such as is_current or version_id, or take it out",
				"output.%s takes a name; it is not a switch", key)
		}
	}
}

// checkVersionColumns takes the columns that only a history has. Name checks and gives what a key calls its column.
func (c *checker) checkVersionColumns(section *node, name func(key, otherwise string) string) {
	c.flow.Output = flow.Output{
		Start:        name("start", "__START_AT"),
		End:          name("end", "__END_AT"),
		Current:      name("current", ""),
		SurrogateKey: name("surrogate_key", ""),
		Deleted:      name("deleted", ""),
		OpenEnd:      c.openEnd(section.get("open_end")),
	}
	isDouble := func(field flow.Expression) bool { return field.Expr.Type.Kind == value.Double }
	joinsByDouble := c.flow.IsJoined() && c.flow.Join.Time.Kind == value.Double
	c.forbid(joinsByDouble || slices.ContainsFunc(c.flow.Sequence, isDouble), section,
		"cannot be made from a double, which engines spell differently",
		"declare the sequence as an integer or a decimal", "surrogate_key")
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
		c.fail(n, codeConflict, "give the view another name",
			"the view %s has the name of one of the flow's tables", quote(name))
	}
	f.View = name
}

// openEnd waits until the type of the intervals is known.
func (c *checker) openEnd(n *node) string {
	f, text := &c.flow, c.text(n)
	unknownTime := c.top.has("valid_time") && f.ValidTime == ""
	unknownOrder := len(f.Sequence) == 0 && !f.Snapshots() && (!f.Envelope || c.top.has("sequence_by"))
	if text == "" || unknownTime || unknownOrder && !f.IsJoined() || f.IntervalType().Kind == 0 {
		return ""
	}
	t := f.IntervalType()
	end, err := value.Parse(text, t)
	if err != nil {
		hint := "write a value of that type, later than any event's"
		if t.IsMoment() {
			hint = `write a far date, such as "9999-12-31"`
		}
		c.fail(n, codeBadValue, hint,
			"open_end %s is not a value of type %s, which is what intervals show", quote(text), t)
	}
	return end.Text
}
