package model

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

// feed reads events of the key k, written as WHAT@SEQUENCE or WHAT@SEQUENCE@TIME.
// WHAT is "delete", "truncate" or name/city, with "-" for NULL. A sequence's fields are joined by dots.
func feed(text string) (events []Event) {
	for word := range strings.FieldsSeq(text) {
		fields := strings.Split(word+"@0", "@")
		event := Event{Key: "k", Values: Row{}}
		event.Time, _ = strconv.ParseInt(fields[2], 10, 64)
		for field := range strings.SplitSeq(fields[1], ".") {
			n, _ := strconv.ParseInt(field, 10, 64)
			event.Sequence = append(event.Sequence, n)
		}
		for i, text := range strings.Split(fields[0], "/") {
			if text != "-" {
				event.Values[[]string{"name", "city"}[i]] = text
			}
		}
		switch fields[0] {
		case "delete":
			event.Action = Delete
		case "truncate":
			event.Action, event.Key = Truncate, ""
		}
		events = append(events, event)
	}
	return events
}

func show(history []Version, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, v := range history {
		word, end := v.Values["name"], strconv.FormatInt(v.End, 10)
		if city, present := v.Values["city"]; present {
			word += "/" + city
		}
		if v.Current {
			end = ""
		}
		words = append(words, fmt.Sprintf("%s[%d,%s)", word, v.Start, end))
	}
	return strings.Join(words, " ")
}

func TestHistory(t *testing.T) {
	stored, name, city := []string{"name", "city"}, []string{"name"}, []string{"city"}
	var (
		plain    = Flow{Stored: stored, Tracked: name}
		last     = Flow{Stored: stored, Tracked: name, LastWins: true, Timed: true}
		updates  = Flow{Stored: stored, Tracked: name, DeleteTie: "upsert"}
		timed    = Flow{Stored: stored, Tracked: name, Timed: true}
		partial  = Flow{Stored: stored, Tracked: stored, IgnoreNull: city, Unavailable: "?"}
		filtered = Flow{Stored: stored, Tracked: name, Where: func(r Row) bool { return r["city"] != "test" }}
		waiting  = Flow{
			Stored: stored, Tracked: name, IgnoreNull: city, Inherits: true,
			Where: func(r Row) bool { return r["city"] == "a" },
		}
		scd1 = Flow{Stored: stored, SCD1: true, IgnoreNull: city}
	)
	const conflict = `key "k" has upserts at [1] that differ in ["city"]`
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		flow       Flow
		feed, want string
	}{
		{plain, "Ann/a@5 Ann/b@10 Ann/c@15 Cy@20", "Ann/c[5,20) Cy[20,)"},
		{plain, "Ann/a@5 Ann/b@10 Ann/c@15 Cy@20 Bo@12", "Ann/b[5,12) Bo[12,15) Ann/c[15,20) Cy[20,)"},
		{plain, "delete@1 Ann@2 delete@3 delete@4 Ann@5", "Ann[2,3) Ann[5,)"},
		{plain, "-@1 -@2 @3 a@4 A@5", "[1,3) [3,4) a[4,5) A[5,)"},
		{plain, "Ann@1.9 Bo@1.10 Cy@2.0", "Ann[1,1) Bo[1,2) Cy[2,)"},
		{plain, "Ann@1 Ann@1 Bo@2 delete@2", "Ann[1,2)"},
		{updates, "Ann@1 delete@2 Ann@2 delete@3 Bo@3 delete@4", "Ann[1,3) Bo[3,4)"},
		{plain, "Ann/a@1 Ann@1 Bo@2", conflict},
		{plain, "Ann/a@1 Ann/b@1 delete@1", conflict},
		{plain, "Ann@1 truncate@2 Ann@3 truncate@3 truncate@5", "Ann[1,2) Ann[3,5)"},
		{last, "Ann@1@9 Bo@1@7 delete@2@8 Cy@2@8 Di@3@9 delete@3@9", "Bo[7,8) Cy[8,9)"},
		{timed, "Ann@1@50 Bo@2@40 Bo@3@70 Cy@4@60", "Ann[50,50) Bo[50,70) Cy[70,)"},
		{timed, "Ann@1@10 Ann@1@20 Bo@2@90 delete@2@30 delete@2@40", "Ann[20,40)"},
		{timed, "truncate@1@50 Ann@2@10 truncate@3@99 delete@3@60 Bo@4@0", "Ann[50,60) Bo[60,)"},
		{partial, "Ann/a@1 Ann@2 Bo@3 delete@4 Bo@5", "Ann/a[1,3) Bo/a[3,4) Bo[5,)"},
		{partial, "Ann/a@1 Bo@3 Ann/b@2", "Ann/a[1,2) Ann/b[2,3) Bo/b[3,)"},
		{partial, "Ann/a@1 ?/b@2 -/?@3 truncate@4 ?/c@5", "Ann/a[1,2) Ann/b[2,3) /b[3,4) /c[5,)"},
		{filtered, "Ann@1 Ann/test@2 Ann@3 Ann/test@4 Ann/a@4", "Ann[1,2) Ann[3,4)"},
		{waiting, "Ann/a@1 Bo@2 Bo/b@3 Cy@4 Di/a@5", "Ann/a[1,2) Bo/a[2,3) Di/a[5,)"},
		{scd1, "Ann/a@1 Bo@2", "Bo/a[0,)"},
		{scd1, "Ann@1 delete@2", ""},
		{scd1, "Ann/a@1 Bo/a@1 Cy@2", "Cy/a[0,)"},
		{scd1, "Ann/a@1 Ann/b@1 Cy/c@2", "Cy/c[0,)"},
		{scd1, "Ann/a@1 Ann/b@1 delete@2 Cy@3", "Cy[0,)"},
		{scd1, "Ann/a@1 Ann/b@1 Cy@2", conflict},
		{scd1, "Ann/a@1 Ann/b@1", conflict},
	} {
		events := feed(c.feed)
		for range 20 {
			if got := show(c.flow.History(events)); got != c.want {
				t.Errorf("%s: got %s, want %s", c.feed, got, c.want)
				break
			}
			if !c.flow.LastWins { // neither order nor repeats may matter
				events = append(events, events[random.IntN(len(events))])
				random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			}
		}
	}
}

func TestSnapshots(t *testing.T) {
	ann, bo := Row{"name": "Ann"}, Row{"name": "Bo"}
	flow := Flow{Stored: []string{"name"}, Tracked: []string{"name"}}
	got := show(flow.History(Flow{}.Events([]Snapshot{
		{Version: 4, Rows: map[string]Row{"1": ann}},
		{Version: 1, Rows: map[string]Row{"1": ann}},
		{Version: 3, Rows: map[string]Row{"1": bo}},
		{Version: 2, Rows: map[string]Row{"1": ann, "2": bo}},
		{Version: 3, Rows: map[string]Row{"2": bo}},
	})))
	if want := "Ann[1,3) Ann[4,) Bo[2,4)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGroupBy(t *testing.T) {
	history := []Version{{Values: Row{"city": "closed", "spend": "1"}}}
	for _, row := range []Row{
		{"city": "a", "spend": "9.5"}, {"city": "a", "spend": "10"}, {"city": "a", "spend": "10"},
		{"city": "a"}, {"city": "A"}, {"spend": "-1"},
	} {
		history = append(history, Version{Values: row, Current: true})
	}
	measure := func(groups []Group) (text string) {
		for _, g := range groups {
			text += fmt.Sprintln(g.By, len(g.Rows), g.Count("spend"), g.CountDistinct("spend"),
				g.Sum("spend"), g.Avg("spend"), g.Min("spend"), g.Max("spend"))
		}
		return text
	}
	none := func(Row) bool { return false }
	got := measure(GroupBy(history, nil, "city")) + measure(GroupBy(history, none, "city")) +
		measure(GroupBy(history, none))
	want := `{city="a"} 4 3 2 59/2 59/6 19/2 10/1
{city="A"} 1 0 0 <nil> <nil> <nil> <nil>
{} 1 1 1 -1/1 -1/1 -1/1 -1/1
{} 0 0 0 <nil> <nil> <nil> <nil>
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
