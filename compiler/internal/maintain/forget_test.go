package maintain

import (
	"regexp"
	"testing"
)

func TestAPathNamesAValueOnlyAsAWhole(t *testing.T) {
	for _, c := range []struct {
		value, path string
		want        bool
	}{
		{"7", "in/id=7/a.csv", true},
		{"7", "in/id=77/a.csv", false},
		{"7", "in/7.csv", false},
		{"ann@example.org", "in/ann%40example.org.csv", true},
		{"ann@example.org", "in/joann@example.org.csv", false},
		{"Ann Lee", "Ann+Lee/a.csv", true},
	} {
		if got := regexp.MustCompile(inPath("id", c.value)).MatchString(c.path); got != c.want {
			t.Errorf("%q in %q: got %t", c.value, c.path, got)
		}
	}
}
