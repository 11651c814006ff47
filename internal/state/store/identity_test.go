package store

import (
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/sql/program"
)

var digest = strings.Repeat("0123456789abcdef", 4)

func TestTheStoredFormsOfAnIdentity(t *testing.T) {
	snapshot := Identity{Digest: digest, Version: "2025-03-04"}
	placed := digest[:32] + "@aaaaaaaaaaa/-----------"
	for _, c := range []struct {
		identity    Identity
		content, id string
	}{
		{Identity{Digest: digest}, digest, digest},
		{Identity{Digest: digest, Name: "monday"}, digest, "monday"},
		{Identity{Digest: digest, Place: "aaaaaaaaaaa"}, placed, placed},
		{snapshot, digest, "snapshot 2025-03-04 0123456789abcdef"},
		{Identity{Digest: digest, Version: AnyVersion, Name: "monday"}.LeavingOut([]string{"1", "2"}), digest,
			"snapshot set 0123456789abcdef without 17f8af97ad4a7f76"},
	} {
		if content, id := c.identity.Content(), c.identity.FreeID(nil, nil); content != c.content || id != c.id {
			t.Errorf("%+v has the content %q and the id %q", c.identity, content, id)
		}
	}
}

func TestATagThatEitherBatchLacksIsNotCompared(t *testing.T) {
	tagged := Identity{Digest: digest, Place: "aaaaaaaaaaa", Settings: "bbbbbbbbbbb"}
	for content, want := range map[string][2]bool{ // SameInput, Same
		digest:                                   {true, true}, // as format 1 stored it
		Unfinished(digest):                       {true, true},
		Unfinished(tagged.Content()):             {true, true},
		digest[:32] + "@-----------/bbbbbbbbbbb": {true, true},
		digest[:32] + "@aaaaaaaaaaa/ccccccccccc": {true, false},
		digest[:32] + "@ccccccccccc/bbbbbbbbbbb": {false, false},
		"f" + digest[1:]:                         {false, false},
	} {
		if got := [2]bool{tagged.SameInput(content), tagged.Same(content)}; got != want {
			t.Errorf("%s: got %v, want %v", content, got, want)
		}
	}
}

func TestThePlaceCountsOnlyWhereArrivalDoes(t *testing.T) {
	var f flow.Flow
	content := func(name, path string) string {
		return Identity{Digest: digest, Name: name}.DecodedFrom(&f, []string{path}).Content()
	}
	if content("", "a.csv") != digest {
		t.Errorf("got %s", content("", "a.csv"))
	}
	f.LastWins = true
	if content("", "a.csv") == content("", "b.csv") || content("", "a.csv") != content("", "in/../a.csv") {
		t.Error("files must differ by their paths, however those are spelled")
	}
	if content("monday", "a.csv") != digest {
		t.Error("a named batch has a place")
	}
}

func TestAnIDIsFreeUntilALoadEnds(t *testing.T) {
	i := Identity{Digest: digest, Name: "monday"}
	slice := Entry{Batch: 1, ID: SliceID("monday", 0, 2), Content: Unfinished(digest)}
	whole := Entry{Batch: 2, ID: "monday", Content: digest}
	undone := Undos{{Batch: 3, Of: program.Batches{{First: 1, Last: 1}}}}
	got := []string{
		i.FreeID([]Entry{slice}, nil), i.FreeID([]Entry{slice}, undone), i.FreeID([]Entry{slice, whole}, nil),
		i.FreeID([]Entry{whole, {Batch: 3, ID: "monday+2", Content: digest}}, nil),
	}
	if strings.Join(got, " ") != "monday monday+2 monday+2 monday+3" {
		t.Errorf("got %q", got)
	}
}

func TestASplitSnapshotCarriesOnOnlyFromTheLatestBatch(t *testing.T) {
	i := Identity{Digest: digest, Version: "7"}
	const start = "snapshot 7 0123456789abcdef after "
	own := &Entry{Batch: 5, ID: SliceID(start+"4", 0, 4), Content: Unfinished(digest)}
	for last, want := range map[*Entry]string{nil: "0", own: "4", {Batch: 6, ID: "other", Content: digest}: "6"} {
		if got := i.SnapshotSlicesName(last); got != start+want {
			t.Errorf("after %+v: got %q", last, got)
		}
	}
	if !own.IsPartial() || own.SnapshotVersion() != "7" {
		t.Errorf("%q is no slice of version 7", own.ID)
	}
}
