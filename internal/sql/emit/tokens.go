package emit

import "strings"

// token is a word of SQL, or a bracket: all from ( to ), from [ to ], or from CASE to END.
type token struct {
	text, closer string // a bracket's text is its opener
	inside       []token
	width        int  // on one line
	glued        bool // no space comes before it
	continues    bool // it is a quoted text that continues the one before, which takes a line break
}

func (t *token) isBracket() bool { return t.closer != "" }

// isQuery reports whether the token is a query in parentheses that deserves lines of its own.
// A look-up of one row does not.
func (t *token) isQuery() bool {
	n := len(t.inside)
	return n > 1 && (t.inside[0].text == "WITH" || t.inside[0].text == "SELECT" && t.inside[n-2].text != "LIMIT")
}

func widthOf(tokens []token) (width int) {
	for i := range tokens {
		width += tokens[i].width
		if i > 0 && !tokens[i].glued {
			width++
		}
		if i > 0 && tokens[i].continues {
			width += lineWidth
		}
	}
	return width
}

// tokenize reads sql up to a closer, and returns what follows that. It knows quotes, and nothing else of any dialect.
func tokenize(sql, closer string) (tokens []token, rest string) {
	for {
		trimmed := strings.TrimLeft(sql, " \n")
		t := token{glued: len(trimmed) == len(sql)}
		if trimmed == "" {
			return tokens, ""
		}
		end := wordEnd(trimmed)
		t.text, sql = trimmed[:end], trimmed[end:]
		switch t.text {
		case closer:
			return tokens, sql
		case "(":
			t.closer = ")"
			t.inside, sql = tokenize(sql, ")")
		case "[":
			t.closer = "]"
			t.inside, sql = tokenize(sql, "]")
		case "CASE":
			t.text, t.closer = "CASE ", " END"
			t.inside, sql = tokenize(sql, "END")
		}
		t.width = len(t.text) + widthOf(t.inside) + len(t.closer)
		t.continues = t.text[0] == '\'' && len(tokens) > 0 && strings.HasSuffix(tokens[len(tokens)-1].text, "'")
		tokens = append(tokens, t)
	}
}

func wordEnd(sql string) int {
	quote := -1
	for i := range len(sql) {
		switch c := int(sql[i]); {
		case quote >= 0:
			if c == quote {
				quote = -1
			}
		case c == '\'' || c == '"' || c == '`' || c == int(queryMark[0]):
			quote = c
		case c == ' ' || c == '\n' || c == '(' || c == ')' || c == '[' || c == ']' || c == ',':
			return max(i, 1)
		}
	}
	return len(sql)
}
