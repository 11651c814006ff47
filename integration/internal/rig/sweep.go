package rig

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/scd2c/scd2c/internal/engine"
)

// ErrInjected is the failure that a test causes.
var ErrInjected = errors.New("injected failure")

var (
	literals    = regexp.MustCompile(`'[^']*'|\b\d+\b|__scd2c_work_\d+_[a-z0-9]+`)
	sliceNumber = regexp.MustCompile(`(^SET \S*\s*scd2c_slice = |SELECT\s+FROM set_config\('scd2c.slice')[^;]*`)
)

// Sweep fails each run after the first statement that no run has failed after yet.
type Sweep struct {
	// Only keeps the suite quick, by passing over the statements that it does not match. SCD2C_TEST_EVERY=1 takes all.
	Only *regexp.Regexp
	// Once is set if a statement that a run repeats counts as one.
	Once bool
	// At is where the last run failed.
	At string

	mu     sync.Mutex
	failed map[string]bool
	counts map[string]int // in this run
	slice  string
}

// Failures is how many runs have failed.
func (s *Sweep) Failures() int { return len(s.failed) }

// Options are those of the next run.
func (s *Sweep) Options() engine.Options {
	if s.failed == nil {
		s.failed = map[string]bool{}
	}
	s.counts, s.slice, s.At = map[string]int{}, "", ""
	return engine.Options{AfterStatement: func(sql string, _ time.Duration) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if assignment := sliceNumber.FindString(sql); assignment != "" {
			s.slice = assignment
		}
		if s.At != "" || s.Only != nil && !s.Only.MatchString(sql) && os.Getenv("SCD2C_TEST_EVERY") == "" {
			return nil
		}
		// Sinks run beside the batch, so a statement is known by its text, and not by its number.
		shape := literals.ReplaceAllString(sql, "?")
		if strings.Contains(shape, "VALUES (") && !strings.HasPrefix(shape, "MERGE") {
			shape = "loading"
		}
		if !s.Once {
			s.counts[s.slice+shape]++
		}
		place := fmt.Sprint(s.slice, " ", min(s.counts[s.slice+shape], 3), " ", shape)
		if s.failed[place] {
			return nil
		}
		s.failed[place], s.At = true, place
		return ErrInjected
	}}
}
