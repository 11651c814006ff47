package compat

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// savedCase is a flow of testdata/cases, whose README.md describes the files.
type savedCase struct {
	*rig.Flow
	t      *testing.T
	files  map[string]string
	mirror *rig.Database
	topic  *kafkatest.Topic
	source *liveSource

	// variables lists each name, such as $DIR, and then what it stands for in this test.
	variables []string
}

func caseNames(t *testing.T) (names []string) {
	paths, err := filepath.Glob("testdata/cases/*.txtar")
	rig.Must(t, err)
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".txtar"))
	}
	return names
}

func filesOf(t *testing.T, name string) map[string]string {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "cases", name+".txtar"))
	rig.Must(t, err)
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func newSavedCase(t *testing.T, name, engine string) *savedCase {
	c := &savedCase{Flow: rig.NewFlow(t, engine, ""), t: t, files: filesOf(t, name)}
	dir, err := filepath.EvalSymlinks(c.Dir)
	rig.Must(t, err)
	c.variables = []string{"$DIR", dir}
	if strings.Contains(c.files["flow.yaml"], "$MIRROR") {
		c.mirror = new(rig.NewDatabase(t, engine))
		c.variables = append(c.variables, "$MIRROR", c.mirror.Address)
	}
	if strings.Contains(c.files["flow.yaml"], "$BROKER") {
		c.topic = new(kafkatest.New(t, 1))
		c.variables = append(c.variables, "$BROKER", c.topic.Brokers[0], "$TOPIC_ID", c.topicID(),
			"$TOPIC", c.topic.Topic)
	}
	if strings.Contains(c.files["flow.yaml"], "$STATE") {
		c.variables = append(c.variables, "$STATE", c.Schema("kept_apart"))
		if engine != rig.DuckDB && engine != rig.Postgres { // whose default schemas have one name in all tests
			c.variables = append(c.variables, "$SCHEMA", c.DefaultSchema())
		}
	}
	if server := strings.TrimSpace(c.files["source"]); server != "" {
		c.source = startSource(t, server)
		c.variables = append(c.variables, "$SOURCE", c.source.Address)
	}
	for name, text := range c.files {
		c.Write(name, c.expand(text))
	}
	return c
}

func (c *savedCase) topicID() string {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic.Topic}}
	response, err := request.RequestWith(c.t.Context(), c.topic.Client())
	rig.Must(c.t, err)
	return fmt.Sprintf("%x", response.Topics[0].TopicID)
}

func (c *savedCase) expand(text string) string {
	return strings.NewReplacer(c.variables...).Replace(text)
}

func (c *savedCase) hasSink(name string) bool {
	_, sinks, _ := strings.Cut(c.files["flow.yaml"], "\nsinks:")
	return strings.Contains(sinks, " "+name+": {")
}

func (c *savedCase) hasView() bool { return strings.Contains(c.files["flow.yaml"], "view: shown") }

// keepOpenUnlessQueried saves time, except where the test sends SQL of its own, which an open DuckDB file would refuse.
func (c *savedCase) keepOpenUnlessQueried() {
	if !c.hasView() && !strings.Contains(c.files["before"]+c.files["after"], "sql ") {
		c.KeepOpen()
	}
}

// useFormat lets the case's files in the folders up to a format's take the place of the others.
func (c *savedCase) useFormat(format string) *savedCase {
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		if folder, name, _ := strings.Cut(path, "/"); strings.HasPrefix(folder, "format") && folder <= format {
			c.files[name] = c.files[path]
		}
	}
	return c
}

var instant = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// holds expects that the target is a file's text. There, $TIME stands for each instant.
func (c *savedCase) holds(what, file string) {
	c.t.Helper()
	got := c.Do("show", "--format", "csv")
	if strings.Contains(c.files[file], "$TIME") {
		got = instant.ReplaceAllLiteralString(got, "$TIME")
	}
	rig.Equal(c.t, what, got, c.files[file])
}

// try carries out a command of before or after, with the given way to run the program.
func (c *savedCase) try(line string, run func(command string, args ...string) rig.Result) rig.Result {
	words := strings.Fields(line)
	switch words[0] {
	case "produce":
		c.topic.Produce(0, rig.Lines(c.files[words[1]])...)
		return rig.Result{}
	case "spec":
		c.SetSpec(c.expand(c.files[words[1]]))
		return rig.Result{}
	case "sql":
		c.Exec(c.t, rig.Lines(c.files[words[1]])...)
		return rig.Result{}
	case "source":
		c.source.Exec(c.t, rig.Lines(c.files[words[1]])...)
		return rig.Result{}
	case "with":
		defer func(own string) { c.SpecPath = own }(c.SpecPath)
		c.SpecPath, words = filepath.Join(c.Dir, words[1]), words[2:]
	}
	for i, word := range words {
		if _, isFile := c.files[word]; isFile {
			words[i] = filepath.Join(c.Dir, word)
		}
	}
	return run(words[0], words[1:]...)
}

// check carries out a line of before or after, and expects of it what the line says.
func (c *savedCase) check(line string, run func(command string, args ...string) rig.Result) {
	c.t.Helper()
	command, fails := strings.CutPrefix(line, "! ")
	command, output, hasOutput := strings.Cut(command, " > ")
	result := c.try(command, run)
	if fails {
		rig.Exits(c.t, result, 1)
	} else {
		rig.Exits(c.t, result, 0)
	}
	if hasOutput {
		rig.Equal(c.t, "the output of "+command, result.Stdout, c.files[output])
	}
}

func (c *savedCase) do(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.check(line, c.Try)
	}
}

// before splits the lines of before at the last batch.
func (c *savedCase) before() (earlier []string, last string, failures []string) {
	lines := rig.Lines(c.files["before"])
	i := len(lines) - 1
	for strings.HasPrefix(lines[i], "! ") {
		i--
	}
	return lines[:i], lines[i], lines[i+1:]
}

// restore puts back the database, and what the sinks had received.
func (c *savedCase) restore(state string) {
	c.t.Helper()
	var captured string
	for _, file := range txtar.Parse([]byte(c.expand(state))).Files {
		switch text := string(file.Data); file.Name {
		case "source.sql": // which comes first
			captured = text
		case "database.sql":
			if c.source != nil {
				text = c.source.resume(captured, text)
			}
			c.Restore(c.t, text)
		case "mirror.sql":
			c.mirror.Restore(c.t, text)
		case "topic.jsonl":
			c.topic.Produce(0, rig.Lines(text)...)
		default:
			c.Write(file.Name, text)
		}
	}
}

// save runs the commands of before with a released program, and returns the state that they leave.
func (c *savedCase) save(program string) string {
	run := func(command string, args ...string) rig.Result {
		return rig.Spawn(c.t, nil, program, c.Args(command, args...)...).Result()
	}
	earlier, last, failures := c.before()
	for _, line := range earlier {
		c.check(line, run)
	}
	// A file takes the place of the dir sinks' folder, so that the last batch's changes wait in the log.
	out, aside := filepath.Join(c.Dir, "out"), filepath.Join(c.Dir, "aside")
	rig.Must(c.t, os.Rename(out, aside))
	c.Write("out", "")
	rig.Exits(c.t, c.try(last, run), 1, "every batch is committed")
	for _, line := range failures {
		c.check(line, run)
	}

	archive := &txtar.Archive{}
	add := func(name, text string) {
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: []byte(c.withVariables(text))})
	}
	if c.source != nil {
		add("source.sql", c.source.Dump(c.t))
	}
	add("database.sql", c.Dump(c.t))
	if c.mirror != nil {
		add("mirror.sql", c.mirror.Dump(c.t))
	}
	if c.topic != nil {
		add("topic.jsonl", strings.Join(rig.TopicLines(*c.topic), "\n"))
	}
	paths, err := filepath.Glob(filepath.Join(aside, "*", "*.jsonl"))
	rig.Must(c.t, err)
	for _, path := range paths {
		add("out"+strings.TrimPrefix(path, aside), rig.ReadFile(c.t, path))
	}
	return string(txtar.Format(archive))
}

// withVariables undoes expand.
func (c *savedCase) withVariables(text string) string {
	var pairs []string
	for pair := range slices.Chunk(c.variables, 2) {
		if pair[0] != "$TOPIC" {
			pairs = append(pairs, pair[1], pair[0])
			continue
		}
		for _, before := range []string{"topic ", `"topic":"`} { // its name may be an ordinary word
			pairs = append(pairs, before+pair[1], before+pair[0])
		}
	}
	return hostOfMariaDB.ReplaceAllString(strings.NewReplacer(pairs...).Replace(text), `"server":"host$1`)
}

var hostOfMariaDB = regexp.MustCompile(`"server":"[^"/]*(/\d+/\d+/)`)
