package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/spec"
)

var memorySize = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

// checkFlags refuses an empty value, which is mostly a shell variable that is not set, and would pass for the default.
// It also refuses a second value for a flag that takes one, since the first would be dropped.
func (a *app) checkFlags(command *cobra.Command, args []string) error {
	given := map[string]bool{}
	err := command.Flags().ParseAll(args, func(flag *pflag.Flag, _ string) error {
		kind := flag.Value.Type()
		if given[flag.Name] && kind != "bool" && kind != "stringArray" && kind != "stringSlice" {
			return diag.Spec.Errorf("--%s is given twice, and takes one value", flag.Name).WithHint("give it once")
		}
		given[flag.Name] = true
		return nil
	})
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" && flag.Name != "key" { // the empty text can be a key
			err = diag.Spec.Errorf("--%s is empty", flag.Name).WithHint("give it a value, or leave it out")
		}
	})
	if limit := a.options.MemoryLimit; limit != "" && !memorySize.MatchString(limit) {
		return diag.Spec.Errorf("--memory-limit %q is no size", limit).
			WithHint("give a number and a unit, such as 500MB or 4GB")
	}
	return err
}

// require comes before cobra's own check, which does not say what to give.
func require(command *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(command.MarkFlagRequired(flag))
	}
	command.PreRunE = func(c *cobra.Command, _ []string) error {
		for _, flag := range flags {
			if !c.Flags().Changed(flag) {
				_, usage := pflag.UnquoteUsage(c.Flags().Lookup(flag))
				return diag.Spec.Errorf("%s needs --%s", c.Name(), flag).WithHint("give %s", usage)
			}
		}
		return nil
	}
}

func completeWith(command *cobra.Command, flag string, choices []string) {
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

// splitValues reads V[,V] as a line of CSV, so that a value can hold a comma.
func splitValues(text string) []string {
	if lines, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err == nil && len(lines) == 1 {
		return lines[0]
	}
	return strings.Split(text, ",")
}

// durationFlag also takes days, as a spec does.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := value.ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0" // which the help takes for no default
	}
	return time.Duration(*d).String()
}

func (*durationFlag) Type() string { return "duration" }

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

// envVarsFlag collects --env-var, which keeps a value off the command line.
type envVarsFlag struct{ varsFlag }

func (v envVarsFlag) Set(name string) error {
	variable := spec.EnvName(name)
	value, set := os.LookupEnv(variable)
	if !set {
		return fmt.Errorf("%s is not set", variable)
	}
	return v.varsFlag.Set(name + "=" + value)
}

// sizeFlag is a number of bytes, such as 500MB.
type sizeFlag int64

func (s *sizeFlag) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("write a size above zero, such as 500MB or 10GiB")
	}
	*s = sizeFlag(bytes)
	return nil
}

func (s *sizeFlag) String() string { return strconv.FormatInt(int64(*s), 10) }
func (*sizeFlag) Type() string     { return "size" }
