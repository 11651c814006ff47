package spec

import (
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec/expr"
)

// checkDerive adds the columns that derive computes, and gives those that it replaces their new types.
func (c *checker) checkDerive() {
	section := c.top.get("derive")
	if !c.isMapping(section) {
		c.columnsIncomplete = c.columnsIncomplete || section != nil
		return
	}
	if len(section.entries) > maxColumns {
		c.tooManyColumns(c.top.keyOf("derive"), len(section.entries))
		return
	}
	var names []string
	before := len(c.flow.Columns)
	for _, e := range section.entries {
		c.checkName(e.key, "column", e.key.text)
		if !c.distinct(&names, e.key, e.key.text, "derive") {
			continue
		}
		derived := c.expression(e.value, expr.Use{Derivation: true, Earlier: c.flow.Derive})
		column := c.find(e.key.text)
		if column == nil {
			added := flow.Column{Column: value.Column{Name: e.key.text}, Computed: true}
			c.flow.Columns = append(c.flow.Columns, added)
			column = c.find(e.key.text)
		}
		column.ReadType, column.Type = column.Type, derived.Expr.Type
		c.flow.Derive = append(c.flow.Derive, flow.Derivation{Name: column.Name, Expression: derived})
	}
	if before <= maxColumns && len(c.flow.Columns) > maxColumns {
		c.tooManyColumns(c.top.keyOf("derive"), len(c.flow.Columns))
	}
}

func (c *checker) isDerived(name string) bool {
	_, derived := c.flow.Derivation(c.flow.Spelled(name))
	return derived
}

// checkDerivedRoles comes once the source, the keys and the order are known.
func (c *checker) checkDerivedRoles() {
	f := &c.flow
	if c.isDerived(f.Source.Cursor) {
		c.fail(c.source.get("cursor"), codeConflict, "name a column that derive leaves as it is",
			"the cursor %s cannot be derived, since the table is read by it", quote(f.Source.Cursor))
	}
	// A change of the source's key comes as a delete and an insert at one position. The derived key may stay the same.
	if f.LogOrdered() && f.DerivesKey() && !f.LastWins && !c.top.has("on_delete_tie") {
		f.DeleteTie = "upsert"
	}
}

// checkSecret takes the secret columns out of the stored ones, and refuses every role that would store one after all.
func (c *checker) checkSecret() {
	const deriveHint = "derive another column from it, such as its SHA256, and use that"
	f, stored := &c.flow, c.top.get("store").elements()
	c.eachColumn(c.list(c.top.get("secret")), func(at *node, column *flow.Column) {
		refuse := func(hint, role string) {
			c.fail(at, codeConflict, hint, "the secret %s cannot %s, which is stored", quote(column.Name), role)
		}
		switch {
		case f.IsKey(*column):
			refuse(deriveHint, "be part of the key")
		case f.Orders(column.Name):
			refuse(deriveHint, "be part of an event's order")
		case column.Name == f.Source.Cursor:
			refuse("read the table by another column", "be the cursor")
		case slices.ContainsFunc(stored, func(item *node) bool { return c.find(item.text) == column }):
			c.fail(at, codeConflict, "take it out of store", "the secret %s cannot be stored", quote(column.Name))
		default:
			column.Secret, column.Stored = true, false
		}
	})
}

// checkDerivedSecrets refuses ssn: sha256(ssn) beside secret: [ssn], which would silently store no hash.
func (c *checker) checkDerivedSecrets() {
	conditions, _ := c.flow.Expressions()
	for _, d := range c.flow.Derive {
		reads := func(e *flow.Expression) bool { return e.Expr.Mentions(d.Name) }
		read := value.HasName(c.readDerived, d.Name) || slices.ContainsFunc(conditions, reads)
		if c.find(d.Name).Secret && !read && !c.columnsIncomplete && len(c.errors) == 0 {
			c.fail(c.top.keyOf("secret"), codeConflict, "to store the result, give it a name of its own under derive",
				"what derive computes for %s is secret, so it is not stored, and nothing reads it", quote(d.Name))
		}
	}
}

// howToStore is the hint for a column that is needed in the target.
func howToStore(column *flow.Column) string {
	if column.Secret {
		return "it is secret: derive another column from it, and use that"
	}
	return "take it out of except, or add it to store"
}
