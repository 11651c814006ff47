package cli

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/scd2c/scd2c/internal/command/runner"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, command := range new(app).root().Commands() {
		if !strings.Contains(command.Example, "scd2c "+command.Name()) {
			t.Errorf("%s has no example", command.Name())
		}
		for line := range strings.Lines(command.Example) {
			line, _, _ = strings.Cut(line, "|")
			words := strings.Fields(line)
			if words[0] != "scd2c" {
				continue
			}
			found, rest, err := new(app).root().Find(words[1:])
			if err == nil {
				err = found.ParseFlags(rest)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestReferenceNamesEveryCommandAndFlag(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range new(app).root().Commands() {
		wanted := []string{"`" + command.Name()}
		command.InheritedFlags()
		command.Flags().VisitAll(func(flag *pflag.Flag) { wanted = append(wanted, "--"+flag.Name) })
		for _, text := range wanted {
			if !strings.Contains(string(page), text) {
				t.Errorf("docs/commands.md lacks %s, of %s", text, command.Name())
			}
		}
	}
}

func TestNotesHoldNoPasswordOrControlCharacter(t *testing.T) {
	var stderr strings.Builder
	code := Main(t.Context(), []string{"status", "flow.yaml", "mysql://me:s3cr@t@host/db"}, nil, io.Discard, &stderr)
	(&app{stderr: &stderr}).note("\x1b[2J")
	if got := stderr.String(); code != 2 || !strings.Contains(got, "mysql://me:***@host/db") ||
		!strings.HasSuffix(got, `\x1b[2J`+"\n") {
		t.Errorf("exit code %d, and %q", code, got)
	}
}

func TestProgress(t *testing.T) {
	var out strings.Builder
	at := runner.Progress{Batch: "a.csv", Doing: "reading", Done: 1, Total: 4}
	p := newProgress(&out)
	p.quietUntil = time.Now().Add(time.Hour)
	if p.show(at); out.Len() > 0 {
		t.Errorf("quick work shows %q", out.String())
	}
	p.quietUntil = time.Now().Add(-time.Second)
	if p.show(at); out.String() != "a.csv: reading, 25%\n" {
		t.Errorf("long work shows %q", out.String())
	}

	p.terminal, p.quietUntil = true, time.Now().Add(-time.Second)
	p.show(at)
	p.show(runner.Progress{Batch: strings.Repeat("folder/", 30) + "a.csv", Doing: "tag", Done: 1, Total: 2})
	last := out.String()[strings.LastIndexByte(out.String(), '\r')+1:]
	if !strings.Contains(last, "a.csv: tag  49%") || len([]rune(last)) >= 80 {
		t.Errorf("the bar ends as %q", last)
	}
}
