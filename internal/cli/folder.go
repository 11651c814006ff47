package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/state/session"
)

const defaultParallel = 4

func addParallel(command *cobra.Command, to *int) {
	command.Flags().IntVar(to, "parallel", defaultParallel, "the most `FLOWS` of a folder that work at one time")
}

// flowCall is a command's work on one flow, which is all of the call or one spec of a folder.
type flowCall struct {
	*app   // prints for this flow
	config session.Config
	ready  func() // lets the flows that read this one's tables start before it ends
	result string // what the summary says of it, if more than ok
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

// refuseSpecs catches a shell's expansion of flows/*.yaml.
func refuseSpecs(files []string) error {
	if i := slices.IndexFunc(files, folder.IsYAML); i >= 0 {
		return diag.Spec.Errorf("%s is a spec, but stands where data belongs", files[i]).
			WithHint("name one spec, and then its data files; for several flows, give their folder")
	}
	return nil
}

// eachFlow calls do for the spec that args start with, or for each spec of that folder.
func (a *app) eachFlow(args []string, how overFolder, do func(*flowCall) error) error {
	if how.parallel < 1 {
		return diag.Spec.Errorf("--parallel must be at least 1")
	}
	if !isFolder(args[0]) {
		config, err := a.open(args[0])
		err = cmp.Or(err, refuseSpecs(args[1:]))
		if err != nil {
			return err
		}
		a.flow = config.Spec.Target.String()
		return do(&flowCall{app: a, config: config, ready: func() {}})
	}
	if len(args) > 1 {
		return diag.Spec.Errorf("%s is a folder of specs, so each flow reads its own source, and %q is one argument "+
			"too many", args[0], args[1]).
			WithHint("to give files, name one spec")
	}
	flows, err := folder.Load(args[0], a.vars)
	if err != nil {
		return err
	}
	if how.endless {
		how.parallel = len(flows)
	}
	var printing sync.Mutex
	calls := map[*folder.Flow]*flowCall{}
	for _, f := range flows {
		calls[f] = &flowCall{app: a.forFlow(f, &printing, how.labelled)}
	}
	errs := folder.Each(flows, how.parallel, func(f *folder.Flow, ready func()) error {
		call, err := calls[f], f.Err
		call.ready = ready
		if err == nil {
			call.config, err = call.configure(f.Spec)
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
		db: a.db, vars: f.Vars, options: a.options, json: a.json, timed: a.timed, flow: f.Name(), inFolder: true,
	}
	child.options.Note = child.note
	return child
}

// folderError ends a call in which each flow has told of its own failure.
type folderError struct{ error }

func (e folderError) Unwrap() error { return e.error }

// summarize says how each flow ended, and fails with the highest of their exit codes.
func (a *app) summarize(flows []*folder.Flow, calls map[*folder.Flow]*flowCall, errs []error) error {
	width, failed := 0, 0
	var worst error
	for _, f := range flows {
		width = max(width, len([]rune(f.Path)))
	}
	lines := []string{"summary:"}
	for i, f := range flows {
		outcome := []string{"ok"}
		if code := diag.ExitCode(errs[i]); code != 0 {
			failed++
			if code > diag.ExitCode(worst) {
				worst = errs[i]
			}
			outcome[0] = fmt.Sprintf("failed with exit code %d", code)
		}
		if result := calls[f].result; result != "" {
			outcome = append(outcome, result)
		}
		lines = append(lines, fmt.Sprintf("  %-*s  %s", width, render.Printable(f.Path, ""), strings.Join(outcome, "; ")))
	}
	if a.note(strings.Join(lines, "\n")); failed == 0 {
		return nil
	}
	return folderError{diag.From(worst).Kind.Errorf("%d of %s failed", failed, render.Counted(int64(len(flows)), "flow"))}
}
