package load

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// A sequence may be inferred as text only because its numbers came in quotes, or one value is no number.
// Then "1002" sorts before "998". Values of one length, as ids padded with zeros, sort as meant.

// sample stands for the values of one length.
type sample struct {
	text            string
	length, arrival int64
}

// checkTextSequence refuses loaded rows whose sequence is inferred text that would not sort as meant.
func (in *Input) checkTextSequence(ctx context.Context) error {
	f := in.flow()
	for i, field := range f.Sequence {
		read := field.Expr
		if read.Op == ir.OpCoalesce {
			read = read.Args[0]
		}
		column, _ := f.Column(read.Name)
		_, derived := f.Derivation(column.Name)
		check, isChecked := in.checkTextOrder, source.IsInferred(in.Session.Spec, column)
		if f.Source.Mappings.Of(column.Name).Reads(flow.FileName) {
			check, isChecked = checkNameOrder, i == 0
		}
		if derived || read.Op != ir.OpColumn || read.Type.Kind != value.Text || !isChecked {
			continue
		}
		stored, err := in.storedSample(ctx, in.Layout.Stored.Seq[i])
		if err != nil {
			return err
		}
		samples, err := in.inputSamples(ctx, read)
		if err != nil {
			return err
		}
		if err := check(column.Name, stored, samples); err != nil {
			return err
		}
	}
	return nil
}

var (
	// Times that do not sort as text: 4 Mar 2025, 5:06 PM; 03/04/25, Q1 2025.
	calendarWord = regexp.MustCompile(`(?i)(^|[^a-z])((jan|feb)(r?uary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?` +
		`|(sept?|oct|nov|dec)([eo]m?ber)?|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)($|[^a-z])` +
		`|\d ?[ap]\.?m\b`)
	yearLast = regexp.MustCompile(`(?i)^\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?\b|^[a-z]{0,2}\d\d?[-/. ](19|20)\d\d\b`)
	// Hexadecimal digits, and long ids such as ULIDs, can spell words by chance.
	identifier = regexp.MustCompile(`^[0-9a-fA-Fx:/]{4,}$|^[0-9A-Za-z]{20,}$`)
)

// misorder says why a value would not sort as meant beside another of its column, or is nil.
func misorder(s, other sample) error {
	hasWords, quoted := s.length > 1 && !identifier.MatchString(s.text), diag.Quote(s.text)
	switch {
	case hasWords && calendarWord.MatchString(s.text), yearLast.MatchString(s.text):
		return diag.Data.Errorf("%s is a time that does not start with its year and month in digits", quoted)
	case hasWords && !strings.ContainsAny(s.text+other.text, "0123456789"):
		return diag.Data.Errorf("%s is a word, and words would go by the alphabet", quoted)
	case s.length != other.length:
		return diag.Data.Errorf("its values differ in length, as %s and %s do", diag.Quote(other.text), quoted)
	}
	return nil
}

func (in *Input) checkTextOrder(column string, stored, samples []sample) error {
	all := slices.Concat(stored, samples)
	for _, s := range samples {
		reason := misorder(s, all[0])
		if reason == nil {
			continue
		}
		location := in.batch.Name
		if !in.batch.InDatabase {
			location = in.batch.Location(program.LocationOf(s.arrival))
		}
		hint := "give its type under columns, without " + flow.GuessMark + ": a number or a time, " +
			"or text if that order is meant"
		if stored != nil {
			hint += "; a type other than text needs scd2c migrate"
		}
		return diag.Data.Errorf("%s: the sequence column %q would be compared as text, though %w",
			location, column, reason).
			WithHint("%s", hint)
	}
	return nil
}

var countedName = regexp.MustCompile(`^(\D*)(\d+)(\D*)$`)

// checkNameOrder refuses files that are counted without padding, so that their names and numbers sort differently.
func checkNameOrder(column string, stored, samples []sample) error {
	all := slices.Concat(stored, samples)
	for _, long := range all {
		for _, short := range all {
			l, s := countedName.FindStringSubmatch(long.text), countedName.FindStringSubmatch(short.text)
			if l != nil && s != nil && l[1] == s[1] && len(l[2]) > len(s[2]) && long.text < short.text {
				return diag.Data.Errorf("the sequence column %q compares names as text, so %s would come before %s",
					column, long.text, short.text).
					WithHint("put a bigint column from %s first in sequence_by; "+
						"a flow that has batches needs scd2c reset for that, and its files again", flow.FileNumber)
			}
		}
	}
	return nil
}

func textLength(e ir.Expr) ir.Expr { return ir.Call(ir.OpLength, ir.BigInt, e) }

func notEmpty(e ir.Expr) ir.Expr { return textLength(e).Gt(ir.Int(0)) }

// inputSamples has one for each length among the rows that become events, in order of arrival.
func (l *Loader) inputSamples(ctx context.Context, read ir.Expr) (samples []sample, err error) {
	f, arrival := l.flow(), l.input.Arrival
	text, length := l.Layout.WorkColumn("text", read.Type), l.Layout.WorkColumn("length", ir.BigInt)
	isSkipped := ir.Holds(f.OverInput(f.SkipWhen.Expr))
	rows := ir.Where(l.input.Table.Rows(), l.input.Problem.IsNull(), ir.Not(isSkipped), notEmpty(read))
	measured := ir.SelectFrom(rows, ir.Set(text, read), ir.Set(length, textLength(read)), ir.Set(arrival, arrival))
	firsts := ir.Tuple{length, ir.Min(text), ir.Min(arrival)}.As(ir.Tuple{length, text, arrival})
	lengths := ir.Aggregate{Input: ir.With("measured", measured), Groups: ir.Tuple{length}, Outputs: firsts}
	var s sample
	add := func() error { samples = append(samples, s); return nil }
	err = l.Session.Conn.Each(ctx, ir.With("lengths", lengths), ir.Tuple{arrival}, add,
		engine.Text(text, &s.text), engine.Int(length, &s.length), engine.Int(arrival, &s.arrival))
	return samples, err
}

// storedSample is any stored value of a field of the sequence, or none.
func (l *Loader) storedSample(ctx context.Context, field ir.Expr) (found []sample, err error) {
	for _, t := range schema.Existing(l.Layout.Target, l.Layout.Aux, l.Layout.Truncates) {
		one := ir.SelectFrom(ir.Where(t.Rows(), notEmpty(field)),
			[]ir.Output{field.As("text"), textLength(field).As("length")})
		err = l.Session.Conn.Query(ctx, ir.Query{Rows: ir.Sort{Input: one, Limit: 1}}, func(row []value.Value) error {
			found = []sample{{text: row[0].Text, length: engine.Integer(row[1])}}
			return nil
		})
		if err != nil || found != nil {
			break
		}
	}
	return found, err
}
