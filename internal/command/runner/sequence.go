package runner

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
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
func (a *attempt) checkTextSequence(ctx context.Context) error {
	r, f := a.run, a.run.flow()
	for i, part := range f.Sequence {
		read := part.Expr
		if read.Op == ir.OpCoalesce {
			read = read.Args[0]
		}
		column, _ := f.Column(read.Name)
		_, derived := f.Derivation(column.Name)
		check, isChecked := a.checkTextOrder, r.isInferred(column)
		if f.Source.Mappings.Of(column.Name).Reads(flow.FileName) {
			check, isChecked = checkNameOrder, i == 0
		}
		if derived || read.Op != ir.OpColumn || read.Type.Kind != value.Text || !isChecked {
			continue
		}
		stored, err := r.storedSample(ctx, r.tables.layout.Stored.Seq[i])
		if err != nil {
			return err
		}
		samples, err := r.inputSamples(ctx, read)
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

// misorder says why a value would not sort as meant beside another of its column, or is empty.
func misorder(s, other sample) string {
	hasWords := s.length > 1 && !identifier.MatchString(s.text)
	switch {
	case hasWords && calendarWord.MatchString(s.text), yearLast.MatchString(s.text):
		return string(diag.Quote(s.text)) + " is a time that does not start with its year and month in digits"
	case hasWords && !strings.ContainsAny(s.text+other.text, "0123456789"):
		return string(diag.Quote(s.text)) + " is a word, and words would go by the alphabet"
	case s.length != other.length:
		return fmt.Sprintf("its values differ in length, as %s and %s do", diag.Quote(other.text), diag.Quote(s.text))
	}
	return ""
}

func (a *attempt) checkTextOrder(column string, stored, samples []sample) error {
	all := slices.Concat(stored, samples)
	for _, s := range samples {
		reason := misorder(s, all[0])
		if reason == "" {
			continue
		}
		location := a.batch.Name
		if !a.batch.InDatabase {
			location = a.batch.Location(program.LocationOf(s.arrival))
		}
		hint := "give its type under columns, without " + flow.GuessMark + ": a number or a time, " +
			"or text if that order is meant"
		if stored != nil {
			hint += "; a type other than text needs scd2c migrate"
		}
		return diag.Data.Errorf("%s: the sequence column %q would be compared as text, though %s",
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

func notEmpty(e ir.Expr) ir.Expr { return ir.Test(ir.OpGt, textLength(e), ir.Int(0)) }

// inputSamples has one for each length among the rows that become events, in order of arrival.
func (r *run) inputSamples(ctx context.Context, read ir.Expr) (samples []sample, err error) {
	in, l := r.tables.input, r.tables.layout
	text, length := l.WorkColumn("text", read.Type), l.WorkColumn("length", ir.BigInt)
	rows := ir.Where(in.Table.Rows(), in.Problem.IsNull(), ir.Not(ir.Holds(l.Flow.OverInput(l.Flow.SkipWhen.Expr))), notEmpty(read))
	measured := ir.Named{Name: "measured", Input: ir.SelectFrom(rows, ir.Set(text, read), ir.Set(length, textLength(read)), ir.Set(in.Arrival, in.Arrival))}
	lengths := ir.Named{Name: "lengths", Input: ir.Aggregate{Input: measured, Groups: ir.Tuple{length},
		Outputs: ir.Tuple{length, ir.Min(text), ir.Min(in.Arrival)}.As(ir.Tuple{length, text, in.Arrival})}}
	var s sample
	err = r.session.Conn.Each(ctx, lengths, ir.Tuple{in.Arrival}, func() error { samples = append(samples, s); return nil },
		engine.Text(text, &s.text), engine.Int(length, &s.length), engine.Int(in.Arrival, &s.arrival))
	return samples, err
}

// storedSample is any stored value of a part of the sequence, or none.
func (r *run) storedSample(ctx context.Context, part ir.Expr) (found []sample, err error) {
	l := r.tables.layout
	for _, t := range schema.Existing(l.Target, l.Aux, l.Truncates) {
		one := ir.SelectFrom(ir.Where(t.Rows(), notEmpty(part)), []ir.Output{part.As("text"), textLength(part).As("length")})
		err = r.session.Conn.Query(ctx, ir.Query{Rows: ir.Sort{Input: one, Limit: 1}}, func(row []value.Value) error {
			found = []sample{{text: row[0].Text, length: engine.Integer(row[1])}}
			return nil
		})
		if err != nil || found != nil {
			break
		}
	}
	return found, err
}
