package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
)

// note prints a message. It is the one way to standard error, so no password or control character gets there.
func (a *app) note(message string) {
	a.print(a.stderr, render.Printable(render.WithoutPasswords(a.withCallFlags(message)), "\n"))
}

// say prints a result.
func (a *app) say(format string, args ...any) {
	a.print(a.stdout, render.Printable(fmt.Sprintf(format, args...), "\n"))
}

func (a *app) sayJSON(v any) {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err) // only structs of numbers and text come here
	}
	a.print(a.stdout, string(text))
}

func (a *app) print(to io.Writer, line string) {
	a.printing.Lock()
	defer a.printing.Unlock()
	a.progress.clear()
	fmt.Fprintln(to, line)
}

// origin is what a line of JSON adds in a folder, and under --follow.
type origin struct {
	Flow string `json:"flow,omitempty"`
	Time string `json:"time,omitempty"`
}

func (a *app) origin() (o origin) {
	if a.inFolder {
		o.Flow = a.flow
	}
	if a.timed {
		o.Time = timestamp()
	}
	return o
}

// fail tells of the error that a call or one of its flows ended with, if there is one.
func (a *app) fail(err error) {
	if _, told := errors.AsType[toldError](err); err == nil || told {
		return
	}
	if _, located := errors.AsType[diag.List](err); located || a.inFolder {
		a.note(err.Error())
	} else {
		a.note("scd2c: " + err.Error())
	}
	// A check has put what it found in its own line.
	if _, told := errors.AsType[folderError](err); !a.json || told || diag.ExitCode(err) == diag.Different {
		return
	}
	batch, _ := errors.AsType[runner.BatchError](err)
	a.sayJSON(struct {
		Status string `json:"status"`
		origin
		Source   string `json:"source,omitempty"`
		Error    string `json:"error"`
		ExitCode int    `json:"exit_code"`
	}{"failed", origin{a.flow, a.origin().Time}, render.WithoutPasswords(batch.Source), render.WithoutPasswords(a.withCallFlags(err.Error())), diag.ExitCode(err)})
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

// prefixed starts each line with a text. A write must be whole lines, and is never mixed with another under the same lock.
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
