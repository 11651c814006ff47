package spec

import (
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Vars are values for a spec's variables, by name. They come before the environment's, and those before the defaults.
type Vars map[string]string

const varPrefix = "SCD2C_VAR_"

// EnvName is the environment variable that can hold a variable's value.
func EnvName(name string) string { return varPrefix + strings.ToUpper(name) }

// Among gives each of several specs, by path, the values that it declares, or that one which it joins does.
// A value that none declares is an error.
func (v Vars) Among(texts map[string]string) (map[string]Vars, error) {
	if len(v) == 0 {
		return nil, nil
	}
	shares := map[string]Vars{}
	var all []string
	for _, path := range slices.Sorted(maps.Keys(texts)) {
		share, declared := v.shareOf(path, []byte(texts[path]))
		all, shares[path] = append(all, declared...), share
	}
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if !value.HasName(all, name) {
			return nil, diag.Spec.Errorf("no spec declares the variable %s", quote(name)).
				WithHint("%s", varHint(name, all))
		}
	}
	return shares, nil
}

// shareOf gives the values that a spec declares, or that one which it joins does, and the names of all that they do.
func (v Vars) shareOf(path string, text []byte) (share Vars, declared []string) {
	l, share := newLoader(v), maps.Clone(v)
	_, _ = l.parse(path, text) // a mistake shows when the spec is parsed with its share
	maps.DeleteFunc(share, func(name, _ string) bool { return !value.HasName(l.declared, name) })
	return share, l.declared
}

func declaredVars(root *node) (names []string) {
	if section := root.get("vars"); section != nil {
		for _, e := range section.entries {
			names = append(names, e.key.text)
		}
	}
	return names
}

func varHint(name string, declared []string) string {
	if len(declared) == 0 {
		return "declare it with its default, as in vars: {env: dev}"
	}
	return diag.Choose(name, "variables", declared)
}

// variable is one that the spec declares. It is not valid if a mistake was reported for it.
type variable struct {
	text  string
	valid bool
}

// readVars returns the spec's variables by their names in lower case.
func (c *checker) readVars(root *node, given Vars) map[string]variable {
	section := root.get("vars")
	chosen := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, twice := chosen[strings.ToLower(name)]; twice {
			c.fail(root.keyOf("vars"), codeDuplicate, "names match without regard to case; give it once",
				"the variable %s is given twice", quote(name))
		}
		chosen[strings.ToLower(name)] = given[name]
	}
	vars := map[string]variable{}
	var seen []string
	for _, e := range c.named(section) {
		if !variableSyntax.MatchString(e.key.text) {
			c.fail(e.key, codeBadName, "use letters, digits and underscores, and start with a letter",
				"a variable cannot be named %s", quote(e.key.text))
		} else if c.distinct(&seen, e.key, e.key.text, "vars") {
			vars[strings.ToLower(e.key.text)] = c.readVar(e, chosen)
		}
	}
	return vars
}

func (c *checker) refuseUndeclared(root *node, given Vars, declared []string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !value.HasName(declared, name) {
			c.fail(root.keyOf("vars"), codeVariable, varHint(name, declared),
				"a value is given for the variable %s, which the spec does not declare", quote(name))
		}
	}
}

func (c *checker) readVar(e entry, chosen map[string]string) variable {
	name, inEnvironment := e.key.text, EnvName(e.key.text)
	hasDefault := e.value.kind != blankKind && !e.value.null
	if hasDefault && !c.isScalar(e.value) {
		return variable{}
	}
	if hasDefault && reference.MatchString(e.value.text) {
		c.fail(e.value, codeVariable, "write the value itself",
			"the default of %s cannot refer to a variable", quote(name))
		return variable{}
	}
	text, set := chosen[strings.ToLower(name)]
	if !set {
		text, set = os.LookupEnv(inEnvironment)
	}
	switch {
	case !set && !hasDefault:
		c.fail(e.key, codeVariable, "give --var "+name+"=VALUE, set "+inEnvironment+", or write a default",
			"the variable %s has no value", quote(name))
		return variable{}
	case !set:
		text = e.value.text
	}
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\t' }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) {
		c.fail(e.key, codeVariable, "give it one line of text",
			"the value of %s holds a control character, or is not UTF-8", quote(name))
		return variable{}
	}
	return variable{text, true}
}
