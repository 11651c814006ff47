package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/scd2c/scd2c/internal/render"
	"github.com/scd2c/scd2c/internal/runner"
)

// Quick work shows no progress at all.
const (
	beforeBar    = 500 * time.Millisecond
	betweenLines = 5 * time.Second
)

// progress shows long work: as a bar on a terminal, and elsewhere as a line now and then.
type progress struct {
	out        io.Writer
	terminal   bool
	quietUntil time.Time
	bar        *progressbar.ProgressBar
}

func newProgress(out io.Writer) *progress { return &progress{out: out, terminal: isTerminal(out)} }

func (p *progress) show(at runner.Progress) {
	now, label := time.Now(), render.Printable(at.Batch, "")+": "+at.Doing
	pause := betweenLines
	if p.terminal {
		pause = beforeBar
	}
	if p.quietUntil.IsZero() {
		p.quietUntil = now.Add(pause)
	}
	if now.Before(p.quietUntil) {
		return
	}
	percent := at.Done * 100 / max(at.Total, 1)
	if !p.terminal {
		if p.quietUntil = now.Add(pause); at.Total > 0 {
			label += fmt.Sprintf(", %d%%", percent)
		}
		fmt.Fprintln(p.out, label)
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(101, progressbar.OptionSetWriter(p.out), progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false), progressbar.OptionThrottle(50*time.Millisecond))
	}
	p.bar.Describe(label)
	_ = p.bar.Set64(percent) // a bar that cannot be drawn is no reason to stop
}

// clear takes the bar off the screen. A nil progress has none.
func (p *progress) clear() {
	if p == nil {
		return
	}
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.bar, p.quietUntil = nil, time.Time{}
}
