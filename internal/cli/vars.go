package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// varsFlag collects --var. The library's own flag for maps would cut a value at its commas.
type varsFlag map[string]string

func (v varsFlag) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return errors.New("write NAME=VALUE, as in --var env=prod")
	}
	if _, given := v[strings.ToLower(name)]; given {
		return fmt.Errorf("the variable %s is given twice", name)
	}
	v[strings.ToLower(name)] = value
	return nil
}

func (v varsFlag) String() string { return strings.Join(slices.Sorted(maps.Keys(v)), ",") }

func (varsFlag) Type() string { return "stringArray" }
