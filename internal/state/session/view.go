package session

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
)

// OwnsView reports whether the object of a view's name is what a flow made in one of its forms, or there is none.
func (s *Session) OwnsView(ctx context.Context, forms ...*ir.Table) (bool, error) {
	definition, err := s.Conn.ViewDefinition(ctx, forms[0])
	if err != nil {
		return false, err
	}
	if definition == "" {
		// MySQL hides the definition from an account that may only read, so a preview goes by the columns.
		catalog, err := s.Conn.Catalog(ctx, forms[0])
		columns := catalog.Columns(forms[0])
		return columns == nil || s.Access == Read && len(columns) == len(forms[0].Columns), err
	}
	words := selectWords(definition)
	return slices.ContainsFunc(forms, func(view *ir.Table) bool {
		made := append(view.All().Names(), "from", ir.Scanned(view.View)[0].Name)
		return slices.EqualFunc(words, made, strings.EqualFold)
	}), nil
}

var sqlWord = regexp.MustCompile("\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`|[^\\s,.;\"`]+|[.]")

// selectWords lists what follows the SELECT of a view's definition, without what engines add:
// quotes, qualifiers and "x AS x".
func selectWords(definition string) (words []string) {
	tokens := sqlWord.FindAllString(definition, -1)
	start := value.IndexName(tokens, "select")
	for i := start + 1; i < len(tokens); i++ {
		last := len(words) - 1
		switch {
		case last >= 0 && tokens[i] == ".":
			words = words[:last]
		case last >= 0 && i+1 < len(tokens) && strings.EqualFold(tokens[i], "as") &&
			unquoted(tokens[i+1]) == words[last]:
			i++
		default:
			words = append(words, unquoted(tokens[i]))
		}
	}
	return words
}

func unquoted(word string) string {
	if quote := word[:1]; len(word) > 1 && (quote == `"` || quote == "`") {
		return strings.ReplaceAll(word[1:len(word)-1], quote+quote, quote)
	}
	return word
}

// Removal is a table or a view that is to be dropped, or some of its columns that are to be dropped or retyped.
type Removal struct {
	Table   *ir.Table
	Columns []string // nil for all of it
}

// Whole is the removal of all of some tables.
func Whole(tables []*ir.Table) (removals []Removal) {
	for _, t := range tables {
		removals = append(removals, Removal{Table: t})
	}
	return removals
}

// RefuseDependents names the objects of other users that the engine would not let some removals pass.
func (s *Session) RefuseDependents(ctx context.Context, removals []Removal) error {
	isRemoved := func(object string) bool {
		path := selectWords(object)
		return slices.ContainsFunc(removals, func(r Removal) bool {
			return r.Columns == nil && r.Table.View != nil && slices.Equal(path, []string{r.Table.Name})
		})
	}
	var problems []string
	for _, r := range removals {
		objects, err := s.Conn.Dependents(ctx, r.Table, r.Columns)
		if err != nil {
			return err
		}
		for _, object := range slices.DeleteFunc(objects, isRemoved) {
			problems = append(problems, fmt.Sprintf("%s depends on %s", object, r.Table))
		}
	}
	if problems == nil {
		return nil
	}
	slices.Sort(problems)
	return diag.Schema.Errorf("nothing is changed, because the database would not let it be: %s",
		strings.Join(slices.Compact(problems), "; ")).
		WithHint("drop what is in the way, run the command again, and then make it anew")
}
