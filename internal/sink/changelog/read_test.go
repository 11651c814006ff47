package changelog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sink"
)

func TestRowsOfOneIdentityArePaired(t *testing.T) {
	var got []string
	text := func(row []value.Value) string {
		if row == nil {
			return "none"
		}
		return row[1].Text
	}
	p := pairer{shown: []int{0, 1}, identity: []int{0}, each: func(c sink.Change) error {
		got = append(got, fmt.Sprintf("%s>%s", text(c.Old), text(c.New)))
		return nil
	}}
	for line := range strings.FieldsSeq("1,Ann,false 1,Anna,true 2,Bo,false 2,Bo,true 3,Cy,true 4,Di,false") {
		cells := strings.Split(line, ",")
		if err := p.add([]value.Value{value.Of(cells[0]), value.Of(cells[1]), value.Of(cells[2])}); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.flush(); err != nil || !slices.Equal(got, []string{"Ann>Anna", "none>Cy", "Di>none"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRowIDsTellNullFromEmptyAndOneSplitFromAnother(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range [][]value.Value{
		{{}, value.Of("")}, {value.Of(""), {}}, {value.Of("a,"), value.Of("b")}, {value.Of("a"), value.Of(",b")},
	} {
		seen[rowID(row, []int{0, 1})] = true
	}
	if len(seen) != 4 {
		t.Errorf("four rows have %d ids", len(seen))
	}
}
