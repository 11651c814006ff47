package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/core/render"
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
	drawn      string // what the bar shows now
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
		p.quietUntil = now.Add(pause)
		if at.Total > 0 {
			label += fmt.Sprintf(", %d%%", percent)
		}
		fmt.Fprintln(p.out, label)
		return
	}
	p.draw(label, percent)
}

// draw shows every change at once, since the next may be long in coming.
func (p *progress) draw(label string, percent int64) {
	const barWidth, besideLabel = 24, 36
	state := fmt.Sprint(label, percent)
	if p.bar == nil {
		p.bar = progressbar.NewOptions(101, progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetWidth(barWidth), progressbar.OptionSetPredictTime(false))
	} else if state == p.drawn {
		return
	}
	p.drawn = state
	_ = p.bar.Set64(percent) // a bar that cannot be drawn is no reason to stop
	// A line that wraps could not be redrawn.
	p.bar.Describe(render.Tail(label, terminalWidth(p.out)-besideLabel))
}

func terminalWidth(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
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
