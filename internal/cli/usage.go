package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// wrongCall gives an error in the arguments its exit code, and a next step if it has none.
func wrongCall(command *cobra.Command, err error) error {
	if strings.Contains(err.Error(), "\nhint: ") {
		return diag.Spec.Wrap(err)
	}
	return diag.Spec.Errorf("%w", err).WithHint("%s --help shows how to call it", command.CommandPath())
}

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
			command.Example = "  scd2c help run"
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
	return diag.Data.Errorf("unknown command %q", args[0]).WithHint("%s", hint)
}

var memorySize = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

// checkFlags refuses an empty value, which is mostly a shell variable that is not set, and would pass for the default.
// It also refuses a second value for a flag that takes one, since the first would be dropped.
func (a *app) checkFlags(command *cobra.Command) error {
	given := map[string]bool{}
	err := command.Flags().ParseAll(a.args, func(flag *pflag.Flag, _ string) error {
		kind := flag.Value.Type()
		if given[flag.Name] && kind != "bool" && kind != "stringArray" && kind != "stringSlice" {
			return diag.Data.Errorf("--%s is given twice, and takes one value", flag.Name).WithHint("give it once")
		}
		given[flag.Name] = true
		return nil
	})
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Name != "key" { // the empty text can be a key
			err = diag.Data.Errorf("--%s is empty", flag.Name).WithHint("give it a value, or leave it out")
		}
	})
	if limit := a.options.MemoryLimit; limit != "" && !memorySize.MatchString(limit) {
		return diag.Data.Errorf("--memory-limit %q is no size", limit).
			WithHint("give a number and a unit, such as 500MB or 4GB")
	}
	return err
}

func takesSpec(command *cobra.Command, most int) {
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name the flow's spec, a YAML file")
		} else if most >= 0 && len(args) > most+1 {
			return fmt.Errorf("%q is one argument too many", args[most+1])
		}
		return nil
	}
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
		} else if most >= 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
}

func completeWith(command *cobra.Command, flag string, choices []string) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}
