package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/spec"
)

func parallelFlag(command *cobra.Command) *int {
	return command.Flags().Int("parallel", 4, "the most `FLOWS` of a folder that work at one time")
}

// overFolder says how a command works on several flows.
type overFolder struct {
	parallel int
	endless  bool                         // the flows never end, so all start at once
	labelled bool                         // each line of the results starts with its flow's name
	wrong    func(name string, err error) // hears of a spec that cannot be read; may be nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// eachFlow calls do for the spec that args start with, or for each spec of that folder.
func (a *app) eachFlow(args []string, how overFolder, do func(*app) error) error {
	if how.parallel < 1 {
		return diag.Spec.Errorf("--parallel must be at least 1")
	}
	if !isFolder(args[0]) {
		if err := a.open(args[0]); err != nil {
			return err
		}
		if i := slices.IndexFunc(args[1:], spec.IsYAML); i >= 0 { // a shell's expansion of flows/*.yaml
			return diag.Spec.Errorf("%s is a spec, but stands where data belongs", args[1+i]).
				WithHint("name one spec, and then its data files; for several flows, give their folder")
		}
		a.flow, a.ready = a.config.Spec.Target.String(), func() {}
		return do(a)
	}
	if len(args) > 1 {
		return diag.Spec.Errorf("%s is a folder of specs, so each flow reads its own source, "+
			"and %q is one argument too many", args[0], args[1]).WithHint("to give files, name one spec")
	}
	flows, err := folder.Load(args[0], a.vars)
	if err != nil {
		return err
	}
	if how.endless {
		how.parallel = folder.Endless
	}
	var printing sync.Mutex
	calls := map[*folder.Flow]*app{}
	for _, f := range flows {
		calls[f] = a.forFlow(f, &printing, how.labelled)
	}
	// Any flow may depend on one whose spec cannot be read.
	hasUnreadable := slices.ContainsFunc(flows, func(f *folder.Flow) bool { return f.Spec == nil })
	errs := folder.Each(flows, how.parallel, func(f *folder.Flow, ready func()) error {
		call, err := calls[f], f.Err
		call.ready = ready
		failed := func(other *folder.Flow) bool { return calls[other].standing != nil || calls[other].afterFailure }
		call.afterFailure = !how.endless && (hasUnreadable || slices.ContainsFunc(f.Awaited(), failed))
		if err == nil {
			err = call.configure(f.Spec)
		}
		if err == nil {
			err = do(call)
		} else if how.wrong != nil {
			how.wrong(f.Name(), err)
		}
		call.fail(err)
		return err
	})
	return a.summarize(flows, calls, errs)
}

// planFolder prints a folder's graph. It needs no database.
func (a *app) planFolder(dir, format string) error {
	flows, err := folder.Load(dir, a.vars)
	for _, f := range flows {
		err = errors.Join(err, f.Err)
	}
	if err != nil {
		return err
	} else if format == "mermaid" {
		return a.writePlan(planLine{Plan: folder.Mermaid(flows)})
	}
	return a.writePlan(planLine{Plan: folder.Graph(flows)})
}

// forFlow is the app for one flow of a folder, which prints beside the others.
func (a *app) forFlow(f *folder.Flow, printing *sync.Mutex, labelled bool) *app {
	none := func() string { return "" }
	label, results := none, none
	if f.Spec != nil { // the errors of one that is wrong start with its path
		label = func() string { return render.Printable(f.Name(), "") + ": " }
	}
	if labelled && !a.json {
		results = label
	}
	child := &app{
		stdout: prefixed{a.stdout, printing, results}, stderr: prefixed{a.stderr, printing, label},
		db: a.db, vars: f.Vars, options: a.options, json: a.json, timed: a.timed, flow: f.Name(), member: f,
	}
	child.options.Note = child.note
	return child
}

// summarize says how each flow ended, and fails with the highest of their exit codes.
func (a *app) summarize(flows []*folder.Flow, calls map[*folder.Flow]*app, errs []error) error {
	width, failed := 0, 0
	for _, f := range flows {
		width = max(width, len([]rune(f.Path)))
	}
	summary := "summary:"
	for i, f := range flows {
		outcome := "ok"
		if errs[i] != nil {
			failed, outcome = failed+1, fmt.Sprintf("failed with exit code %d", diag.ExitCode(errs[i]))
		}
		if result := calls[f].result; result != "" {
			outcome += "; " + result
		}
		for _, before := range f.Before() {
			if calls[f].result != "" && errs[slices.Index(flows, before)] != nil {
				outcome += "; after " + render.Printable(before.Name(), "") + " failed"
			}
		}
		summary += fmt.Sprintf("\n  %-*s  %s", width, render.Printable(f.Path, ""), outcome)
	}
	a.note(summary)
	if failed == 0 {
		return nil
	}
	a.json = false // each failure has had its own line
	worst := slices.MaxFunc(errs, func(x, y error) int { return diag.ExitCode(x) - diag.ExitCode(y) })
	return diag.From(worst).Kind.Errorf("%d of %s failed", failed, render.Counted(int64(len(flows)), "flow"))
}
