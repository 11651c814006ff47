//go:build cgo

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// samples are one for each round, and in seconds unless they are ratios.
type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) sum() (total float64) {
	for _, seconds := range s {
		total += seconds
	}
	return total
}

// over is the ratio in each round that both had.
func (s samples) over(other samples) (ratios samples) {
	for i := range min(len(s), len(other)) {
		ratios = append(ratios, s[i]/other[i])
	}
	return ratios
}

// spread is the median, and the range that is left without the lowest and the highest quarter.
func (s samples) spread() string {
	if len(s) == 1 {
		return fmt.Sprintf("%.2f", s[0])
	}
	sorted, quarter := slices.Sorted(slices.Values(s)), len(s)/4
	return fmt.Sprintf("%.2f (%.2f to %.2f)", s.median(), sorted[quarter], sorted[len(s)-1-quarter])
}

func (s samples) String() string {
	seconds := s.median()
	if seconds < 0.9995 {
		return fmt.Sprintf("%.3g ms", seconds*1000)
	}
	return fmt.Sprintf("%.3g s", seconds)
}

// row is one piece of work, and what it took each side.
type row struct {
	Case, Work   string
	Ours, Before samples
	Against      string
	Theirs       samples
	Target       float64  // the highest ratio aimed for, or 0 for none
	Peers        []timing // of which Against is the fastest
	InMegabytes  bool     // and not in seconds
}

func (r row) verdict() string {
	switch {
	case r.Target == 0:
		return ""
	case r.Ours.over(r.Theirs).median() <= r.Target:
		return fmt.Sprintf("%g, met", r.Target)
	}
	return fmt.Sprintf("%g, **missed**", r.Target)
}

func (r row) amount(s samples) string {
	if r.InMegabytes {
		return fmt.Sprintf("%.0f MB", s.median())
	}
	return s.String()
}

func (r row) tableLine() string {
	return fmt.Sprintf("| %s | %s | %s: %s | %s | %d | %s |",
		r.Work, r.amount(r.Ours), r.Against, r.amount(r.Theirs),
		r.Ours.over(r.Theirs).spread(), len(r.Ours), r.verdict())
}

func (r row) peersLine() string {
	cells := make([]string, len(peerNames))
	for _, peer := range r.Peers {
		cells[slices.Index(peerNames, peer.Name)] = peer.Times.String()
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |",
		r.Work, r.Ours, strings.Join(cells, " | "), r.Ours.over(r.Theirs).spread(), r.verdict())
}

func (r row) String() string {
	line := r.tableLine()
	for _, peer := range r.Peers {
		line += fmt.Sprintf("\n    %s: %s, rounds: %d", peer.Name, peer.Times, len(peer.Times))
	}
	if r.Before != nil {
		line += fmt.Sprintf("\n    the other build: %s, ratio %s; this one takes %s of its time",
			r.Before, r.Before.over(r.Theirs).spread(), r.Ours.over(r.Before).spread())
	}
	return line
}

func saved() (rows []row) {
	text, err := os.ReadFile(*results)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	check(json.Unmarshal(must(text, err), &rows))
	return rows
}

// save adds rows to the results file, in place of any earlier ones of their cases.
func save(rows []row) {
	kept := slices.DeleteFunc(saved(), func(old row) bool {
		return slices.ContainsFunc(rows, func(r row) bool { return r.Case == old.Case })
	})
	check(os.WriteFile(*results, must(json.MarshalIndent(append(kept, rows...), "", "\t")), 0o666))
}

func batchOn(size, events int) string { return count(size) + " events on " + count(events) }

func count(n int) string {
	switch {
	case n%1_000_000 == 0:
		return fmt.Sprintf("%d million", n/1_000_000)
	case n >= 1000:
		return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
	}
	return fmt.Sprint(n)
}
