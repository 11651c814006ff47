package commands

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/cli"
	"github.com/scd2c/scd2c/internal/spec"
)

// docs/architecture.md says what each kind of fenced block means to these tests.
var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	namedYAML   = regexp.MustCompile(`^# (added to )?(\S+\.yaml)\n`)
	shownFile   = regexp.MustCompile(`^cat ([\w./-]+)$`)
	docLink     = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	docHeading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	docCommand  = regexp.MustCompile(`(?m)(?:^|\| )scd2c ([^|#>\\\n]*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	failure     = regexp.MustCompile(`^(scd2c|\S+\.yaml:\d+:\d+): `)
	namedPage   = regexp.MustCompile(`\bdocs/[\w/-]+\.md`)
)

const (
	repository = "../../"
	readme     = repository + "README.md"
	manual     = repository + "docs/"
	index      = manual + "README.md"
)

func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/README.md"} {
		pages, err := filepath.Glob(repository + pattern)
		if err != nil || len(pages) == 0 {
			t.Fatalf("found no %s: %v", pattern, err)
		}
		for _, path := range pages {
			t.Run(strings.TrimPrefix(path, repository), func(t *testing.T) { test(t, path, rig.ReadFile(t, path)) })
		}
	}
}

func TestDocsLinks(t *testing.T) {
	contents := rig.ReadFile(t, index)
	eachPage(t, func(t *testing.T, path, text string) {
		name, inManual := strings.CutPrefix(path, manual)
		if inManual && path != index && !strings.Contains(contents, "("+name+")") {
			t.Error("docs/README.md does not list it")
		}
		for _, link := range docLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			to := path
			if link[1] != "" {
				to = filepath.Join(filepath.Dir(path), link[1])
			}
			if _, err := os.Stat(to); err != nil {
				t.Error(err)
			} else if link[2] != "" && !slices.Contains(docAnchors(rig.ReadFile(t, to)), link[2]) {
				t.Errorf("%s has no heading for #%s", to, link[2])
			}
		}
	})
}

// Messages and comments send their readers to pages too.
func TestDocsThatTheCodeNamesExist(t *testing.T) {
	source := os.DirFS(repository)
	rig.Must(t, fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasSuffix(path, ".go") && !strings.HasPrefix(path, "scripts/") {
			return err
		}
		for _, page := range namedPage.FindAllString(rig.ReadFile(t, repository+path), -1) {
			if _, err := fs.Stat(source, page); err != nil {
				t.Errorf("%s names %s, which is not there", path, page)
			}
		}
		return nil
	}))
}

func docAnchors(text string) (anchors []string) {
	for _, heading := range docHeading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestDocsSpecsAndFlags(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			switch kind, body := block[1], block[2]; {
			case kind == "yaml" && namedYAML.MatchString(body) && strings.Contains(body, "\nfrom:"):
				// It needs the specs that it names, which TestDocsRun has.
			case kind == "yaml" && strings.Contains("\n"+body, "\ntarget:"):
				s, err := spec.Parse("flow.yaml", []byte(body))
				if err == nil && s.HasColumns() {
					_, err = s.Resolve(spec.Known{})
				}
				if err != nil {
					t.Errorf("%s\n%v", body, err)
				}
			case kind == "sh":
				for _, command := range docCommand.FindAllStringSubmatch(body, -1) {
					var stderr strings.Builder
					arguments := append(strings.Fields(command[1]), "--help")
					if cli.Main(t.Context(), arguments, nil, io.Discard, &stderr) != 0 {
						t.Errorf("%s\n%s", command[0], stderr.String())
					}
				}
			}
		}
	})
}

func TestDocsRun(t *testing.T) {
	rig.OnEachDriver(t)
	t.Parallel()
	eachPage(t, func(t *testing.T, path, text string) {
		if !strings.Contains(text, "```console\n") {
			return
		}
		if path != readme && path != manual+"getting-started.md" {
			rig.Slow(t)
		}
		t.Parallel()
		// The stories try the commands on every engine. A page adds to that only with SQL of the reader's own.
		var only, env []string
		if path != readme && !strings.Contains(text, "```sql\n") {
			only = []string{rig.DuckDB}
		}
		if strings.Contains(text, "\n$ dbt ") { // its profile is for one engine
			only, env = []string{rig.DuckDB}, rig.DBTEnv(t)
		}
		rig.Each(t, func(t *testing.T, engine string) {
			r := docReader{t, t.TempDir(), rig.NewDatabase(t, engine), append(os.Environ(), env...)}
			if path == readme {
				rig.Must(t, os.CopyFS(r.dir, os.DirFS(repository+"examples/late-event")))
			}
			readers := map[string]func(string){"yaml": r.yaml, "console": r.console, "sql": r.sql}
			for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
				if follow := readers[block[1]]; follow != nil {
					follow(block[2])
				}
			}
		}, only...)
	})
}

// docReader does what a page shows, in an empty folder.
type docReader struct {
	t   *testing.T
	dir string
	db  rig.Database
	env []string
}

func (r docReader) yaml(body string) {
	if name := namedYAML.FindStringSubmatch(body); name != nil {
		path := filepath.Join(r.dir, name[2])
		if name[1] != "" {
			body = rig.ReadFile(r.t, path) + body
		}
		r.write(name[2], body)
	}
}

func (r docReader) write(name, text string) {
	path := filepath.Join(r.dir, name)
	rig.Must(r.t, os.MkdirAll(filepath.Dir(path), 0o777))
	rig.Must(r.t, os.WriteFile(path, []byte(text), 0o666))
}

func (r docReader) console(body string) {
	for _, exchange := range regexp.MustCompile(`(?m)^\$ `).Split(body, -1)[1:] {
		line, want, _ := strings.Cut(exchange, "\n")
		if name := shownFile.FindStringSubmatch(line); name != nil {
			if _, err := os.Stat(filepath.Join(r.dir, name[1])); err != nil {
				r.write(name[1], want)
			}
		}
		command := exec.Command("bash", "-o", "pipefail", "-c", line)
		command.Dir, command.Env = r.dir, append(slices.Clip(r.env), "SCD2C_DB="+r.db.Address)
		got, err := command.CombinedOutput()
		meantToFail := failure.MatchString(want)
		if (err != nil) != meantToFail || !showsAs(string(got), want) {
			r.t.Fatalf("$ %s\n%s(%v)\nthe page shows:\n%s", line, got, err, want)
		}
	}
}

// showsAs lets ... stand for any text within a line, and on a line of its own for any lines.
func showsAs(got, shown string) bool {
	wildcards := strings.NewReplacer("\n\\.\\.\\.\n", "\n(?s:.*)", `\.\.\.`, ".*")
	pattern := wildcards.Replace(regexp.QuoteMeta("\n" + shown))
	return regexp.MustCompile(`\A` + pattern + `\z`).MatchString("\n" + got)
}

func (r docReader) sql(body string) {
	if r.db.Engine == rig.Postgres { // as docs/postgres.md tells its reader to
		respell := strings.NewReplacer("__START_AT", `"__START_AT"`, "__END_AT", `"__END_AT"`, "DATETIME", "TIMESTAMP")
		body = respell.Replace(body)
	}
	statements := strings.Split(body, ";\n")
	var rows []string
	for _, statement := range statements[:len(statements)-1] {
		rows = r.db.Query(r.t, statement)
	}
	var got strings.Builder
	for _, row := range rows {
		got.WriteString("-- " + strings.ReplaceAll(row, "|", " | ") + "\n")
	}
	if want := statements[len(statements)-1]; want != "" && got.String() != want {
		r.t.Fatalf("%sgives:\n%s", body, got.String())
	}
}

func TestTheStarSchemasReportFollowsALateEventAndItsUndo(t *testing.T) {
	rig.Slow(t) // it links a program with DuckDB
	t.Parallel()
	blocks := fencedBlock.FindAllStringSubmatch(rig.ReadFile(t, repository+"examples/star-schema/README.md"), -1)
	before, after := blocks[1][2], blocks[2][2]
	out := rig.Go(t, "../..", nil, "run", "./examples/star-schema")
	reports := strings.Split(out, "$ scd2c show flows/fact_orders.yaml month_end\n")[1:]
	if !slices.EqualFunc(reports, []string{before, after, before}, strings.HasPrefix) ||
		!strings.Contains(out, "late.csv: batch 2: 1 event read, 1 late") {
		t.Fatalf("got\n%s", out)
	}
}

func TestTheReadmesExampleRunsAgainAndAgain(t *testing.T) {
	rig.Slow(t) // it links a program with DuckDB
	t.Parallel()
	_, shown, _ := strings.Cut(rig.ReadFile(t, readme), "$ scd2c show flow.yaml\n")
	table, _, _ := strings.Cut(shown, "```")
	for range 2 {
		out := rig.Go(t, "../..", nil, "run", "./examples/late-event")
		countsLate := strings.Contains(out, "late.csv: batch 2: 1 event read, 1 late")
		if table == "" || !strings.HasSuffix(out, table) || !countsLate {
			t.Fatalf("got\n%s", out)
		}
	}
}
