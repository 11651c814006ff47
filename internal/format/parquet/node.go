package parquet

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/record"
)

// node is a column or a group of a Parquet schema.
type node struct {
	leaf       // of a leaf
	name       string
	children   []*node
	first, end int // the leaves under it

	repeated               bool
	definition, repetition int // the levels at which it is present, and at which it repeats
	isList, isMap          bool
	unsupported            bool // it is or holds a VARIANT, or a group without fields
}

// nodeBuilder builds nodes from the library's tree of columns and the file's list of elements, which have one order.
type nodeBuilder struct {
	elements []format.SchemaElement
	leaves   int
}

func (b *nodeBuilder) build(column *parquet.Column) *node {
	element := &b.elements[0]
	b.elements = b.elements[1:]
	n := &node{
		name: column.Name(), first: b.leaves, repeated: column.Repeated(),
		definition: column.MaxDefinitionLevel(), repetition: column.MaxRepetitionLevel(),
	}
	if column.Leaf() {
		n.leaf = newLeaf(column.Type(), element)
		b.leaves++
	}
	_, isVariant := element.LogicalType.Value.(*format.VariantType)
	n.unsupported = isVariant || !column.Leaf() && len(column.Columns()) == 0
	for _, child := range column.Columns() {
		node := b.build(child)
		n.children, n.unsupported = append(n.children, node), n.unsupported || node.unsupported
	}
	n.end = b.leaves
	if len(n.children) == 1 && n.children[0].repeated {
		_, isList := element.LogicalType.Value.(*format.ListType)
		_, isMap := element.LogicalType.Value.(*format.MapType)
		n.isList = isList || converted(element, deprecated.List)
		isMap = isMap || converted(element, deprecated.Map) || converted(element, deprecated.MapKeyValue)
		n.isMap = isMap && len(n.children[0].children) == 2
	}
	return n
}

func converted(element *format.SchemaElement, to deprecated.ConvertedType) bool {
	return element.ConvertedType.Valid && element.ConvertedType.V == to
}

func (n *node) flat() bool { return n.toText != nil && !n.repeated }

func (n *node) columnType() value.Type {
	switch {
	case !n.flat():
		return value.JSON.Type()
	case n.form == record.Null: // the file tells no type, and another may
		return value.Type{}
	}
	return n.typ
}

// read fills the cell of a top-level column: with JSON, if it is nested.
func (n *node) read(c *record.Cell, leaves [][]parquet.Value) {
	switch {
	case n.first == n.end, !n.repeated && !n.present(leaves):
		c.Form, c.Text = record.Null, ""
	case n.flat():
		c.Form, c.Text = n.form, n.toText(leaves[n.first][0])
	case n.unsupported:
		*c = c.Failed(diag.Data.Errorf("Parquet's VARIANT and groups without fields are not supported"))
	default:
		w := nestedWriter{leaves: leaves}
		w.field(n)
		c.Form, c.Text = record.Nested, string(w.json)
		if w.broken != nil {
			*c = c.Failed(w.broken)
		}
	}
}

func (n *node) present(leaves [][]parquet.Value) bool {
	return leaves[n.first][0].DefinitionLevel() >= n.definition
}

// nestedWriter assembles JSON from the values of leaves, which it consumes.
type nestedWriter struct {
	leaves [][]parquet.Value
	json   []byte
	broken *diag.Error
}

// skip consumes the one value that each leaf under n has when n is null or empty.
func (w *nestedWriter) skip(n *node) {
	for leaf := n.first; leaf < n.end; leaf++ {
		w.leaves[leaf] = w.leaves[leaf][1:]
	}
}

func (w *nestedWriter) field(n *node) {
	switch {
	case n.repeated:
		w.each(n, "[]", func() { w.content(n) })
	case n.present(w.leaves):
		w.content(n)
	default:
		w.skip(n)
		w.json = append(w.json, "null"...)
	}
}

// each writes the repeats of n between brackets.
func (w *nestedWriter) each(n *node, brackets string, write func()) {
	w.json = append(w.json, brackets[0])
	if !n.present(w.leaves) {
		w.skip(n)
	} else {
		for write(); len(w.leaves[n.first]) > 0 && w.leaves[n.first][0].RepetitionLevel() >= n.repetition; write() {
			w.json = append(w.json, ',')
		}
	}
	w.json = append(w.json, brackets[1])
}

func (w *nestedWriter) content(n *node) {
	switch {
	case n.toText != nil:
		w.leaf(n)
	case n.isList:
		list := n.children[0]
		// Older writers make the repeated group the element itself.
		if len(list.children) != 1 || list.name == "array" || list.name == n.name+"_tuple" {
			w.field(list)
		} else {
			w.each(list, "[]", func() { w.field(list.children[0]) })
		}
	case n.isMap:
		w.each(n.children[0], "{}", func() { w.entry(n.children[0]) })
	default:
		w.json = append(w.json, '{')
		for i, child := range n.children {
			if i > 0 {
				w.json = append(w.json, ',')
			}
			w.json = append(value.AppendString(w.json, child.name), ':')
			w.field(child)
		}
		w.json = append(w.json, '}')
	}
}

func (w *nestedWriter) entry(pair *node) {
	start := len(w.json)
	if w.field(pair.children[0]); w.json[start] != '"' { // JSON's keys are strings
		w.json = value.AppendString(w.json[:start], string(w.json[start:]))
	}
	w.json = append(w.json, ':')
	w.field(pair.children[1])
}

func (w *nestedWriter) leaf(n *node) {
	c := record.Cell{Form: n.form, Text: n.toText(w.leaves[n.first][0])}
	w.skip(n)
	switch canonical, err := value.Parse(c.Text, n.typ); {
	case c.Form == record.Null:
	case err == nil && n.typ.Kind == value.JSON:
		c.Form, c.Text = record.Nested, canonical.Text
	case err == nil:
		c.Text = canonical.Text
	case c.Form != record.ISO: // a time with nanoseconds is still a good JSON string
		w.broken = diag.From(err)
	}
	w.json = c.AppendJSON(w.json)
}
