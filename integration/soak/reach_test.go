package soak

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// reachSeeds is how many walks must be enough to reach everything.
const reachSeeds = 150

// logins need a broker or a registry that asks for one, which a walk does not have. internal/remote/kafka and
// internal/source/kafka test them.
var logins = []string{
	"sasl", "user_env", "password_env", "ca_file", "registry", "registry_user_env", "registry_password_env",
}

// schema is a node of the spec's JSON Schema.
type schema struct {
	Properties map[string]*schema
	Entry      *schema `json:"additionalProperties"` // of a map whose names are the user's
}

func (s *schema) UnmarshalJSON(text []byte) error {
	type plain schema
	if text[0] != '{' { // true or false
		return nil
	}
	return json.Unmarshal(text, (*plain)(s))
}

// keys lists the paths of the keys below a node, with * for a name of the user's.
func (s *schema) keys(path string) (keys []string) {
	for name, below := range s.Properties {
		keys = append(append(keys, path+name), below.keys(path+name+".")...)
	}
	if s.Entry != nil {
		keys = append(keys, s.Entry.keys(path+"*.")...)
	}
	return keys
}

// reach takes the keys that a part of a spec has out of a set.
func (s *schema) reach(path string, node any, left map[string]bool) {
	entries, _ := node.(map[string]any)
	for name, value := range entries {
		if below := s.Properties[name]; below != nil {
			delete(left, path+name)
			below.reach(path+name+".", value, left)
		} else if s.Entry != nil {
			s.Entry.reach(path+"*.", value, left)
		}
	}
}

func TestTheWalkReachesEverySpecKeyAndCommand(t *testing.T) {
	t.Parallel()
	var spec schema
	rig.Must(t, json.Unmarshal([]byte(rig.ReadFile(t, "../../internal/spec/flow.schema.json")), &spec))
	left := map[string]bool{}
	for _, key := range spec.keys("") {
		if _, last, _ := strings.Cut(key, "kafka."); !slices.Contains(logins, last) {
			left[key] = true
		}
	}
	completions := rig.Spawn(t, nil, "scd2c", "__complete", "").Result().Stdout
	for line := range strings.Lines(completions) {
		if command, _, isCommand := strings.Cut(line, "\t"); isCommand {
			left["scd2c "+command] = true
		}
	}
	if !left["scd2c run"] || !left["sinks.*.kafka.topic"] {
		t.Fatalf("the lists are not whole: %v", left)
	}
	filled := strings.NewReplacer(script.InTopic, "brokers: b, topic: t", script.OutTopic, "brokers: b, topic: t")
	for seed := uint64(0); seed < reachSeeds && len(left) > 0; seed++ {
		for _, story := range storiesOf(t, rig.Postgres, seed, "dim,star,live") {
			for _, step := range story.Steps {
				delete(left, "scd2c "+strings.Fields(step.Command)[0])
				for _, file := range step.Files {
					var document any
					rig.Must(t, yaml.Unmarshal([]byte(filled.Replace(file.Text)), &document))
					spec.reach("", document, left)
				}
			}
		}
	}
	if len(left) > 0 {
		t.Errorf("%d walks never reach %q; add them to integration/internal/scenario",
			reachSeeds, slices.Sorted(maps.Keys(left)))
	}
}
