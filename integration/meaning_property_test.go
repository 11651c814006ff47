package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/story"
)

var (
	storyCount = flag.Int("stories", 6, "how many random flows TestRandomFlowsMatchTheModel plays on each engine")
	storySeed  = flag.Int("stories.from", 1, "the seed of the first")
)

func TestRandomFlowsMatchTheModel(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		for seed := *storySeed; seed < *storySeed+*storyCount; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				playStory(t, engine, story.New(seed))
			})
		}
	})
}

func playStory(t *testing.T, engine string, steps []story.Step) {
	f := rig.NewFlow(t, engine, "")
	f.KeepOpen()
	for i, step := range steps {
		if i == 0 || step.Spec != steps[i-1].Spec {
			t.Logf("the spec:\n%s", step.Spec)
			f.SetSpec(step.Spec)
		}
		t.Logf("%s %q\n%s", step.Command, step.Args, step.Input)
		playStep(t, f, step, i == 0)
		for _, table := range slices.Sorted(maps.Keys(step.Tables)) {
			if got, want := storyLines(t, f.Show(strings.Fields(table)...)), step.Tables[table]; !slices.Equal(got, want) {
				t.Fatalf("show %s gave\n%s\nwant\n%s", table, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
		f.Do("verify")
	}
}

func playStep(t *testing.T, f *rig.Flow, step story.Step, tryFirst bool) {
	if step.Command != "run" {
		f.Do(step.Command, step.Args...)
		return
	}
	args := append(step.Args, f.Write("batch.jsonl", step.Input))
	if step.Refusal != "" {
		if r := f.Try("run", args...); r.Code != 1 || !strings.Contains(r.Stderr, step.Refusal) {
			t.Fatalf("got %+v, want a refusal with %s", r, step.Refusal)
		}
		return
	}
	if tryFirst {
		f.Do("run", append(args, "--dry-run")...)
	}
	var summary struct {
		Version   string
		TooOld    int `json:"too_old"`
		Forgotten int
	}
	rig.Must(t, json.Unmarshal([]byte(f.Do("run", args...)), &summary))
	if summary.Version == "" && (summary.TooOld != step.TooOld || summary.Forgotten != step.Forgotten) {
		t.Fatalf("counted %+v, want %d too old and %d forgotten", summary, step.TooOld, step.Forgotten)
	}
}

func storyLines(t *testing.T, shown []string) (lines []string) {
	for _, text := range shown {
		var cells map[string]json.RawMessage
		rig.Must(t, json.Unmarshal([]byte(text), &cells))
		row := model.Row{}
		for column, cell := range cells {
			if string(cell) != "null" {
				row[column] = strings.Trim(string(cell), `"`)
			}
		}
		lines = append(lines, story.Line(row))
	}
	slices.Sort(lines)
	return lines
}
