package emit

import "strings"

const lineWidth = 100

// Indent moves every line but the first to the right. No name or literal holds a line break.
func Indent(text string) string { return strings.ReplaceAll(text, "\n", "\n  ") }

// Block puts text in parentheses, on lines of its own.
func Block(text string) string { return "(\n  " + Indent(text) + "\n)" }

// Lines puts each item on a line of its own, below a keyword.
func Lines(items []string) string {
	pieces := make([]string, 0, 2*len(items))
	separator := "\n  "
	for _, item := range items {
		pieces, separator = append(pieces, separator, Indent(item)), ",\n  "
	}
	return strings.Join(pieces, "")
}

// Function spells a call, with one argument a line if they do not fit on one.
func Function(name string, args ...string) string {
	if fitsOneLine(args) {
		return name + "(" + strings.Join(args, ", ") + ")"
	}
	return name + Block(strings.Join(args, ",\n"))
}

// Texts returns the operands as the arguments of a Function.
func Texts(operands []Operand) []string {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = operand.Text
	}
	return texts
}

func fitsOneLine(parts []string) bool {
	width := 0
	for _, part := range parts {
		if width += len(part) + 4; width > lineWidth-16 || strings.Contains(part, "\n") {
			return false
		}
	}
	return true
}

// flow joins items, starting a new line whenever one is full.
func flow(items []string, separator string) string {
	var text strings.Builder
	width := 0
	for i, item := range items {
		switch {
		case i == 0:
		case width+len(item) > lineWidth-10:
			text.WriteString(separator + "\n")
			width = 0
		default:
			text.WriteString(separator + " ")
		}
		text.WriteString(item)
		width += len(item) + len(separator) + 1
	}
	return text.String()
}

// comment turns prose into SQL comment lines. Splitting at white space keeps a line break in a name from ending it.
func comment(prose string) string {
	return "-- " + strings.ReplaceAll(flow(strings.Fields(prose), ""), "\n", "\n-- ") + "\n"
}

// Wrap breaks prose at spaces into lines of at most width bytes, as far as its words allow.
func Wrap(prose string, width int) (lines []string) {
	for len(prose) > width {
		cut := strings.LastIndexByte(prose[:width+1], ' ')
		if cut <= 0 {
			break
		}
		lines, prose = append(lines, prose[:cut]), prose[cut+1:]
	}
	return append(lines, prose)
}
