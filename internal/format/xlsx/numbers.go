package xlsx

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/convert"
	"github.com/scd2c/scd2c/internal/format/record"
)

// style is what a cell's number format says of its number.
type style struct {
	date, time bool
	elapsed    bool // hours do not begin again at 24
	digits     int  // the width to which a code is padded with zeros
}

func (w *workbook) readStyles() {
	name := w.linked("styles")
	if w.find(name) == nil {
		return
	}
	var sheet struct {
		Formats []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Cells []struct {
			Format int `xml:"numFmtId,attr"`
		} `xml:"cellXfs>xf"`
	}
	w.decode(name, &sheet)
	custom := map[int]style{}
	for _, f := range sheet.Formats {
		custom[f.ID] = styleOf(f.Code)
	}
	for _, cell := range sheet.Cells {
		s, isCustom := custom[cell.Format]
		if !isCustom {
			s = builtInStyle(cell.Format)
		}
		w.styles = append(w.styles, s)
	}
}

// builtInStyle knows the formats that ECMA-376 gives by number, with those of East Asia and Thailand.
func builtInStyle(id int) style {
	within := func(first, last int) bool { return id >= first && id <= last }
	switch {
	case id == 22, id == 77:
		return style{date: true, time: true}
	case id == 46, id == 79:
		return style{time: true, elapsed: true}
	case within(18, 21), within(32, 33), within(45, 47), within(75, 80):
		return style{time: true}
	case within(14, 17), within(27, 36), within(50, 58), within(71, 81):
		return style{date: true}
	}
	return style{}
}

var (
	elapsedCode = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	literalCode = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
)

func styleOf(code string) style {
	code = strings.ToLower(code)
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return style{digits: len(code)}
	}
	s := style{elapsed: elapsedCode.MatchString(code)}
	code = literalCode.ReplaceAllString(code, "")
	if strings.ContainsAny(code, "#?") {
		return style{}
	}
	s.time = s.elapsed || strings.ContainsAny(code, "hs")
	s.date = strings.ContainsAny(code, "yd") || !s.time && strings.Contains(code, "m")
	return s
}

// number reads a numeric cell. A spreadsheet shows 15 digits, and those after them are the noise of binary fractions.
func (s style) number(text string, from1904 bool) record.Cell {
	f, err := strconv.ParseFloat(text, 64)
	isInteger := convert.IsDigits(strings.TrimPrefix(text, "-"))
	switch {
	case err != nil || math.IsNaN(f) || math.IsInf(f, 0):
		return record.Cell{Form: record.Untyped, Text: text}
	case s.date || s.time:
		return s.moment(f, from1904)
	case isInteger && len(text) < s.digits && f >= 0:
		return record.Cell{Form: record.Untyped, Text: strings.Repeat("0", s.digits-len(text)) + text}
	case isInteger:
		return record.Cell{Form: record.Number, Text: text}
	case math.Abs(f) >= 1e15:
		return record.Cell{Form: record.Rounded, Text: strconv.FormatFloat(f, 'e', -1, 64)}
	}
	shown, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'e', 14, 64), 64)
	return record.Cell{Form: record.Number, Text: convert.FormatFloat(shown, 64)}
}

// moment reads a count of days. Spreadsheets keep times to the millisecond.
func (s style) moment(days float64, from1904 bool) record.Cell {
	const (
		perDay   = int64(convert.Day / time.Millisecond)
		farAway  = 1e8
		year1970 = 25569 // days from 30 December 1899
	)
	millis := int64(math.Round(max(-farAway, min(days, farAway)) * float64(perDay)))
	iso := func(count int64, kind value.Kind) record.Cell {
		text := convert.FormatCount(count, time.Millisecond, kind)
		return record.Cell{Form: record.ISO, SchemaType: kind.Type(), Text: text}
	}
	switch withinDay := millis >= 0 && millis < perDay; {
	case !s.date && withinDay:
		return iso(millis, value.Time)
	case s.elapsed:
		return record.Cell{Form: record.Untyped, Text: convert.FormatCount(millis, time.Millisecond, value.Time)}
	case from1904:
		millis += 1462 * perDay
	case withinDay: // day 0 is what a formula makes of an empty cell, so it is a zero date
		return record.Cell{Form: record.ISO, SchemaType: value.Date.Type(), Text: "0000-00-00"}
	case millis/perDay == 60: // only spreadsheets have this day
		return record.Cell{Form: record.ISO, SchemaType: value.Date.Type(), Text: "1900-02-29"}
	case millis > 0 && millis < 60*perDay:
		millis += perDay
	}
	millis -= year1970 * perDay
	if !s.time && millis%perDay == 0 {
		return iso(millis, value.Date)
	}
	return iso(millis, value.Timestamp)
}
