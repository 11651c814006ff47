package xlsx

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// sheet reads rows of cells.
type sheet struct {
	*member
	book *workbook
	null *string // source.null
	line int64

	merges  []merge       // still to come
	merging map[int]merge // by column
}

// row holds a sheet's cells from column A up to the last that is not empty. They have no names.
type row struct {
	line  int64
	cells []record.Cell
}

// rows yields the rows that are not blank, from where the last call stopped. Then damage says whether that was all.
func (s *sheet) rows(yield func(row) bool) {
	for s.err == nil {
		start, _ := s.next("row")
		number, _ := strconv.ParseInt(attribute(start, "r"), 10, 32)
		s.line = max(number, s.line+1)
		r := row{s.line, s.readCells()}
		if s.err != nil || !slices.ContainsFunc(r.cells, record.Cell.IsFilled) {
			continue
		}
		if s.fillMerged(&r); !yield(r) {
			return
		}
	}
}

func (s *sheet) readCells() (cells []record.Cell) {
	column, size := -1, 0
	s.eachChild(func(start xml.StartElement) {
		if start.Name.Local != "c" {
			s.err = s.Skip()
			return
		}
		stated := columnNumber(attribute(start, "r"))
		if stated >= 0 && stated <= column {
			s.err = diag.Data.Errorf("the cells are out of order")
		}
		column = max(stated, column+1)
		c := s.readCell(start)
		size += len(c.Text)
		switch {
		case s.err != nil || c.Text == "":
		case column >= record.MaxColumns:
			s.err = record.ErrTooWide
		case size > record.MaxRecordBytes:
			s.err = errTooLong
		default:
			cells = append(padded(cells, column), c)
		}
	})
	return cells
}

// padded adds empty cells up to a width.
func padded(cells []record.Cell, width int) []record.Cell {
	return append(cells, make([]record.Cell, max(width-len(cells), 0))...)
}

// columnNumber reads AB12 as 27, and gives -1 for what names no column.
func columnNumber(reference string) int {
	number := 0
	for i := 0; i < min(len(reference), 4) && reference[i] >= 'A' && reference[i] <= 'Z'; i++ {
		number = number*26 + int(reference[i]-'A') + 1
	}
	return number - 1
}

func columnName(number int) (name string) {
	for ; number >= 0; number = number/26 - 1 {
		name = string(rune('A'+number%26)) + name
	}
	return name
}

func (s *sheet) readCell(start xml.StartElement) record.Cell {
	var text string
	hasFormula, hasValue := false, false
	s.eachChild(func(child xml.StartElement) {
		switch child.Name.Local {
		case "v":
			text, hasValue = s.text(), true
		case "is":
			text, hasValue = s.richText(), true
		default:
			hasFormula = hasFormula || child.Name.Local == "f"
			s.err = s.Skip()
		}
	})
	kind := cmp.Or(attribute(start, "t"), "n")
	// A program that writes a workbook which asks to be calculated when opened saves 0 for each formula.
	isUncalculated := text == "0" && kind != "b" && s.book.Calculation.OnLoad
	switch {
	case s.err != nil:
	case hasFormula && (!hasValue || text == "" && kind == "n" || isUncalculated):
		return record.Cell{}.Failed(diag.Data.Errorf("the cell's formula has no saved value").
			WithHint("open the workbook in a spreadsheet program, and save it again"))
	case text == "":
	case kind == "s":
		text, s.err = s.book.strings.get(text)
	case kind == "str":
		text = unescape(text)
	case kind == "b":
		return record.Cell{Form: record.Boolean, Text: strconv.FormatBool(text == "1" || text == "true")}
	case kind == "e" && (s.null == nil || text != *s.null):
		return record.Cell{}.Failed(diag.Data.Errorf("the cell holds the error %s", diag.Quote(text)).
			WithHint("correct it; if it stands for NULL, set source.null to it"))
	case kind == "n":
		return s.styleOf(start).number(strings.TrimSpace(text), s.book.Properties.Date1904)
	}
	if s.null != nil && text == *s.null {
		return record.Cell{Text: text} // NULL, but not blank
	}
	return record.Cell{Form: record.Untyped, Text: text} // people type numbers and dates as text too
}

func (s *sheet) styleOf(cell xml.StartElement) style {
	if i, _ := strconv.Atoi(attribute(cell, "s")); i >= 0 && i < len(s.book.styles) {
		return s.book.styles[i]
	}
	return style{}
}
