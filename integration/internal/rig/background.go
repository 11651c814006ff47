package rig

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/scd2c/scd2c/internal/cli"
)

// patience only ends a test that would otherwise hang.
const patience = 5 * time.Minute

// Until waits for a condition.
func Until(t T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Transcript is text that one goroutine writes while another reads it.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *Transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

// Note adds a line.
func (s *Transcript) Note(line string) { _, _ = s.Write([]byte(line + "\n")) }

func (s *Transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Background is a process that the test started, and that ends with it.
type Background struct {
	Stdin          io.WriteCloser
	Stdout, Stderr Transcript

	t       T
	command *exec.Cmd
	ended   chan struct{}
}

// DuckDBThreads is the one variable from which DuckDB takes its number of threads.
const DuckDBThreads = "SLURM_CPUS_ON_NODE"

// Main runs a package's tests with the program on PATH as scd2c.
func Main(m *testing.M) {
	// A caller of DuckDB spins while another thread has its task, which on small tables is up to a quarter of the work.
	if !exhaustive() {
		_ = os.Setenv(DuckDBThreads, "1") // it fails only for a malformed name
	}
	testscript.Main(m, map[string]func(){"scd2c": cli.Process})
}

// Go runs the go tool in a folder, and returns its standard output.
func Go(t T, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command("go", args...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, stderr.String())
	}
	return string(out)
}

// Spawn starts a program, with more variables in its environment.
func Spawn(t T, env []string, program string, args ...string) *Background {
	t.Helper()
	b := &Background{t: t, command: exec.Command(program, args...), ended: make(chan struct{})}
	b.command.Env, b.command.Stdout, b.command.Stderr = append(os.Environ(), env...), &b.Stdout, &b.Stderr
	var err error
	b.Stdin, err = b.command.StdinPipe()
	Must(t, err)
	Must(t, b.command.Start())
	go func() {
		_ = b.command.Wait() // Result has the exit code
		close(b.ended)
	}()
	t.Cleanup(b.Kill)
	return b
}

// Spawn starts a command on the flow as a process of its own.
func (f *Flow) Spawn(command string, args ...string) *Background {
	f.t.Helper()
	return Spawn(f.t, nil, "scd2c", f.Args(command, args...)...)
}

// Send writes to the process's standard input.
func (b *Background) Send(text string) {
	b.t.Helper()
	_, err := io.WriteString(b.Stdin, text)
	Must(b.t, err)
}

// Ended reports whether the process has.
func (b *Background) Ended() bool {
	select {
	case <-b.ended:
		return true
	default:
		return false
	}
}

// Done is closed when the process has ended.
func (b *Background) Done() <-chan struct{} { return b.ended }

// Kill ends the process without warning.
func (b *Background) Kill() {
	_ = b.command.Process.Kill() // it may have ended
	<-b.ended
}

// Signal sends one.
func (b *Background) Signal(signal os.Signal) {
	b.t.Helper()
	Must(b.t, b.command.Process.Signal(signal))
}

// Stop sends a signal, and waits for the end.
func (b *Background) Stop(signal os.Signal) Result {
	b.t.Helper()
	b.Signal(signal)
	return b.Result()
}

// Result waits for the end.
func (b *Background) Result() Result {
	b.t.Helper()
	select {
	case <-b.ended:
	case <-time.After(patience):
		b.t.Fatalf("gave up waiting until the process ends:\n%s%s", &b.Stdout, &b.Stderr)
	}
	return Result{b.command.ProcessState.ExitCode(), b.Stdout.String(), b.Stderr.String()}
}

// Until waits for a condition, which must come to hold before the process ends.
func (b *Background) Until(what string, holds func() bool) {
	b.t.Helper()
	began := time.Now()
	for ended := b.Ended(); !holds(); ended = b.Ended() {
		if ended || time.Since(began) > patience {
			b.t.Fatalf("waited in vain until %s (ended: %t):\n%s%s", what, ended, &b.Stdout, &b.Stderr)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Says waits for a text on standard error.
func (b *Background) Says(text string) {
	b.t.Helper()
	b.Until("it says "+text, func() bool { return strings.Contains(b.Stderr.String(), text) })
}
