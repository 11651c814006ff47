package infer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// evidence is what a column's cells have shown of its type.
type evidence struct {
	name      string
	natives   []value.Type // of the cells that came with a schema
	classes   class        // of the cells without a schema
	ambiguity *diag.Error  // the first cell that cannot be read without a setting
	marker    string       // the first cell that may stand for NULL

	census census

	whole, scale int  // the most digits before and after the point
	unevenScale  bool // numbers differ in their digits after the point
	padded       bool // some number ends in a zero, as 19.90 does, which suggests a fixed scale
	pastBigInt   bool
	pastDouble   bool
}

func (e *evidence) noteNative(t value.Type) {
	if t.Kind != 0 && !slices.Contains(e.natives, t) {
		e.natives = append(e.natives, t)
	}
}

// common returns a type for the values of all. It refuses to make text of numbers, since 1 and 1.0 would then differ.
func (e *evidence) common(types []value.Type, cfg *record.Config) (t value.Type, err error) {
	for _, next := range types {
		t = widest(t, next)
	}
	if t.IsNumber() || slices.ContainsFunc(types, func(t value.Type) bool { return !t.IsNumber() }) {
		return t, nil
	}
	exact := types[slices.IndexFunc(types, func(t value.Type) bool { return t.Kind != value.Double })]
	return t, diag.Data.Errorf("column %s is %s in some of the input and double in the rest",
		cfg.QuoteName(e.name), exact).WithHint("list it under columns, with the type that it should have")
}

// widest returns a type that holds the values of both.
func widest(a, b value.Type) value.Type {
	exact := func(t value.Type) bool { return t.IsInteger() || t.Kind == value.Decimal }
	switch {
	case a.Kind == 0 || a.WidensTo(b):
		return b
	case b.WidensTo(a):
		return a
	case exact(a) && exact(b):
		scale := max(a.Scale, b.Scale)
		return convert.DecimalType(max(a.WholeDigits(), b.WholeDigits())+scale, scale)
	}
	return value.Text.Type()
}

func (e *evidence) note(seen observation, text string) {
	if seen.class&numbers != 0 && seen.plain != "" {
		e.unevenScale = e.unevenScale || e.classes&numbers != 0 && seen.scale != e.scale
		e.padded = e.padded || seen.scale >= 2 && strings.HasSuffix(seen.plain, "0")
		e.whole, e.scale = max(e.whole, seen.whole), max(e.scale, seen.scale)
		e.pastBigInt = e.pastBigInt || seen.whole > 18 && !fits(seen.plain, value.BigInt)
		if !e.pastDouble && seen.whole+seen.scale > 15 {
			e.pastDouble = !keptByDouble(seen.plain)
		}
	}
	if seen.class == classNullMarker && e.marker == "" {
		e.marker = strings.Clone(text)
	}
	e.classes |= seen.class
}

// keptByDouble reports whether a double is printed again with the number's own digits.
func keptByDouble(plain string) bool {
	digits := func(number string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	double, err := value.Parse(plain, value.Double.Type())
	return err == nil && digits(double.Text) == digits(plain)
}

func (e *evidence) decide(cfg *record.Config) (value.Type, error) {
	if e.classes == 0 && e.natives != nil {
		return e.common(e.natives, cfg)
	}
	text, t := value.Text.Type(), e.byValues()
	switch {
	case e.classes&classNullMarker != 0 && t != text:
		name, marker := cfg.QuoteName(e.name), diag.Quote(e.marker)
		cfg.Report(diag.Data.Errorf("column %s is text because it holds %s", name, marker).
			WithHint("if that stands for NULL, set source.null to it"))
		t = text
	case e.ambiguity != nil && (t != text || e.classes&^datetimes == 0):
		if !cfg.AmbiguousAsText {
			return t, e.ambiguity
		}
		cfg.Report(e.ambiguity)
		t = text
	case t == text && e.natives == nil:
		e.census.warn(e.name, cfg)
	}
	return e.common(append(e.natives, t), cfg)
}

func (e *evidence) byValues() value.Type {
	switch classes := e.classes &^ classNullMarker; {
	case classes&classNested != 0:
		return value.JSON.Type()
	case classes == classBoolean:
		return value.Boolean.Type()
	case classes == classInteger && !e.pastBigInt:
		return value.BigInt.Type()
	case classes&^numbers == 0 && classes&^classInteger != 0:
		return e.fractionType()
	case classes == classDate:
		return value.Date.Type()
	case classes&^classDate == classTimestamp:
		return value.Timestamp.Type()
	case classes&^datetimes == 0 && classes != 0: // Read refuses a mixture that has no source.time_zone
		return value.TimestampTZ.Type()
	case classes == classTime:
		return value.Time.Type()
	case classes == classUUID:
		return value.UUID.Type()
	}
	return value.Text.Type()
}

// fractionType chooses a decimal with spare digits on both sides of the point for later batches, or else a double.
func (e *evidence) fractionType() value.Type {
	const (
		longFraction = 10 // this many digits after the point suggest floating point
		usualScale   = 6
		spareWhole   = 6
		fastDigits   = 18 // the most that the engines keep in 64 bits
	)
	floating := e.classes&classExponent != 0 || e.scale >= longFraction && (e.unevenScale || !e.padded)
	switch {
	case floating && !e.pastDouble:
		return value.Double.Type()
	case e.classes&classExponent != 0, e.whole+e.scale > value.MaxPrecision, e.scale > value.MaxScale:
		return value.Text.Type()
	}
	scale := e.scale
	if !e.padded || e.unevenScale { // the source has no fixed scale to go by
		scale = min(max(scale+2, usualScale), value.MaxScale, value.MaxPrecision-e.whole)
	}
	if e.whole+spareWhole+scale <= fastDigits {
		return value.DecimalType(fastDigits, scale)
	}
	return value.DecimalType(value.MaxPrecision, scale)
}

// families are the classes that can share a type. Text is the last.
var families = [...]struct {
	classes class
	name    string
}{
	{numbers, "numbers"}, {datetimes, "dates"}, {classTime, "times"},
	{classBoolean, "booleans"}, {classUUID, "UUIDs"}, {classText, "text"},
}

// census counts a column's cells by family, to tell a column of text from one that a few odd cells spoil.
type census [len(families)]tally

type tally struct {
	cells int
	first string
	place diag.Place
}

// count returns the tally if the cell is its first, for the caller to locate.
func (c *census) count(seen observation, text string) *tally {
	// 007 is rightly text, and no odd cell among numbers.
	if seen.class == classText && convert.IsDigits(strings.TrimPrefix(seen.plain, "+")) {
		seen.class = classInteger
	}
	for i, family := range families {
		if t := &c[i]; seen.class&family.classes != 0 && strings.TrimSpace(text) != "" {
			t.cells++
			if t.cells == 1 {
				t.first = strings.Clone(text)
				return t
			}
		}
	}
	return nil
}

func (c *census) total() (cells int) {
	for i := range c {
		cells += c[i].cells
	}
	return cells
}

// isPlainlyText reports whether more cells need not be looked at.
func (c *census) isPlainlyText() bool {
	const enough = 100
	text := c[len(c)-1].cells
	return text >= enough && 2*text > c.total()
}

// As #DIV/0!, #NAME? and ###, in any language.
var spreadsheetError = regexp.MustCompile(`^#(\S+[!?]|#+)$`)

// warn names an odd cell, if at least half of the cells are of one type, or a spreadsheet left an error among them.
func (c *census) warn(column string, cfg *record.Config) {
	typed := c[:len(c)-1]
	most := slices.Index(typed, slices.MaxFunc(typed, func(a, b tally) int { return a.cells - b.cells }))
	if c[most].cells == 0 || 2*c[most].cells < c.total() && !spreadsheetError.MatchString(c[len(c)-1].first) {
		return
	}
	for i, odd := range slices.Backward(c[:]) {
		if i != most && odd.cells > 0 {
			cfg.Report(diag.Data.Errorf("column %s is text because it holds %s among %s",
				cfg.QuoteName(column), diag.Quote(odd.first), families[most].name).At(odd.place).
				WithHint("if that is a mistake, correct it; " +
					"or list the column with its real type, so that such a row is a bad row"))
			return
		}
	}
}
