package walk

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// password is that of the second database.
const password = "open-sesame"

// hide takes the texts that a story hides from this step on. Files and topics may keep what they have of them.
func (w *walker) hide(texts []string) {
	earlier := w.hidden[w.Dir]
	w.hidden[w.Dir] = map[string]int{password: 0}
	for _, text := range texts {
		count, known := earlier[text]
		if !known {
			count = strings.Count(w.written(), text)
		}
		w.hidden[w.Dir][text] = count
	}
}

// written is all that the story's flows have left in files, and what the walk has read of their topic.
func (w *walker) written() string {
	var all strings.Builder
	for _, dir := range []string{filepath.Join(w.Dir, "out"), filepath.Join(w.root, temporaryFolder)} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			text, _ := os.ReadFile(path) // a folder has none, whether it is there or not
			all.Write(text)
			return nil
		})
	}
	return all.String() + strings.Join(w.published, "\n")
}

func (w *walker) checkMessages(r rig.Result) {
	for text := range w.hidden[w.Dir] {
		if printed := r.Stdout + r.Stderr; strings.Contains(printed, text) {
			w.t.Fatalf("%s is hidden, but was printed:\n%s", text, printed)
		}
	}
}

// checkHidden looks through the tables after each write in a storm, and otherwise only after forget and at the end.
func (w *walker) checkHidden(step turn) {
	hidden, written := w.hidden[w.Dir], w.written()
	for text, count := range hidden {
		if strings.Count(written, text) > count {
			w.t.Fatalf("%s is hidden, but was written to a file or a topic", text)
		}
	}
	isDue := step.Writes() && (w.weather != nil || step.Command == "forget") || step.index == len(step.story.Steps)-1
	if !isDue || len(step.Hidden) == 0 && w.sourceEnv == "" {
		return
	}
	contents := w.Contents()
	if w.source != nil {
		maps.Copy(contents, w.source.Contents())
	}
	maps.DeleteFunc(contents, func(table string, _ []string) bool { return strings.HasSuffix(table, script.UserTable) })
	if w.Engine == rig.DuckDB && w.weather != nil && isPurged(step) {
		log, _ := os.ReadFile(w.Address + ".wal") // it need not be there
		contents["the database's file"] = []string{rig.ReadFile(w.t, w.Address), string(log)}
	}
	for table, rows := range contents {
		texts := slices.Collect(maps.Keys(hidden))
		if record := recordName.FindStringSubmatch(table); record != nil && step.Erased != nil &&
			slices.Contains(step.Erased.Flows, record[1]) {
			texts = append(texts, "|"+strings.Join(step.Erased.Key, "|")+"|")
		}
		for _, row := range rows {
			if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(row+"|", text) }); i >= 0 {
				w.t.Fatalf("%s is hidden, but %s has it: %.500q", texts[i], table, row)
			}
		}
	}
}

// isPurged reports whether a database's file must lack all that is hidden. A user's table may hold it. And where a
// program has yet to fetch the removals, forget leaves the file to the next run.
func isPurged(step turn) bool {
	hasSQL := slices.ContainsFunc(step.story.Steps, func(s script.Step) bool { return s.SQL != nil })
	waits := step.Command == "forget" &&
		slices.ContainsFunc(step.Targets[0].Sinks, func(s script.Sink) bool { return s.Kind == script.ToProgram })
	return step.Writes() && !hasSQL && !waits
}

var recordName = regexp.MustCompile(`([a-z]+\d+)(_[0-9a-f]{8})?__scd2c_touched$`)
