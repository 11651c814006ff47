package load

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// readTable fills the input table from source.table.
func (in *Input) readTable(ctx context.Context) error {
	b, f, conn := in.batch, in.flow(), in.Session.Conn
	textTimes, err := in.surveyTable(ctx, b)
	if err != nil {
		return err
	}
	steps, err := in.Steps(false)
	if err != nil {
		return err
	}
	byCursor, inRange := steps.Cursor != nil, ir.True
	if !in.Follow || !byCursor { // most polls find nothing, and are no work to show
		in.Progress(b, "reading", 0, 0)
	}
	if byCursor {
		inRange, err = steps.Cursor.InRange, in.readByCursor(ctx, b, steps)
	} else {
		_, err = in.readInput(ctx, steps, 0)
	}
	if err != nil {
		return err
	}
	if err := in.checkOffsets(ctx, textTimes, inRange); err != nil {
		return err
	}
	if steps.Sifts {
		_, err := conn.Find(ctx, program.Sifted.Rows(), engine.Int(program.SiftedRows, &in.Rows),
			engine.Text(program.SiftedContent, &b.Content))
		return err
	}
	content := ir.Str("")
	if b.ID == "" && f.SeveralSnapshots() { // the plan compares its snapshots with the stored ones
		content = ir.Str(fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text()))))
	} else if b.ID != "" || f.Snapshots() {
		content = schema.QuickDigestOfRows(in.input.Digested())
	}
	err = conn.Totals(ctx, in.input.Table.Rows(), engine.Int(ir.Count(), &in.Rows), engine.Text(content, &b.Content))
	if err != nil || in.Rows > 0 || !byCursor {
		return err
	}
	return cmp.Or(in.Commit(ctx, func() error { return conn.Run(ctx, steps.Advance, nil) }), ErrNothingNew)
}

// ErrSifted says that the table must be read again without Options.Sift, since rows that were left out are needed.
var ErrSifted = errors.New("only the changed rows of the table were read")

// OldDigest is the content that formats 1 and 2 gave the table that has just been read.
func (l *Loader) OldDigest(ctx context.Context) (digest string, err error) {
	if l.compiled.Sifts {
		return "", ErrSifted
	}
	content := schema.DigestOfRows(l.input.Digested())
	err = l.Session.Conn.Totals(ctx, l.input.Table.Rows(), engine.Text(content, &digest))
	return digest, err
}

// CheckTable holds the source table to the rules of a file's header, and describes its columns.
func (l *Loader) CheckTable(ctx context.Context, b *source.Batch, f *flow.Flow) (described []engine.Column, err error) {
	err = l.Session.WithSource(ctx, func(at *engine.Conn) (err error) {
		described, err = at.Describe(ctx, schema.Foreign(f.Source.Table))
		return err
	})
	if err != nil {
		return nil, err
	}
	names, _ := namesAndTypes(described)
	return described, checkColumns(b.Name, f, names)
}

func namesAndTypes(described []engine.Column) (names []string, columns []value.Column) {
	for _, c := range described {
		names, columns = append(names, c.Name), append(columns, c.Column)
	}
	return names, columns
}

// ReadsFrom reports whether any column of a flow is read from the input's column of this name.
func ReadsFrom(f *flow.Flow, name string) bool { return value.HasName(f.SourceNames(), name) }

func checkColumns(table string, f *flow.Flow, names []string) error {
	mappings := f.Source.Mappings
	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return ReadsFrom(f, name) || f.OnNewColumn == flow.IgnoreNewColumns
	})
	if i := slices.IndexFunc(unknown, mappings.Has); i >= 0 {
		return format.ShadowedColumn(diag.Place{File: table}, unknown[i], mappings.Of(unknown[i]).From)
	}
	for _, c := range f.InputColumns() {
		mapping := mappings.Of(c.Name)
		switch holder := slices.IndexFunc(names, mapping.Reads); {
		case mapping.In(names) != "":
		case holder >= 0 && mappings.Has(c.Name):
			return diag.Schema.Errorf("%s: the column %q is read from inside %q, and paths do not reach into a "+
				"table's columns", table, c.Name, names[holder]).
				WithHint("read a view that has the value as a column")
		case !mapping.HasDefault || strings.EqualFold(c.Name, f.Source.Cursor):
			return diag.Schema.Errorf("%s lacks the column %s", table, record.QuoteAll(mapping.From)).
				WithHint("%s; if it is gone for good, take it out of columns",
					diag.Choose(mapping.From[0], "table's columns", names))
		}
	}
	if len(unknown) > 0 {
		return diag.Schema.Errorf("%s: %w %s", table, record.ErrUnknownColumn, record.QuoteAll(unknown)).
			WithHint("add it to columns, or set on_new_column to add or ignore")
	}
	return nil
}

// surveyTable checks the source table, and tells the compiler what a spec cannot say of it.
// It returns the table's columns of text that the flow reads as timestamps.
func (l *Loader) surveyTable(ctx context.Context, b *source.Batch) (textTimes ir.Tuple, err error) {
	s, f, o := l.Session, l.flow(), &l.Options
	described, err := l.CheckTable(ctx, b, f)
	if err != nil {
		return nil, err
	}
	names, columns := namesAndTypes(described)
	if len(f.Source.Mappings) > 0 {
		o.SourceColumns = names
	}
	o.Apart = s.ReadsApart()
	if s.DB.Embedded() && !o.Apart && f.Source.Cursor == "" {
		o.SourceRowIDs, err = s.Conn.HasRowIDs(ctx, f.Source.Table, columns)
	}
	// A copy is text, and the types of another catalog only stand for those of its own system.
	isTyped := !o.Apart && !s.Conn.Capabilities().Catalogs
	o.Floats, o.ExactColumns = program.Floats{}, nil
	for _, c := range f.InputColumns() {
		name := f.Source.Mappings.Of(c.Name).In(names)
		i := slices.IndexFunc(described, func(d engine.Column) bool { return strings.EqualFold(d.Name, name) })
		if i < 0 {
			continue
		}
		if err := checkZone(f.Source, c.Column, described[i]); err != nil {
			return nil, err
		}
		if isTyped && described[i].CastsTo(c.Type) {
			o.ExactColumns = append(o.ExactColumns, c.Name)
		} else if c.Type != ir.Text {
			o.Sift = false
		}
		if described[i].Type == ir.Text && c.Type.IsTimestamp() {
			textTimes = append(textTimes, ir.Col(name, ir.Text))
		}
		if described[i].Type == ir.Double && c.Type.Kind != value.Blob {
			o.Floats.All = append(o.Floats.All, c.Name)
		}
		if described[i].IsFloat() && c.Type == ir.Double && l.storesDouble(c.Name) {
			o.Floats.Stored = append(o.Floats.Stored, c.Name)
		}
	}
	o.Sift = o.Sift && len(o.Floats.Stored) == 0
	if o.Sift { // the table is scanned several times, and a view may be costly, or give other rows each time
		o.Sift, err = s.Conn.IsTable(ctx, f.Source.Table)
	}
	return textTimes, err
}

// askSource runs a query where the source table is, with the present values in place of its variables.
func (l *Loader) askSource(ctx context.Context, query ir.Relation, run func(*engine.Conn, ir.Relation) error) error {
	rows, err := l.Session.Conn.WithValues(ctx, query)
	if err != nil {
		return err
	}
	return l.Session.WithSource(ctx, func(at *engine.Conn) error { return run(at, rows) })
}

// checkOffsets refuses a column in which only some times have an offset, since the others may be local ones.
func (l *Loader) checkOffsets(ctx context.Context, columns ir.Tuple, inRange ir.Expr) error {
	table := schema.Foreign(l.flow().Source.Table)
	for _, column := range columns {
		text := schema.RawText(column.In(ir.Given))
		fits := ir.Test(ir.OpFits, text, ir.Null(ir.Instant)) // any other value makes a bad row
		some := func(is ir.Expr) ir.Expr { return ir.CountIf(ir.And(is, fits)).Gt(ir.Int(0)) }
		isLocal := ir.Test(ir.OpFinds, text, ir.Str("[ T][0-9]+:[0-9:.]+$"))
		both := ir.And(some(schema.HasOffset(text)), some(isLocal))
		var mixed bool
		err := l.askSource(ctx, ir.Where(table.As(ir.Given), inRange), func(at *engine.Conn, rows ir.Relation) error {
			return at.Totals(ctx, rows, engine.Bool(both, &mixed))
		})
		if err != nil {
			return err
		} else if mixed {
			return diag.Data.Errorf("the column %q of %s holds times with an offset and times without",
				column.Name, table).
				WithHint("read a view that gives each its offset")
		}
	}
	return nil
}

// storesDouble reports whether the flow's own target has such a column by now.
func (l *Loader) storesDouble(name string) bool {
	if !l.Session.State.HasBatches() {
		return false
	}
	c, known := l.Session.State.Meaning.Column(name)
	return known && c.Stored && c.Type == ir.Double
}

// checkZone refuses a time that would need converting, since not every server has the rules of the zones.
func checkZone(source flow.Source, column value.Column, described engine.Column) error {
	kind, inTable := column.Type.Kind, described.Type
	if described.InUTC {
		inTable = ir.Instant
	}
	asIs := inTable.Kind == kind || inTable.Kind == value.Date && kind == value.Timestamp
	if source.TimeZone == "" || !column.Type.IsTimestamp() || asIs {
		return nil
	}
	hint := "read a view that converts it"
	if inTable.IsMoment() {
		hint = fmt.Sprintf("give it the type %s in columns, or %s", inTable, hint)
	}
	return diag.Spec.Errorf("the column %q is a %s in %s and a %s in the flow, and source.time_zone does not convert "+
		"a table's times", column.Name, inTable, source.Table, column.Type).
		WithHint("%s", hint)
}

// readInput runs the read. Of a table in another database it first copies so many rows, or all for 0.
func (l *Loader) readInput(ctx context.Context, steps *program.Batch, most int64) (copied int64, err error) {
	if steps.Copy != nil {
		copied, err = l.copyTable(ctx, steps.Copy, most)
		if err != nil {
			return 0, err
		}
	}
	return copied, l.Session.Conn.Run(ctx, steps.Read, nil)
}

// copyTable brings a source table from another database into its work table, by way of a temporary file.
// It takes one query, so the rows are those of one moment.
func (l *Loader) copyTable(ctx context.Context, c *program.Copy, most int64) (copied int64, err error) {
	conn := l.Session.Conn
	spool, err := conn.NewSpool(c.Table)
	if err != nil {
		return 0, err
	}
	defer spool.Close()
	err = l.askSource(ctx, c.Rows, func(at *engine.Conn, rows ir.Relation) error {
		if sorted, isSorted := rows.(ir.Sort); isSorted {
			sorted.Limit = int(most)
			rows = sorted
		}
		var cells []value.Value
		err := at.Stream(ctx, rows, func(row []value.Value) error {
			cells = c.Append(cells[:0], spool.Rows+1, row)
			return spool.Add(cells)
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", l.flow().Source.Table, err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return spool.Rows, conn.Fill(ctx, spool)
}
