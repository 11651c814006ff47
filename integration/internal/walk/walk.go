// Package walk plays stories on an engine, and checks each step against what the model says of it.
//
// The model tests play one story at a time, in their own process. The soak mixes several in one database, and runs
// each command as a process, which a Storm kills, cuts off, races, or leaves without its server.
package walk

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

// Stage is where stories are played.
type Stage struct {
	Server, Source rig.Database // their administrators; each walk makes a database on both
	NewTopic       func() kafkatest.Topic
	Storm          *Storm    // nil for none
	Until          time.Time // if not zero, no step starts after it
}

// Outcome is a walk up to its first failure.
type Outcome struct {
	Tally
	Transcript, Failure string
	Story               int // the one whose step failed
}

// Tally counts what a walk has come through.
type Tally struct {
	Steps, Kills, Cuts, Restarts, Races int
	// How many runs of a joined flow followed a record, and how many of those worked out fewer rows than it has.
	Traced, Partial int
}

// Add counts another walk in.
func (t *Tally) Add(o Tally) {
	*t = Tally{t.Steps + o.Steps, t.Kills + o.Kills, t.Cuts + o.Cuts, t.Restarts + o.Restarts, t.Races + o.Races,
		t.Traced + o.Traced, t.Partial + o.Partial}
}

// walker is a walk under way.
type walker struct {
	Stage
	Outcome
	*rig.Flow // turned to the folder and the spec at hand
	t         rig.T
	root      string
	log       strings.Builder
	weather   *weather // nil without a storm

	source    *rig.Flow // made when a step first needs it, as are the topics
	sourceEnv string
	topics    map[string]kafkatest.Topic

	flows map[string]*memory // by the path of the spec
	// By folder, how often each text was in files and topics when it became hidden.
	hidden    map[string]map[string]int
	published []string // as the sinks' topic was last read
}

// turn is a step of a story.
type turn struct {
	script.Step
	story  *script.Story
	number int // of the story
	index  int
	time   float64
}

// Play takes the stories' steps by turns, so that all end together.
func Play(stage Stage, seed uint64, stories ...script.Story) Outcome {
	var turns []turn
	for number, story := range stories {
		for i, step := range story.Steps {
			at := float64(i) / float64(len(story.Steps))
			if story.Late {
				at = (1 + at) / 2
			}
			turns = append(turns, turn{step, &stories[number], number, i, at})
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.time, b.time) })
	w := &walker{
		Stage: stage, topics: map[string]kafkatest.Topic{}, flows: map[string]*memory{},
		hidden: map[string]map[string]int{},
	}
	w.Failure = rig.Attempt(func(t rig.T) {
		w.t, w.Flow = t, stage.Server.NewDatabase(t).NewFolder(t)
		if w.root = w.Dir; stage.Storm != nil {
			w.weather = newWeather(w, seed)
		} else {
			w.KeepOpen()
			w.UseThreads()
		}
		for _, next := range turns {
			if !stage.Until.IsZero() && time.Now().After(stage.Until) {
				break
			}
			w.Story, w.Steps = next.number, w.Steps+1
			w.play(next)
		}
	})
	w.Transcript = w.log.String()
	return w.Outcome
}

// Shrink looks for the shortest walk that fails too, for as long as it may: without the other stories, without the
// storm's faults, and with less of the story itself.
func Shrink(stage Stage, seed uint64, stories []script.Story, failed Outcome, limit time.Duration) Outcome {
	deadline, story := time.Now().Add(limit), stories[failed.Story]
	stage.Until = time.Time{}
	fails := func(stage Stage, stories ...script.Story) bool {
		if time.Now().After(deadline) {
			return false
		}
		o := Play(stage, seed, stories...)
		if o.Failure != "" {
			failed = o
		}
		return o.Failure != ""
	}
	if len(stories) > 1 && !fails(stage, story) {
		return failed
	}
	if calm := stage; stage.Storm != nil {
		if calm.Storm = stage.Storm.calm(); fails(calm, story) {
			stage = calm
		}
	}
	if story.Shrink != nil {
		story.Shrink(func(steps func() []script.Step) bool {
			return time.Now().Before(deadline) && fails(stage, script.Story{Folder: story.Folder, Steps: steps()})
		})
	}
	return failed
}

func (w *walker) notef(format string, args ...any) { fmt.Fprintf(&w.log, format+"\n", args...) }

func (w *walker) turnTo(spec string) *memory {
	w.SpecPath = filepath.Join(w.Dir, spec)
	w.flows[w.SpecPath] = cmp.Or(w.flows[w.SpecPath], newMemory())
	return w.flows[w.SpecPath]
}

func (w *walker) play(step turn) {
	if dir := filepath.Join(w.root, step.story.Folder); dir != w.Dir {
		w.Dir = dir
		w.notef("$ cd ../%s", step.story.Folder)
	}
	if step.Delivers() {
		m := w.turnTo(step.Subject)
		m.hasBlanks, m.sinksAreBehind = m.hasBlanks || m.sinksAreBehind && step.Command == "forget", false
	}
	w.prepare(step.Step)
	w.hide(step.Hidden)
	ledgers := w.ledgerLengths(step)
	r, wasCalm := w.execute(step)
	w.checkResult(step.Step, r, wasCalm)
	for _, want := range step.Targets {
		if step.Command == "reset" && step.Writes() {
			w.turnTo(want.Spec).reader = rig.TimesReader{} // all rows will be written anew
		}
		w.checkTarget(want)
	}
	w.checkLedgers(step, ledgers, wasCalm)
	w.checkHidden(step)
	for _, file := range step.Inbox {
		rig.Must(w.t, os.Remove(filepath.Join(w.Dir, file.Name)))
	}
}

// prepare does all that comes before a step's command.
func (w *walker) prepare(step script.Step) {
	for _, file := range step.Files {
		file.Text = w.Localized(w.expand(file.Text))
		w.write(file)
	}
	for _, file := range slices.Concat(step.Inbox, step.Inputs) {
		w.write(file)
	}
	for _, statement := range step.SourceSQL {
		w.notef("source> %s;", statement)
	}
	if len(step.SourceSQL) > 0 {
		w.sourceDatabase().Exec(w.t, step.SourceSQL...)
	}
	if len(step.SQL) > 0 {
		var statements []string
		for _, statement := range step.SQL {
			w.notef("sql> %s;", statement)
			statements = append(statements, w.expand(statement))
		}
		resume := w.Suspend()
		w.Exec(w.t, statements...)
		resume()
	}
	if len(step.Messages) > 0 {
		w.notef("topic> %s", strings.Join(step.Messages, "\ntopic> "))
		w.topic(script.InTopic).Produce(0, step.Messages...)
	}
}

func (w *walker) write(file script.File) {
	if old, err := os.ReadFile(filepath.Join(w.Dir, file.Name)); err == nil && string(old) == file.Text {
		return
	}
	w.Write(file.Name, file.Text)
	if utf8.ValidString(file.Text) && !strings.Contains(file.Text, "\x00") {
		fmt.Fprintf(&w.log, "$ cat %s\n%s", file.Name, file.Text)
	} else {
		w.notef("$ printf %%b %.2000q > %s", file.Text, file.Name)
	}
}

// expand fills in what package script leaves to the walk.
func (w *walker) expand(text string) string {
	for name, value := range map[string]func() string{
		script.Dir:       func() string { return w.Dir },
		script.Source:    w.sourceAddress,
		script.SourceEnv: w.sourceVariable,
		script.InTopic:   func() string { return strings.Trim(rig.TopicKeys(w.topic(script.InTopic)), "{}") },
		script.OutTopic:  func() string { return strings.Trim(rig.TopicKeys(w.topic(script.OutTopic)), "{}") },
	} {
		if strings.Contains(text, name) {
			text = strings.ReplaceAll(text, name, value())
		}
	}
	return text
}

func (w *walker) sourceDatabase() rig.Database {
	if w.source == nil {
		w.source = w.Source.NewDatabase(w.t).NewFolder(w.t)
	}
	return w.source.Database
}

func (w *walker) sourceAddress() string {
	if w.weather != nil {
		return w.weather.addressOf(w.sourceDatabase())
	}
	return w.sourceDatabase().Address
}

// sourceVariable has a password where the server would take any, so that the walk can look for it.
func (w *walker) sourceVariable() string {
	if w.sourceEnv == "" {
		w.sourceEnv = "SCD2C_WALK_" + rand.Text()
		address := strings.Replace(w.sourceAddress(), "://postgres@", "://postgres:"+password+"@", 1)
		rig.Must(w.t, os.Setenv(w.sourceEnv, address))
		w.t.Cleanup(func() { rig.Must(w.t, os.Unsetenv(w.sourceEnv)) })
	}
	return w.sourceEnv
}

func (w *walker) topic(name string) kafkatest.Topic {
	if _, has := w.topics[name]; !has {
		w.topics[name] = w.NewTopic()
	}
	return w.topics[name]
}

// execute carries out a step's command, and reports whether one undisturbed call did all of it.
func (w *walker) execute(step turn) (r rig.Result, wasCalm bool) {
	args := w.arguments(step.Step)
	line := strings.ReplaceAll(strings.Join(args, " "), w.Dir+"/", "")
	if step.Stdin != "" {
		line += " <<'END'\n" + step.Stdin + "END"
	}
	w.notef("$ scd2c %s", strings.ReplaceAll(line, w.Dir, "."))
	if w.weather != nil {
		return w.weather.execute(step, args)
	}
	return w.Call(step.Stdin, append(args, "--db", w.Address)...), true
}

func (w *walker) arguments(step script.Step) []string {
	args := strings.Fields(step.Command)
	if step.Subject != "" {
		args = append(args, filepath.Join(w.Dir, step.Subject))
	}
	args = append(args, step.Args...)
	if step.Undoes != nil {
		var batches []string
		for _, load := range step.Undoes {
			batches = append(batches, w.turnTo(step.Subject).batches[load]...)
		}
		args = append(args, "--batch", strings.Join(batches, ","))
	}
	if step.Known != nil {
		last := w.turnTo(step.Subject).lastBatch[step.KnownAfter]
		args = append(args, "--format", "jsonl", "--known-at", strconv.Itoa(last))
	}
	for _, file := range step.Inputs {
		args = append(args, filepath.Join(w.Dir, file.Name))
	}
	return args
}
