package binlog

import (
	"fmt"
	"strings"
	"testing"
)

const (
	a = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	b = "9d6c1f2e-0000-11e1-9e33-c80aa9429562"
)

func parsed(t *testing.T, text string) position {
	t.Helper()
	p, err := parsePosition(strings.NewReplacer("A", a, "B", b).Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPositionsAreSets(t *testing.T) {
	for _, c := range []struct{ p, q, earliest, latest string }{
		{"A:1-5", "A:1-7", "A:1-5", "A:1-7"},
		{"A:1-3:7", "A:2-6", "A:2-3", "A:1-7"},
		{"B:1,\nA:1-2", "A:1-9", "A:1-2", "A:1-9,B:1"},
		{"A:1-2:tag:1-4:_x:9", "A:tag:3-5", "A:tag:3-4", "A:1-2,A:tag:1-5,A:_x:9"},
		{"A:1", "B:1", "", "A:1,B:1"},
		{"0-1-9,7-1-2", "0-2-10", "0-1-9", "0-2-10,7-1-2"},
		{"", "0-1-1", "none", "0-1-1"},
	} {
		p, q, earliest, latest := parsed(t, c.p), parsed(t, c.q), parsed(t, c.earliest), parsed(t, c.latest)
		for _, pair := range [][2]position{{p, q}, {q, p}} {
			p, q := pair[0], pair[1]
			got := fmt.Sprint(p.Earliest(q), p.Latest(q), p.Has(q), parsed(t, p.String()))
			if want := fmt.Sprint(earliest, latest, p.String() == latest.String(), p); got != want {
				t.Errorf("%s and %s give %s, not %s", p, q, got, want)
			}
		}
	}
}

func TestOtherTextIsNoPosition(t *testing.T) {
	for _, text := range []string{"0/16B3748", "0-1-x", a, a + ":", a + ":1-x"} {
		if p, err := parsePosition(text); err == nil {
			t.Errorf("%q is read as %s", text, p)
		}
	}
}
