package emit

import (
	"slices"
	"strings"
)

const (
	lineWidth  = 120
	shortPiece = 44 // the widest piece that may follow a broken one on its last line
)

// The places at which a line can break, from the best to the worst.
const (
	beforeClause = iota
	betweenItems
	beforeOn
	beforeOr
	beforeAnd
	anywhere
	nowhere
)

var breaksBefore = map[string]int{
	"WITH": beforeClause, "SELECT": beforeClause, "FROM": beforeClause, "LEFT": beforeClause, "JOIN": beforeClause,
	"STRAIGHT_JOIN": beforeClause, "WHERE": beforeClause, "GROUP": beforeClause, "HAVING": beforeClause,
	"WINDOW": beforeClause, "ORDER": beforeClause, "LIMIT": beforeClause, "UNION": beforeClause, "SET": beforeClause,
	"USING": beforeClause, "CROSS": beforeClause, "WHEN": betweenItems, "ELSE": betweenItems, "ON": beforeOn,
	"THEN": beforeOn, "OR": beforeOr, "AND": beforeAnd,
}

// breakAt rates the place before a token.
func breakAt(tokens []token, i int) int {
	word, previous := tokens[i].text, tokens[i-1].text
	var ahead [2]token
	copy(ahead[:], tokens[i+1:])
	next := ahead[0].text
	isCall := ahead[0].glued && ahead[0].isBracket()
	rank, listed := breaksBefore[word]
	switch {
	case previous == ",":
		return betweenItems
	case previous == "AS", previous == "CHARACTER", previous == "CREATE",
		previous == "SELECT" && word == "FROM", word == "WITH" && next == "TIME":
		return nowhere
	case word == "WHEN" && (next == "MATCHED" || next == "NOT" && ahead[1].text == "MATCHED"),
		word == "ON" && (next == "DUPLICATE" || next == "CONFLICT"):
		return beforeClause
	case !listed, isCall, previous == "DISTINCT", previous == "LEFT", previous == "ALL", previous == "DELETE",
		previous == "CROSS", previous == "UPDATE" && word == "SET", word == "USING" && next == "BTREE":
		return anywhere
	}
	return rank
}

func bestBreak(tokens []token) int {
	best := nowhere
	for i := 1; i < len(tokens); i++ {
		if !tokens[i].glued {
			best = min(best, breakAt(tokens, i))
		}
	}
	return best
}

// layOut breaks a statement into lines, and fills each as far as its structure allows. It changes only white space.
func layOut(sql string) string { return layOutAt(sql, 0, len(";")) }

// layOutAt is layOut for a piece that starts at an indent, and has tail more characters after it.
func layOutAt(sql string, indent, tail int) string {
	if indent+len(sql)+tail <= lineWidth && !strings.Contains(sql, "\n") {
		return sql
	}
	tokens, _ := tokenize(sql, "")
	p := page{lineStart: -indent, indent: indent}
	p.Grow(len(sql) + len(sql)/16)
	p.write(tokens, indent, tail)
	return p.String()
}

type page struct {
	strings.Builder
	lineStart, indent int
}

func (p *page) fits(width int) bool { return p.Len()-p.lineStart+width <= lineWidth }

// Beyond deepestIndent nesting no longer shows, or the spaces would grow with the square of its depth.
const deepestIndent = 20

func (p *page) newLine(indent int) {
	indent = min(indent, deepestIndent)
	p.WriteByte('\n')
	p.lineStart, p.indent = p.Len(), indent
	p.WriteString(strings.Repeat(" ", indent))
}

func (p *page) inline(tokens []token) {
	for i := range tokens {
		t := &tokens[i]
		if i > 0 && !t.glued {
			p.WriteByte(' ')
		}
		p.WriteString(t.text)
		p.inline(t.inside)
		p.WriteString(t.closer)
	}
}

// write breaks tokens at their best places, and leaves room for tail more characters.
// Indent is that of their first line.
func (p *page) write(tokens []token, indent, tail int) {
	if p.fits(widthOf(tokens) + tail) {
		p.inline(tokens)
		return
	}
	best := bestBreak(tokens)
	if best == nowhere {
		p.open(tokens, tail)
		return
	}
	if best > beforeClause && tokens[0].text != "WITH" {
		indent += 2
	}
	broken := false
	for start := 0; start < len(tokens); {
		end := start + 1
		for end < len(tokens) && (tokens[end].glued || breakAt(tokens, end) > best) {
			end++
		}
		piece, after := tokens[start:end], 0
		if end == len(tokens) {
			after = tail
		}
		switch {
		case start == 0:
		case p.staysOnLine(piece, best, broken, indent, after):
			p.WriteByte(' ')
		default:
			p.newLine(indent)
		}
		line := p.lineStart
		p.write(piece, p.indent, after)
		start, broken = end, p.lineStart != line
	}
}

// staysOnLine decides whether a piece follows the one before it, which may have been broken over lines.
func (p *page) staysOnLine(piece []token, place int, afterBroken bool, indent, tail int) bool {
	width := widthOf(piece) + tail
	switch word := piece[0].text; {
	case piece[0].continues:
		return false
	case word == "WITH" && !afterBroken && indent+width > lineWidth:
		return p.fits(widthOf(piece[:3]) + len("  ("))
	case place == beforeClause && (word == "SELECT" || word == "UNION" || word == "WITH" || word == "WHEN"),
		afterBroken && (place == beforeClause || place < anywhere && width > shortPiece):
		return false
	case p.fits(1 + width):
		return true
	case (place == beforeOn || word == "WHERE") && indent+width > lineWidth: // it must be broken in any case
		return p.fits(lineWidth / 2)
	case place == betweenItems && indent+width > lineWidth && p.fits(lineWidth*3/4):
		return true
	case place < anywhere && !slices.ContainsFunc(piece, func(t token) bool { return t.text == "LATERAL" }):
		return false
	}
	// A bracket that must be broken anyway opens on this line.
	for i := range piece {
		if piece[i].isBracket() {
			return (piece[i].isQuery() || indent+width > lineWidth) && p.fits(widthOf(piece[:i])+8)
		}
	}
	return false
}

// open writes tokens that must stay together, breaking inside their brackets.
func (p *page) open(tokens []token, tail int) {
	for i := range tokens {
		t, after := &tokens[i], widthOf(tokens[i+1:])+tail
		if i > 0 && !t.glued {
			p.WriteByte(' ')
		}
		p.WriteString(t.text)
		if !t.isBracket() {
			continue
		}
		after += len(t.closer)
		indent := p.indent
		overflows := t.closer == ")" && len(t.inside) > 0 && !p.fits(widthOf(t.inside)+after)
		// A first item that is wider than half a line may as well be broken where it stands.
		if overflows && (t.isQuery() || !p.fits(min(firstItemWidth(t.inside), lineWidth/2))) {
			indent += 2
			p.newLine(indent)
		} else if bestBreak(t.inside) == beforeClause {
			indent += 2
		}
		p.write(t.inside, indent, after)
		p.WriteString(t.closer)
	}
}

func firstItemWidth(tokens []token) int {
	for i := 1; i < len(tokens); i++ {
		if !tokens[i].glued && breakAt(tokens, i) < anywhere {
			return widthOf(tokens[:i])
		}
	}
	return widthOf(tokens)
}
