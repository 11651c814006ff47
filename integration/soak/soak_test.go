// Package soak walks the program through everything at random, in a storm of faults. scripts/soak runs it for a while.
package soak

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/scd2c/scd2c/integration/internal/graphs"
	"github.com/scd2c/scd2c/integration/internal/live"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/integration/internal/saved"
	"github.com/scd2c/scd2c/integration/internal/scenario"
	"github.com/scd2c/scd2c/integration/internal/script"
	"github.com/scd2c/scd2c/integration/internal/walk"
	"github.com/scd2c/scd2c/internal/remote/kafka/kafkatest"
)

var (
	duration = flag.Duration("duration", 0, "how long to go on; without it, each engine has one walk")
	seed     = flag.Uint64("seed", 0, "that of each engine's first walk (default: a fixed one, or with -duration, any)")
	engines  = flag.String("engines", "", "those to walk on, separated by commas (default: all that are there)")
	folders  = flag.String("stories", "", "those to mix, of dim, star, live and format (default: all)")
	sparse   = flag.Int("sparse", 0, "puts the faults so many times further apart (default: 8, or with -duration, 1)")
	program  = flag.String("program", "scd2c", "the built program")
	shrink   = flag.Duration("shrink", 2*time.Minute, "how long to look for a shorter walk that fails")
)

func TestMain(m *testing.M) { rig.Main(m) }

// lane is an engine, and how it is walked.
type lane struct {
	engine string
	share  int // of the time
	storm  walk.Storm
	// Without a duration, the walk has this seed and these stories.
	seed    uint64
	stories string
}

// A kill is cheapest on PostgreSQL.
var lanes = []lane{
	{rig.Postgres, 10, walk.Storm{Stride: 6, RestartOneIn: 150}, 1, ""},
	{rig.MySQL, 3, walk.Storm{Stride: 12, RestartOneIn: 300}, 2, "live"},
	{rig.MariaDB, 2, walk.Storm{Stride: 12, RestartOneIn: 300}, 0, ""},
	{rig.DuckDB, 3, walk.Storm{Stride: 6, Tick: 2 * time.Millisecond}, 4, "format"},
	{rig.TiDB, 2, walk.Storm{Stride: 24}, 0, ""},
	{rig.Trino, 1, walk.Storm{Stride: 30, Tick: 100 * time.Millisecond}, 0, ""},
	{rig.Spark, 1, walk.Storm{Stride: 30, Tick: 100 * time.Millisecond}, 0, ""},
}

// progress is a lane's walks so far.
type progress struct {
	lane
	walk.Tally
	stage walk.Stage
	walks int
	spent time.Duration
}

// TestWalk takes one walk at a time, since a restart would disturb any other on that server.
func TestWalk(t *testing.T) {
	rig.Slow(t)
	if *duration == 0 {
		rig.Need(t, rig.Postgres) // and so the programs of all servers
	}
	var all []*progress
	source := sync.OnceValue(func() *rig.Cluster { return startPostgres(t) })
	for _, l := range lanes {
		isWanted := *engines == "" || slices.Contains(strings.Split(*engines, ","), l.engine)
		isStartedHere := l.storm.RestartOneIn > 0
		if isWanted && (isStartedHere || rig.Has(l.engine)) && (*duration > 0 || l.seed > 0) {
			all = append(all, &progress{lane: l, stage: newStage(t, l, source)})
		}
	}
	if len(all) == 0 {
		t.Fatalf("none of the engines %s is there", *engines)
	}
	defer report(all)
	first := *seed
	if first == 0 && *duration > 0 {
		first = uint64(time.Now().UnixMilli() % 1e9 * 1000)
	}
	end := time.Now().Add(*duration)
	for !t.Failed() {
		p := slices.MinFunc(all, func(a, b *progress) int {
			return int(a.spent/time.Duration(a.share) - b.spent/time.Duration(b.share))
		})
		if *duration == 0 && p.walks > 0 || *duration > 0 && time.Now().After(end) {
			return
		}
		if *duration > 0 {
			p.stage.Until = end
		}
		p.walk(t, cmp.Or(first, p.seed)+uint64(p.walks))
	}
}

func (p *progress) walk(t *testing.T, seed uint64) {
	mix, began := *folders, time.Now()
	if *duration == 0 && *engines == "" {
		mix = p.stories
	}
	t.Run(fmt.Sprint(p.engine, "/", seed), func(t *testing.T) {
		stage, stories := p.stage, storiesOf(t, p.engine, seed, mix)
		stage.NewTopic = func() kafkatest.Topic { return kafkatest.New(t, 1) }
		o := walk.Play(stage, seed, stories...)
		if p.Add(o.Tally); o.Failure == "" {
			return
		}
		again := fmt.Sprintf("scripts/soak 10m -engines %s -seed %d -sparse %d", p.engine, seed, cmp.Or(*sparse, 1))
		if mix != "" {
			again += " -stories " + mix
		}
		if *duration == 0 {
			again = "scripts/test ./integration/soak"
		}
		t.Errorf("step %d, in %s: %sTo play it again: %s", o.Steps, stories[o.Story].Folder, o.Failure, again)
		o = walk.Shrink(stage, seed, stories, o, *shrink)
		t.Logf("The shortest script found that fails:\n%s%s", o.Transcript, o.Failure)
	})
	p.walks, p.spent = p.walks+1, p.spent+time.Since(began)
}

// storiesOf mixes the stories whose folders start with one of the names, or all.
// An engine without transactions, where a batch takes seconds, gets only the first steps of plain ones.
func storiesOf(t *testing.T, engine string, seed uint64, names string) []script.Story {
	isBrief := engine == rig.Trino || engine == rig.Spark
	old, err := saved.Story("../compat/testdata", engine, seed)
	rig.Must(t, err)
	stories := []script.Story{scenario.Story(seed, !isBrief), graphs.Story(seed, !isBrief), old}
	for i := range stories {
		if s := &stories[i]; isBrief {
			s.Steps, s.Shrink = s.Steps[:min(len(s.Steps), 5)], nil
		}
	}
	if !isBrief {
		stories = append(stories, live.Story(seed))
	}
	if !isBrief && seed%3 == 2 {
		stories[0] = scenario.Erasing(seed)
	}
	return slices.DeleteFunc(stories, func(s script.Story) bool {
		return !slices.ContainsFunc(strings.Split(names, ","), func(name string) bool {
			return strings.HasPrefix(s.Folder, name)
		})
	})
}

// server is one that the soak has started, and may stop.
type server interface {
	Stop(os.Signal)
	Start()
}

// newStage starts the engine's server, if the rig can. That is its source too, and the others' is on PostgreSQL.
func newStage(t *testing.T, l lane, postgres func() *rig.Cluster) walk.Stage {
	stage := walk.Stage{Server: rig.Shared(l.engine), Storm: &l.storm}
	factor := cmp.Or(*sparse, 1)
	if *duration == 0 {
		factor = cmp.Or(*sparse, 8)
	}
	l.storm.Program, l.storm.Stride = *program, l.storm.Stride*factor
	l.storm.RestartOneIn /= min(factor, 3)
	own := func(db rig.Database, s server, orderly, crash os.Signal) {
		stage.Server, stage.Source = db, db
		l.storm.Restart = func(crashes bool) {
			s.Stop(map[bool]os.Signal{false: orderly, true: crash}[crashes])
			s.Start()
		}
	}
	switch l.engine {
	case rig.Postgres:
		own(postgres().Database, postgres(), syscall.SIGINT, syscall.SIGQUIT)
	case rig.MySQL, rig.MariaDB:
		s := rig.StartBinlog(t, l.engine)
		own(s.Database, s, syscall.SIGTERM, syscall.SIGKILL)
	default:
		stage.Source = postgres().Database
	}
	return stage
}

// startPostgres starts a server whose log can be captured, and whose messages a proxy can read.
func startPostgres(t *testing.T) *rig.Cluster {
	return rig.StartCluster(t, nil,
		"--wal-level=logical", "--wal-writer-delay=10ms", "--full-page-writes=off", "--ssl=off")
}

func report(all []*progress) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	total := &progress{lane: lane{engine: "all"}}
	fmt.Fprintln(table, "engine\twalks\tsteps\tkills\tcuts\trestarts\traces\ttime\t")
	for _, p := range append(all, total) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t\n",
			p.engine, p.walks, p.Steps, p.Kills, p.Cuts, p.Restarts, p.Races, p.spent.Round(time.Second))
		total.Add(p.Tally)
		total.walks, total.spent = total.walks+p.walks, total.spent+p.spent
	}
	_ = table.Flush() // a report that cannot be printed has nowhere else to go
}
