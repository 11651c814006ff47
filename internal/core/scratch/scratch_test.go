package scratch

import (
	"os"
	"strings"
	"testing"
)

func TestAFileCanBeOpenedAgainAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	file, err := Create()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.WriteString("rows"); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(file.Path()); err != nil || string(text) != "rows" {
		t.Errorf("got %q, %v", text, err)
	}
	file.Discard()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
	t.Setenv("TMPDIR", dir+"/missing")
	if _, err := Create(); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
}
