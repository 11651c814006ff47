package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

// note prints a message. It is the one way to standard error, so no password or control character gets there.
func (a *app) note(message string) {
	a.print(a.stderr, render.Printable(a.forCaller(message), "\n"))
}

func (a *app) forCaller(message string) string {
	return render.WithoutPasswords(a.withCallFlags(message))
}

// idle says why a command has no result.
func (a *app) idle(why string) error {
	a.note(why)
	if a.json {
		a.sayJSON(a.head(statusIdle))
	}
	return nil
}

// withCallFlags has each command that a message suggests for the spec reach the same flow as this call.
// The packages that write such hints know the spec's path, but not how they were called.
func (a *app) withCallFlags(message string) string {
	if a.specPath == "" {
		return message
	}
	arguments := render.ShellWord(a.specPath)
	if a.db != "" {
		arguments += " --db " + render.ShellWord(a.db)
	}
	for _, name := range slices.Sorted(maps.Keys(a.vars)) {
		if value, set := os.LookupEnv(spec.EnvName(name)); set && value == a.vars[name] { // it may be a secret
			arguments += " --env-var " + render.ShellWord(name)
		} else {
			arguments += " --var " + render.ShellWord(name+"="+a.vars[name])
		}
	}
	// The path may be -, with which flags begin too.
	command := regexp.MustCompile(`(\bscd2c [a-z]+ )` + regexp.QuoteMeta(a.specPath) + `([^\w-]|$)`)
	return command.ReplaceAllString(message, "${1}"+strings.ReplaceAll(arguments, "$", "$$")+"${2}")
}

// say prints a result.
func (a *app) say(format string, args ...any) {
	a.print(a.stdout, render.Printable(fmt.Sprintf(format, args...), "\n"))
}

// write prints a result as it is, unless there is an error.
func (a *app) write(text string, err error) error {
	if err == nil {
		_, err = io.WriteString(a.stdout, text)
	}
	return err
}

func (a *app) print(to io.Writer, line string) {
	a.printing.Lock()
	defer a.printing.Unlock()
	a.progress.clear()
	fmt.Fprintln(to, line)
}

// fail tells of the error that a call or one of its flows ended with, if there is one and it is news.
func (a *app) fail(err error) (told bool) {
	if err == nil || a.standing != nil && a.standing.Error() == err.Error() {
		return false
	}
	a.standing = err
	if _, located := errors.AsType[diag.List](err); located || a.inFolder() {
		a.note(err.Error())
	} else {
		a.note("scd2c: " + err.Error())
	}
	if a.json && diag.ExitCode(err) != diag.Different { // a check has its findings in its own line
		a.sayJSON(a.failure(err))
	}
	return true
}

// noFlowYet lets a command that only looks succeed, with a message, on a flow without batches.
func (a *app) noFlowYet(err error) error {
	if errors.Is(err, session.ErrNoFlow) {
		a.note(err.Error())
		return nil
	}
	return err
}

func timestamp() string { return time.Now().UTC().Format("2006-01-02T15:04:05.000Z") }

// addTimes starts each line from now on with the time. A line of JSON gets it as a field.
func (a *app) addTimes() {
	var printing sync.Mutex
	now := func() string { return timestamp() + " " }
	a.timed, a.stderr = true, (prefixed{a.stderr, &printing, now})
	if !a.json {
		a.stdout = prefixed{a.stdout, &printing, now}
	}
}

// prefixed starts each line with a text. A write must be whole lines, and is never mixed with another under the same
// lock.
type prefixed struct {
	to     io.Writer
	lock   *sync.Mutex
	prefix func() string
}

func (p prefixed) Write(text []byte) (int, error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	var out []byte
	prefix := p.prefix()
	for line := range bytes.Lines(text) {
		out = append(append(out, prefix...), line...)
	}
	if _, err := p.to.Write(out); err != nil {
		return 0, err
	}
	return len(text), nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
