package cli

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/render"
)

var commandOnSpec = regexp.MustCompile(`\bscd2c [a-z]+ \S+\.ya?ml\b`)

// withCallFlags has each command that a message suggests for a spec reach the same flow as this call.
func (a *app) withCallFlags(message string) string {
	var flags strings.Builder
	if a.db != "" {
		flags.WriteString(" --db " + render.ShellWord(a.db))
	}
	for _, name := range slices.Sorted(maps.Keys(a.vars)) {
		flags.WriteString(" --var " + render.ShellWord(name+"="+a.vars[name]))
	}
	if a.specPath == "" {
		return commandOnSpec.ReplaceAllStringFunc(message, func(command string) string { return command + flags.String() })
	}
	command := regexp.MustCompile(`\bscd2c [a-z]+ ` + regexp.QuoteMeta(a.specPath))
	return command.ReplaceAllStringFunc(message, func(command string) string {
		return strings.TrimSuffix(command, a.specPath) + render.ShellWord(a.specPath) + flags.String()
	})
}
