package golden

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const contextLines = 3

type diffLine struct {
	mark     byte
	text     string
	old, new int // the numbers of the lines before it, on each side
}

// unified is a diff in the form that patch and code review tools read.
func unified(path, old, present string) string {
	lines := diffLines(old, present)
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s (compiled)\n", path, path)
	changed := func(l diffLine) bool { return l.mark != ' ' }
	for {
		first := slices.IndexFunc(lines, changed)
		if first < 0 {
			return out.String()
		}
		end := first + 1
		for next := end; next < len(lines) && next <= end+2*contextLines; next++ {
			if changed(lines[next]) {
				end = next + 1
			}
		}
		end = min(end+contextLines, len(lines))
		writeHunk(&out, lines[max(first-contextLines, 0):end])
		lines = lines[end:]
	}
}

func writeHunk(out *strings.Builder, hunk []diffLine) {
	span := func(before int, otherSide byte) string {
		count := len(slices.DeleteFunc(slices.Clone(hunk), func(l diffLine) bool { return l.mark == otherSide }))
		return fmt.Sprintf("%d,%d", before+min(count, 1), count)
	}
	fmt.Fprintf(out, "@@ -%s +%s @@\n", span(hunk[0].old, '+'), span(hunk[0].new, '-'))
	for _, l := range hunk {
		fmt.Fprintf(out, "%c%s", l.mark, l.text)
		if !strings.HasSuffix(l.text, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

func diffLines(old, present string) (lines []diffLine) {
	marks := map[diffmatchpatch.Operation]byte{diffmatchpatch.DiffEqual: ' ', diffmatchpatch.DiffDelete: '-', diffmatchpatch.DiffInsert: '+'}
	differ := diffmatchpatch.New()
	a, b, texts := differ.DiffLinesToRunes(old, present)
	var at diffLine
	for _, diff := range differ.DiffCharsToLines(differ.DiffMainRunes(a, b, false), texts) {
		for text := range strings.Lines(diff.Text) {
			at.mark, at.text = marks[diff.Type], text
			lines = append(lines, at)
			if at.mark != '+' {
				at.old++
			}
			if at.mark != '-' {
				at.new++
			}
		}
	}
	return lines
}
