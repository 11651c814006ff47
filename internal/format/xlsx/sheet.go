package xlsx

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/format/record"
)

// sheet reads rows of cells.
type sheet struct {
	*member
	src      record.Source
	null     *string // source.null
	strings  sharedStrings
	styles   []style
	from1904 bool
	// uncalculated is set if the workbook asks to be calculated when opened. A program that writes such a one saves 0
	// for each formula.
	uncalculated bool
	line         int64

	merges  []merge       // still to come
	merging map[int]merge // by column
}

// row holds a sheet's cells from column A up to the last that is not empty. They have no names.
type row struct {
	line  int64
	cells []record.Cell
}

// nextRow returns the next row that is not blank, or io.EOF.
func (s *sheet) nextRow() (row, error) {
	for {
		start, err := s.next("row")
		if errors.Is(err, io.EOF) {
			return row{}, io.EOF
		}
		number, _ := strconv.ParseInt(attribute(start, "r"), 10, 32)
		s.line = max(number, s.line+1)
		r := row{line: s.line}
		if err == nil {
			r.cells, err = s.readCells()
		}
		if err != nil {
			return r, s.src.Wrap(s.line, record.Damaged(err))
		}
		for _, c := range r.cells {
			if strings.TrimSpace(c.Text) != "" {
				s.fillMerged(&r)
				return r, nil
			}
		}
	}
}

func (s *sheet) readCells() (cells []record.Cell, err error) {
	column, size := -1, 0
	err = s.eachChild(func(start xml.StartElement) error {
		if start.Name.Local != "c" {
			return s.Skip()
		}
		stated := columnNumber(attribute(start, "r"))
		if stated >= 0 && stated <= column {
			return diag.Data.Errorf("the cells are out of order")
		}
		column = max(stated, column+1)
		c, err := s.readCell(start)
		size += len(c.Text)
		switch {
		case err != nil || c.Text == "":
			return err
		case column >= record.MaxColumns:
			return record.ErrTooWide
		case size > record.MaxRecordBytes:
			return errTooLong
		}
		cells = append(append(cells, make([]record.Cell, column-len(cells))...), c)
		return nil
	})
	return cells, err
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

func (s *sheet) readCell(start xml.StartElement) (record.Cell, error) {
	var text string
	hasFormula, hasValue := false, false
	err := s.eachChild(func(child xml.StartElement) (err error) {
		switch child.Name.Local {
		case "v":
			text, err = s.text()
			hasValue = true
		case "is":
			text, err = s.richText()
			hasValue = true
		default:
			hasFormula, err = hasFormula || child.Name.Local == "f", s.Skip()
		}
		return err
	})
	kind := cmp.Or(attribute(start, "t"), "n")
	switch {
	case err != nil:
	case hasFormula && (!hasValue || text == "" && kind == "n" || text == "0" && kind != "b" && s.uncalculated):
		return record.Cell{}.Failed(diag.Data.Errorf("the cell's formula has no saved value").
			WithHint("open the workbook in a spreadsheet program, and save it again")), nil
	case text == "":
	case kind == "s":
		text, err = s.strings.get(text)
	case kind == "str":
		text = unescape(text)
	case kind == "b":
		return record.Cell{Form: record.Boolean, Text: strconv.FormatBool(text == "1" || text == "true")}, nil
	case kind == "e" && (s.null == nil || text != *s.null):
		return record.Cell{}.Failed(diag.Data.Errorf("the cell holds the error %s", diag.Quote(text)).
			WithHint("correct it; if it stands for NULL, set source.null to it")), nil
	case kind == "n":
		return s.styleOf(start).number(strings.TrimSpace(text), s.from1904), nil
	}
	if s.null != nil && text == *s.null {
		return record.Cell{Text: text}, err // NULL, but not blank
	}
	return record.Cell{Form: record.Untyped, Text: text}, err // people type numbers and dates as text too
}

func (s *sheet) styleOf(cell xml.StartElement) style {
	if i, _ := strconv.Atoi(attribute(cell, "s")); i >= 0 && i < len(s.styles) {
		return s.styles[i]
	}
	return style{}
}
