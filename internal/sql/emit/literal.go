package emit

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

const (
	// pieceWidth leaves a line room for its indentation and for what surrounds a literal.
	pieceWidth = 86
	// Engines parse a chain of pieces by recursion. A text that needs more is data, which nobody reviews.
	mostPieces, mostEncodedPieces = 1000, 64
)

// Text spells a text constant, over several lines if it is long.
func Text(d Dialect, text string) string { return printer{Dialect: d}.literal(text, ir.Text) }

func (p printer) literal(text string, t value.Type) string {
	whole := p.Literal(text, t)
	switch {
	case len(whole) <= pieceWidth || len(whole) > mostPieces*pieceWidth || !utf8.ValidString(text):
		return whole
	case t.Kind == value.JSON:
		return p.expr(ir.Call(ir.OpCast, t, ir.Str(text)))
	case t.Kind != value.Text:
		return whole
	}
	pieces := p.pieces(text)
	isEncoded := func(piece string) bool { return piece[0] != '\'' }
	if p.ContinuesLiterals() && !slices.ContainsFunc(pieces, isEncoded) {
		return strings.Join(pieces, "\n")
	}
	if len(pieces) > mostEncodedPieces {
		return whole
	}
	concat := ir.Call(ir.OpConcat, t, slices.Repeat([]ir.Expr{ir.Str("")}, len(pieces))...)
	return Call{concat, pieces, p.Dialect}.spell()
}

// pieces cuts a text into literals that each fit a line, after a space or a comma where one is near.
func (p printer) pieces(text string) (pieces []string) {
	for rest := []rune(text); len(rest) > 0; {
		n := min(len(rest), pieceWidth)
		for n > 1 && len(p.Literal(string(rest[:n]), ir.Text)) > pieceWidth {
			n--
		}
		for cut := n; n < len(rest) && cut > n*3/4; cut-- {
			if rest[cut-1] == ' ' || rest[cut-1] == ',' {
				n = cut
				break
			}
		}
		pieces, rest = append(pieces, p.Literal(string(rest[:n]), ir.Text)), rest[n:]
	}
	return pieces
}
