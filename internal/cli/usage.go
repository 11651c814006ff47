package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/core/diag"
)

func examples(calls ...string) string { return "  scd2c " + strings.Join(calls, "\n  scd2c ") }

// addHelp adds the commands help and completion. Left to itself, cobra answers a mistyped one with exit code 0.
func addHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.NewReplacer(
		".FlagUsages ", ".FlagUsagesWrapped 110 ",
		"{{if .Runnable}}", "{{if not .HasAvailableSubCommands}}",
	).Replace(root.UsageTemplate()))
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	onlyGroups(root)
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = examples("help run")
			command.Args = func(_ *cobra.Command, args []string) error {
				found, rest, _ := root.Find(args)
				if found.HasSubCommands() {
					return unknownCommand(found, rest)
				}
				return nil
			}
		case "completion":
			command.Example = "  source <(scd2c completion bash)"
			onlyGroups(command)
		}
	}
}

// onlyGroups makes a command print its help, unless it is given a name that none of its own commands has.
func onlyGroups(command *cobra.Command) {
	command.Args = unknownCommand
	command.RunE = func(c *cobra.Command, _ []string) error { return c.Help() }
}

func unknownCommand(parent *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, command := range parent.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	hint := diag.Choose(args[0], "commands", names)
	if args[0] == "version" {
		hint = "scd2c --version prints the version"
	}
	return diag.Spec.Errorf("unknown command %q", args[0]).WithHint("%s", hint)
}

// anyNumber is the most arguments of a command that takes files.
const anyNumber = math.MaxInt

// action is what a command does, given its arguments.
type action func(ctx context.Context, args []string) error

// onSpec completes a command whose first argument is a spec or a folder. It takes up to most more.
func onSpec(command *cobra.Command, most int, do action) *cobra.Command {
	command.RunE = func(c *cobra.Command, args []string) error { return do(c.Context(), args) }
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name the flow's spec, a YAML file")
		} else if len(args)-1 > most {
			return fmt.Errorf("%q is one argument too many", args[most+1])
		} else if args[0] == "-" && slices.Contains(args[1:], "-") {
			return errors.New("standard input can give the spec or the data, but not both")
		}
		return nil
	}
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
		} else if most != anyNumber {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
	return command
}
