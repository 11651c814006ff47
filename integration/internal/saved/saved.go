// Package saved makes a story of a flow that a released program has stored.
// integration/compat/testdata/cases/README.md describes the files.
package saved

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/scd2c/scd2c/integration/internal/script"
)

// released are the formats that a walk takes.
var released = []string{"format1", "format2"}

// Story picks one of the engine's states in the folder, and has it take its late batches. It has no steps if there is
// none. It passes over those with a topic or a mirror, and those whose order takes no more batches.
func Story(testdata, engine string, seed uint64) (script.Story, error) {
	var paths []string
	for _, format := range released {
		found, err := filepath.Glob(filepath.Join(testdata, format, "*", engine+".state"))
		if err != nil {
			return script.Story{}, err
		}
		paths = append(paths, found...)
	}
	for _, i := range rand.New(rand.NewPCG(seed, 4)).Perm(len(paths)) {
		folder := filepath.Dir(paths[i])
		format, name := filepath.Base(filepath.Dir(folder)), filepath.Base(folder)
		files, err := read(filepath.Join(testdata, "cases", name+".txtar"), format)
		if err != nil {
			return script.Story{}, err
		}
		if strings.Contains(files["flow.yaml"], "$") || format+"/"+name == "format1/debezium-sqlserver" {
			continue
		}
		state, err := read(paths[i], format)
		return script.Story{Folder: format + "-" + name, Steps: steps(files, state), Late: true}, err
	}
	return script.Story{}, nil
}

// read lets the files in the format's folder take the place of the others.
func read(path, format string) (map[string]string, error) {
	text, err := os.ReadFile(path)
	files := map[string]string{}
	for _, file := range txtar.Parse(text).Files {
		if name, isOwn := strings.CutPrefix(file.Name, format+"/"); isOwn || files[name] == "" {
			files[name] = string(file.Data)
		}
	}
	return files, err
}

func steps(files, state map[string]string) (steps []script.Step) {
	next := script.Step{Files: []script.File{{Name: "flow.yaml", Text: files["flow.yaml"]}}}
	next.SQL = strings.Split(strings.TrimSuffix(state["database.sql"], ";\n"), ";\n")
	for _, name := range slices.Sorted(maps.Keys(state)) {
		if strings.HasPrefix(name, "out/") {
			next.Files = append(next.Files, script.File{Name: name, Text: state[name]})
		}
	}
	lines := []string{"show --format csv > before.csv"}
	if files["corrected.csv"] != "" {
		lines = append(lines, "migrate --yes", "show --format csv > corrected.csv")
	}
	lines = append(lines, strings.Split(strings.TrimSpace(files["after"]), "\n")...)
	for _, line := range append(lines, "show --format csv > after.csv", "verify") {
		line, fails := strings.CutPrefix(line, "! ")
		line, output, _ := strings.Cut(line, " > ")
		words := strings.Fields(line)
		if words[0] == "sql" {
			next.SQL = strings.Split(strings.TrimSpace(files[words[1]]), "\n")
			continue
		}
		next.Command, next.Subject, next.Output = words[0], "flow.yaml", files[output]
		for _, word := range words[1:] {
			if text, isFile := files[word]; isFile {
				next.Inputs = append(next.Inputs, script.File{Name: word, Text: text})
			} else {
				next.Args = append(next.Args, word)
			}
		}
		if next.Targets = []script.Target{{Spec: "flow.yaml"}}; fails {
			next.Refusal = "scd2c: "
		} else if next.Command == "run" { // until then, changes wait for the sink
			next.Targets[0].Sinks = []script.Sink{{Name: "rows"}}
		}
		steps, next = append(steps, next), script.Step{}
	}
	return steps
}
