package spec

import (
	"cmp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
)

// checker builds a flow from a spec's tree. Whatever is wrong or not yet known is left zero.
type checker struct {
	report
	known *Known // nil while parsing
	flow  flow.Flow

	specs  map[string]*Spec // those that a joined flow names, by their texts
	inputs []input

	top, source       *node
	readDerived       []string // the derived columns that later entries of derive read
	readsTarget       bool     // the expressions are an aggregate's, which sees only the stored columns
	columnsIncomplete bool     // there may be more columns than the flow has so far
	orderUnknown      bool     // source has a mistake, so we cannot tell whether sequence_by is needed
}

func (c *checker) checkFlow(root *node) {
	c.top = c.section(root, flowKeys)
	f := &c.flow
	f.SpecPath = c.path
	f.Target = c.tableName(c.require(c.top, "target", "name the table to keep, as in target: dim_customer"), false)
	c.checkHome(c.top.get("state_schema"))
	for _, item := range c.list(c.top.get("after")) {
		f.After = append(f.After, c.filePath(item))
	}
	if c.top.has("from") {
		c.checkJoin()
	} else {
		c.forbid(true, c.top, "applies only to a joined flow",
			"name the flow to start from, as in from: customers.yaml; derive computes the columns of any other",
			joinKeys...)
		c.checkEvents()
	}
	c.checkOutput()
	c.checkAggregates()
	c.checkSinks()
	c.checkDerivedSecrets()
}

func (c *checker) checkHome(n *node) {
	_, isFlag := parseBool(n)
	switch name := c.text(n); {
	case name == "" || !c.checkName(n, "schema", name):
	case isFlag:
		c.fail(n, codeBadValue, "write a name such as scd2c_state, or take it out",
			"state_schema takes a name; it is not a switch")
	case strings.Contains(name, "."):
		c.fail(n, codeBadName, "write only the schema's name: it is in the target's database", "state_schema has a dot")
	default:
		c.flow.Home = flow.Home{Schema: name, Of: c.flow.Target.Schema}
	}
}

func (c *checker) checkEvents() {
	f := &c.flow
	f.SCD = 2
	if c.choice(c.top.get("scd"), "1", "2") == "1" {
		f.SCD = 1
	}
	f.LastWins = c.choice(c.top.get("on_tie"), "error", "last") == "last"
	if winner := c.choice(c.top.get("on_delete_tie"), "delete", "upsert"); winner == "upsert" || f.LastWins {
		f.DeleteTie = winner
	}
	f.Quarantine = c.choice(c.top.get("on_bad_row"), "error", "quarantine") == "quarantine"
	onNewColumn := c.choice(c.top.get("on_new_column"), "error", "add", "ignore")
	f.OnNewColumn = cmp.Or(flow.NewColumns(onNewColumn), flow.RefuseNewColumns)
	f.KeepUndo = c.duration(c.top.get("keep_undo"), flow.DefaultKeepUndo)

	c.checkColumns()
	c.checkDerive()
	c.checkSource()
	c.checkKeys()
	c.checkOrder()
	c.checkDerivedRoles()
	c.checkStored()
	if column := c.find(f.VersionFrom); f.VersionFrom != "" && column != nil {
		column.Stored = false // it changes in every snapshot
	}
	c.checkSecret()
	c.checkTracked()
	c.checkIgnoreNull()
	f.DeleteWhen = c.condition(c.top.get("delete_when"))
	f.TruncateWhen = c.condition(c.top.get("truncate_when"))
	f.SkipWhen = c.condition(c.top.get("skip_when"))
	f.Where = c.condition(c.top.get("where"))
}

func (c *checker) checkColumns() {
	listed := c.top.get("columns")
	c.columnsIncomplete = c.known == nil && (listed == nil || c.flow.OnNewColumn == flow.AddNewColumns)
	if listed != nil {
		c.checkListedColumns(listed)
	}
	if c.known != nil {
		c.addKnownColumns(listed != nil)
	}
}

func (c *checker) addKnownColumns(afterListed bool) {
	if !afterListed && len(c.known.Columns) == 0 {
		c.columnsIncomplete = true
		c.fail(nil, codeNoColumns, "add `columns` to the spec; `scd2c init FILE` writes them from a sample",
			"the columns and their types are not known")
	}
	if len(c.known.Columns) > maxColumns {
		c.tooManyColumns(nil, len(c.known.Columns))
		return
	}
	for _, column := range c.known.Columns {
		if afterListed && c.find(column.Name) != nil {
			continue
		}
		name := diag.Quote(column.Name) // an export may be keyed by a secret
		if problem := nameProblem(column.Name); problem != "" {
			c.fail(nil, codeBadName,
				"rename it there, or list the other columns in `columns` and set on_new_column: ignore",
				"the name of the input's column %s %s", name, problem)
		}
		if c.find(column.Name) != nil {
			c.fail(nil, codeDuplicate, duplicateHint, "%s appears twice in the input's columns", name)
			continue
		}
		c.flow.Columns = append(c.flow.Columns, flow.Column{Column: column, Found: afterListed})
	}
	if len(c.flow.Columns) > maxColumns {
		c.tooManyColumns(nil, len(c.flow.Columns))
	}
}

func (c *checker) tooManyColumns(at *node, count int) {
	c.columnsIncomplete = true
	c.fail(at, codeLimit, "list those that you need in `columns`, and set on_new_column: ignore",
		"the flow has %d columns, and the most is %d", count, maxColumns)
}

func (c *checker) checkListedColumns(listed *node) {
	switch {
	case !c.isMapping(listed):
	case len(listed.entries) == 0:
		c.fail(listed, codeBadValue, "list them as name: type, or take the key out to have them inferred",
			"columns is empty")
	case len(listed.entries) > maxColumns:
		c.tooManyColumns(c.top.keyOf("columns"), len(listed.entries))
	default:
		var names []string
		for _, e := range listed.entries {
			c.checkName(e.key, "column", e.key.text)
			column := value.Column{Name: e.key.text, Type: c.listedType(e.key.text, e.value)}
			if c.distinct(&names, e.key, column.Name, "columns") {
				c.flow.Columns = append(c.flow.Columns, flow.Column{Column: column})
			}
		}
		return
	}
	c.columnsIncomplete = true
}

// find returns a pointer to the flow's column of that name, or nil.
func (c *checker) find(name string) *flow.Column {
	for i := range c.flow.Columns {
		if column := &c.flow.Columns[i]; strings.EqualFold(column.Name, name) {
			return column
		}
	}
	return nil
}

// column resolves a name, and reports it if it is certainly unknown.
func (c *checker) column(at *node, name, where string) *flow.Column {
	column := c.find(name)
	if column == nil && !c.columnsIncomplete {
		c.fail(at, codeUnknownColumn, c.columnHint(name), "unknown column %s in %s", quote(name), where)
	}
	return column
}

func (c *checker) columnHint(name string) string {
	var names []string
	for _, column := range c.flow.Columns {
		names = append(names, column.Name)
	}
	if first, _, several := strings.Cut(name, ","); several && c.find(strings.TrimSpace(first)) != nil {
		return "put a list in brackets: [a, b]"
	}
	return diag.Choose(name, "columns", names)
}

// eachColumn visits the known columns that a list names.
func (c *checker) eachColumn(items []*node, visit func(at *node, column *flow.Column)) {
	var seen []string
	for _, item := range c.withinLimit(items) {
		if !c.distinct(&seen, item, item.text, item.label) {
			continue
		}
		if column := c.column(item, item.text, item.label); column != nil {
			visit(item, column)
		}
	}
}
