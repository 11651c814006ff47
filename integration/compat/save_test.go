package compat

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// newest is the format that this checkout stores. Once it is released, -update must leave its states alone.
const (
	newest           = "format3"
	newestIsReleased = false
)

var (
	saveWith = flag.String("save.with", "",
		"the released program with which TestSaveStates makes the states that are missing")
	saveAs = flag.String("save.as", "", "the folder of testdata for that program's format, such as format2")
)

// savedEngines have a state of each case that names no others.
var savedEngines = []string{rig.DuckDB, rig.MySQL, rig.MariaDB, rig.Postgres}

// enginesOf lists those on which a case is saved in a format.
func enginesOf(t *testing.T, name, format string) []string {
	for _, line := range rig.Lines(cmp.Or(filesOf(t, name)["saved"], "format2")) {
		if words := strings.Fields(line); words[0] == format && len(words) > 1 {
			return words[1:]
		} else if words[0] == format {
			return savedEngines
		}
	}
	return nil
}

// TestSaveStates is a tool. It never replaces a state of a released format, since that would hide a break.
func TestSaveStates(t *testing.T) {
	program, format, replaces := *saveWith, *saveAs, *update && !newestIsReleased
	if replaces {
		program, format = filepath.Join(t.TempDir(), "scd2c"), newest
		rig.Go(t, "../..", nil, "build", "-o", program, "./cmd/scd2c")
	} else if program == "" || format == "" {
		t.Skip("it needs -update, or -save.with and -save.as")
	}
	for _, name := range caseNames(t) {
		for _, engine := range enginesOf(t, name, format) {
			t.Run(name+"/"+engine, func(t *testing.T) {
				rig.Need(t, engine)
				t.Parallel()
				path := filepath.Join("testdata", format, name, engine+".state")
				if _, err := os.Stat(path); err == nil && !replaces {
					t.Skip("it is saved already")
				}
				state := newSavedCase(t, name, engine).useFormat(format).save(program)
				rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o777))
				rig.Must(t, os.WriteFile(path, []byte(state), 0o666))
			})
		}
	}
}
