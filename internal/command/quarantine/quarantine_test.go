package quarantine

import (
	"encoding/json"
	"testing"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/state/store"
)

func TestAContextHoldsUntilTheNextAndIsKeptOnlyIfNeeded(t *testing.T) {
	var all Contexts
	for arrival, lossy := range []bool{false, false, true, true, false} {
		all.Add(int64(arrival), format.Context{Lossy: lossy})
	}
	if len(all.Contexts) != 3 || all.at(1, 0).Lossy || !all.at(3, 0).Lossy || all.at(9, 0).Lossy {
		t.Errorf("got %+v", all)
	}
	if !all.at(1, 1).Lossy {
		t.Error("a row can be read again under another epoch")
	}
	all.keepFor([]store.BadRow{{Arrival: 3}})
	if text, _ := json.Marshal(all); string(text) != `{"contexts":[{"arrival":2,"lossy":true}]}` {
		t.Errorf("got %s", text)
	}
}

func TestAKeyIsFoundByItsWords(t *testing.T) {
	const record = `7,"ADA  Lovelace",ada@example.org,--`
	for key, want := range map[string]bool{
		"ada lovelace": true, "Ada@Example.org": true, "7": true, "--": true,
		"love": false, "lovelace 7": false, "": false,
	} {
		if hasWords(record, key) != want {
			t.Errorf("%q: want %t", key, want)
		}
	}
}
