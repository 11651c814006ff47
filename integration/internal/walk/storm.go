package walk

import (
	"database/sql"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// Storm has each command run as a process, and disturbs those that write.
//
// It sweeps through such a command. Each call gets a little further than the last before its fault, until one ends by
// itself. On a server the way is counted in the messages that a proxy sees, so every fault falls inside the work.
type Storm struct {
	Program string
	// Stride is how many messages apart the faults are, on average. At 0 there are none.
	Stride int
	// Tick stands for a message where there is no proxy. The count begins once the program has started up.
	Tick time.Duration
	// Restart, if not nil, stops the server, as by a crash or in order, and starts it. One fault in so many is that.
	Restart      func(crash bool)
	RestartOneIn int
}

func (s Storm) calm() *Storm {
	s.Stride = 0
	return &s
}

// temporaryFolder is the processes' TMPDIR.
const temporaryFolder = "tmp"

// patience only ends a call that would otherwise hang.
const patience = 3 * time.Minute

// weather is a storm in one walk.
type weather struct {
	*walker
	seed    uint64
	startUp time.Duration
	proxies map[string]string // by the database's own address
	trap    atomic.Pointer[trap]
	reader  *sql.DB // nil unless the database is on a server
}

// trap holds up one of a process's messages, until it is told what to do with it.
type trap struct {
	left        atomic.Int64 // messages to let pass
	atCommit    bool         // and then all others until a COMMIT, or for so long as it takes to tell that none comes
	onlyCommits bool         // no other message counts
	isSprung    atomic.Bool
	sprung      chan string
	verdict     chan rig.Cut
}

func (t *trap) decide(statement string) rig.Cut {
	if t.onlyCommits && statement != "COMMIT" {
		return rig.Pass
	}
	left := t.left.Add(-1)
	if left >= 0 || t.atCommit && statement != "COMMIT" && left > -10 || t.isSprung.Swap(true) {
		return rig.Pass
	}
	t.sprung <- statement
	return <-t.verdict
}

func newWeather(w *walker, seed uint64) *weather {
	rig.Must(w.t, os.Mkdir(filepath.Join(w.root, temporaryFolder), 0o777))
	s, began := &weather{walker: w, seed: seed, proxies: map[string]string{}}, time.Now()
	rig.Exits(w.t, rig.Spawn(w.t, nil, w.Storm.Program, "--version").Result(), 0)
	if s.startUp = time.Since(began); hasProxy(w.Database) {
		s.reader = w.Open(w.t)
		w.t.Cleanup(func() { rig.Must(w.t, s.reader.Close()) })
	}
	return s
}

func hasProxy(db rig.Database) bool { return slices.Contains(rig.Servers, db.Engine) }

// addressOf is where the processes find a database.
func (s *weather) addressOf(db rig.Database) string {
	if !hasProxy(db) {
		return db.Address
	}
	if s.proxies[db.Address] == "" {
		s.proxies[db.Address] = db.Proxy(s.t, func(statement string) rig.Cut {
			if t := s.trap.Load(); t != nil {
				return t.decide(statement)
			}
			return rig.Pass
		})
	}
	return s.proxies[db.Address]
}

func (s *weather) spawn(stdin, address string, args []string) *rig.Background {
	env := []string{"TMPDIR=" + filepath.Join(s.root, temporaryFolder)}
	p := rig.Spawn(s.t, env, s.Storm.Program, append(slices.Clip(args), "--db", address, "--wait", "2m")...)
	go func() { // the process may be killed before it reads
		_, _ = io.WriteString(p.Stdin, stdin)
		_ = p.Stdin.Close()
	}()
	return p
}

// sweep is one command in a storm.
type sweep struct {
	*weather
	*rand.Rand
	step      turn
	args      []string
	stride    int // 0 if it is left in peace
	place     int // of the last fault
	calls     int64
	disturbed bool
	// It is killed just after its commit and not tried again, so that the next command finds its sinks behind.
	leavesSinks bool
}

func (s *weather) execute(step turn, args []string) (r rig.Result, wasCalm bool) {
	// The faults follow from the command and not from its place in the walk, so that they stay as that shrinks.
	name := strings.Join(slices.Concat([]string{step.Command, step.Subject}, step.Args, step.SQL, step.SourceSQL), " ")
	for _, file := range slices.Concat(step.Inputs, step.Inbox) {
		name += file.Text
	}
	dice := rand.New(rand.NewPCG(s.seed, uint64(crc32.ChecksumIEEE([]byte(name)))))
	c := &sweep{weather: s, Rand: dice, step: step, args: args}
	if step.Writes() && !step.Once && !c.oneIn(6) {
		c.stride = s.Storm.Stride * (1 + c.IntN(3)) / 2
	}
	if c.stride == 0 {
		r, _ = c.call()
		return r, true
	}
	if !step.Has("--json") {
		c.args = append(args, "--json")
	}
	c.leavesSinks = c.canLeaveSinks() && (step.story.Steps[step.index+1].Command != "run" || c.oneIn(4))
	seen := s.watch(step.Step)
	for {
		r, finished := c.call()
		if finished {
			seen.finish()
			if r.Code != 0 && step.Refusal == "" { // it was done already
				s.turnTo(step.Subject).sinksAreBehind = true
			}
			return r, !c.disturbed
		}
		if seen.look() { // what a call has to do has changed, so that is swept from its start too
			c.place /= 4
			if c.leavesSinks && seen.isDone() {
				c.notef("# its sinks are left to the next command")
				seen.finish()
				s.turnTo(step.Subject).sinksAreBehind = true
				return rig.Result{}, false
			}
		}
	}
}

// canLeaveSinks reports whether the step is one batch, and the next must deliver whatever that leaves undelivered.
// A topic cannot be read in between.
func (c *sweep) canLeaveSinks() bool {
	step, later := c.step, c.step.story.Steps[c.step.index+1:]
	if len(later) == 0 || len(step.Targets) != 1 || step.Targets[0].Sinks == nil || len(step.Targets[0].Loads) != 1 {
		return false
	}
	next, isTopic := later[0], func(sink script.Sink) bool { return sink.Kind == script.ToTopic }
	isOneBatch := len(step.Inputs) <= 1 && step.Refusal == "" && !step.Has("--transaction-rows")
	hasTopic := slices.ContainsFunc(step.Targets[0].Sinks, isTopic)
	return isOneBatch && next.Delivers() && next.Subject == step.Subject && !hasTopic
}

func (c *sweep) oneIn(n int) bool { return n > 0 && c.IntN(n) == 0 }

// arm sets the trap for the next fault. The strides grow, so that a long command does not cost their square.
func (c *sweep) arm(passed int) *trap {
	t := &trap{atCommit: c.oneIn(3), sprung: make(chan string, 1), verdict: make(chan rig.Cut, 1)}
	c.place += 1 + c.IntN(2*c.stride+c.place/8)
	t.left.Store(int64(c.place - passed))
	if t.onlyCommits = c.leavesSinks && hasProxy(c.Database); t.onlyCommits {
		t.left.Store(c.calls / 2) // twice each, since a commit that makes tables does not come again
	}
	if hasProxy(c.Database) {
		c.trap.Store(t)
	} else {
		time.AfterFunc(c.startUp+time.Duration(c.place-passed)*c.Storm.Tick, func() { t.sprung <- "" })
	}
	return t
}

// call runs the command once, and reports whether it ended as it should in the end.
func (c *sweep) call() (r rig.Result, finished bool) {
	t := &trap{}
	if c.stride > 0 {
		t = c.arm(0)
	}
	c.calls++
	p := c.spawn(c.step.Stdin, c.addressOf(c.Database), c.args)
	var (
		rival   *rig.Background
		severed bool
		ticks   <-chan time.Time // at which a follower may be stopped
	)
	if c.step.Has("--follow") {
		ticks = time.Tick(100 * time.Millisecond)
	}
	for deadline := time.After(patience); !p.Ended(); {
		select {
		case <-p.Done():
		case <-deadline:
			c.t.Fatalf("the command hangs:\n%s%s", &p.Stdout, &p.Stderr)
		case <-ticks:
			if c.hasCaughtUp(p) {
				c.trap.Store(nil)
				time.Sleep(4 * c.startUp) // by when it is listening
				p.Signal(os.Interrupt)
				ticks = nil // a second signal would end it at once
			}
		case statement := <-t.sprung:
			if rival == nil && !severed && !t.onlyCommits {
				rival, severed = c.strike(p, t, statement)
			} else {
				c.kill(p, t, statement)
			}
			if t = (&trap{}); !p.Ended() && c.oneIn(2) {
				t = c.arm(c.place)
			}
		}
	}
	if c.trap.Store(nil); t.verdict != nil {
		t.verdict <- rig.Pass // the process's last message may have sprung it
	}
	if rival != nil {
		c.judge(rival.Result(), false)
	}
	return p.Result(), c.judge(p.Result(), severed)
}

// judge reports whether a call has ended the step. Otherwise it was killed, or says that another try can help.
func (c *sweep) judge(r rig.Result, severed bool) bool {
	c.checkMessages(r)
	hasLock := c.Engine != rig.Trino && c.Engine != rig.Spark
	switch {
	case !c.disturbed:
		return true
	case r.Code == -1:
		return false
	case r.Code == 1 && (severed || !hasLock) && strings.Contains(r.Stdout, `"retryable":true`):
		c.notef("# it fails: %.200s", strings.TrimSpace(r.Stderr))
		return false
	case r.Code != 0 && c.step.Already != "" && strings.Contains(r.Stderr, c.step.Already):
		return true
	}
	c.checkExit(c.step.Step, r)
	return true
}

// strike does one of the faults to a process that stands at a message. It may start a rival, or sever a connection.
func (c *sweep) strike(p *rig.Background, t *trap, statement string) (rival *rig.Background, severed bool) {
	switch {
	case p.Ended():
		t.verdict <- rig.Pass
	case c.Storm.Restart != nil && c.oneIn(c.Storm.RestartOneIn):
		c.fault(&c.Restarts, "the server restarts", statement)
		t.verdict <- rig.Pass
		c.Storm.Restart(c.oneIn(2))
		return nil, true
	case hasProxy(c.Database) && c.oneIn(12):
		c.fault(&c.Cuts, "its connection is cut", statement)
		// Only a statement is sure of an answer, which the proxy would wait for.
		if statement != "" && c.oneIn(2) {
			t.verdict <- rig.CutAfter
		} else {
			t.verdict <- rig.CutBefore
		}
		return nil, true
	case !c.step.Has("--follow") && c.oneIn(20):
		c.fault(&c.Races, "a second writer starts", statement)
		rival = c.startRival()
		t.verdict <- rig.Pass
	default:
		c.kill(p, t, statement)
	}
	return rival, false
}

// kill comes before the message, or while the server and then the process work on what follows from it.
func (c *sweep) kill(p *rig.Background, t *trap, statement string) {
	if delay := time.Duration(c.IntN(3000)) * time.Microsecond; t.onlyCommits || c.oneIn(2) {
		t.verdict <- rig.Pass
		time.Sleep(delay)
		p.Kill()
	} else {
		p.Kill()
		t.verdict <- rig.CutBefore
	}
	if p.Result().Code == -1 {
		c.fault(&c.Kills, "killed", statement)
	}
}

func (c *sweep) fault(count *int, what, statement string) {
	*count, c.disturbed = *count+1, true
	c.notef("# %s at %d %.60s", what, c.place, strings.Join(strings.Fields(rig.WithoutComments(statement)), " "))
}

// startRival starts the same command again, or the joined flow's run that is to come next.
func (c *sweep) startRival() *rig.Background {
	stdin, args := c.step.Stdin, c.args
	if steps := c.step.story.Steps[c.step.index+1:]; len(steps) > 0 && steps[0].Traced && steps[0].Files == nil &&
		c.step.Subject != "." && c.step.Command == "run" && c.oneIn(2) {
		stdin, args = "", c.arguments(steps[0])
		c.notef("# it is scd2c run %s", steps[0].Subject)
	}
	rival := c.spawn(stdin, c.Address, args)
	time.Sleep(time.Duration(c.Float64() * 4 * float64(c.startUp))) // for it to get going
	return rival
}

// hasCaughtUp reports whether a follower's flows all show what they should.
func (c *sweep) hasCaughtUp(p *rig.Background) bool {
	if p.Stdout.String() == "" && !c.disturbed {
		return false
	}
	return !slices.ContainsFunc(c.step.Targets, func(want script.Target) bool {
		shown, _ := c.show(want)
		return !agree(want, shown, want.Tables)
	})
}
