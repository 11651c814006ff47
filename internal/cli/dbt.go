package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/command/scaffold"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/spec"
)

// initFromDBT is init --dbt. As in a folder of flows, a snapshot that fails does not hold up the others.
func (a *app) initFromDBT(manifest, dir string) error {
	takeovers, disabled, err := scaffold.FromDBT(manifest)
	if err != nil {
		return err
	}
	for _, name := range disabled {
		a.note("warning: " + name + " is disabled, and gets no spec")
	}
	failed := 0
	for _, t := range takeovers {
		if a.flow = t.Snapshot; a.fail(a.takeOver(t, filepath.Join(dir, t.File))) {
			failed++
		}
	}
	if written := len(takeovers) - failed; written > 0 {
		a.note("wrote " + render.Counted(int64(written), "spec") + " to " + dir + "; stop dbt's snapshots, and run " +
			"the adopt commands. Without --yes, each only shows what it would do")
	}
	if failed == 0 {
		return nil
	}
	a.json = false // each failure has had its own line
	return diag.Spec.Errorf("%d of %s got no spec", failed, render.Counted(int64(len(takeovers)), "snapshot"))
}

func (a *app) takeOver(t scaffold.Takeover, path string) error {
	if t.Err != nil {
		return t.Err
	}
	// The call is repeated once a refused snapshot is mended, and then finds the specs of the others.
	if old, err := os.ReadFile(path); err != nil || string(old) != t.YAML {
		if err := a.writeSpec(t.YAML, path); err != nil {
			return err
		}
	}
	words := slices.Concat([]string{"scd2c", "adopt", path}, t.AdoptFlags)
	if spec.HoldsPassword(a.db) {
		t.Notes = append(t.Notes, "The command lacks --db, which holds a password. Set SCD2C_DB to it.")
	} else if a.db != "" {
		words = append(words, "--db", a.db)
	}
	for i, word := range words {
		words[i] = render.ShellWord(word)
	}
	adopt := strings.Join(words, " ") + " --yes"
	for _, note := range t.Notes {
		a.note("warning: " + t.Snapshot + ": " + note)
	}
	if a.json {
		line := a.initLine(t.Spec, path)
		line.Snapshot, line.Adopt = t.Snapshot, adopt
		a.sayJSON(line)
	} else {
		a.say("%s", adopt)
	}
	return nil
}
