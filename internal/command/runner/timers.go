package runner

import "time"

// timers hold when each of some periods next ends.
type timers map[string]time.Time

// expire returns the names whose period is over, and starts their next. The first call only starts them.
func (due timers) expire(periods map[string]time.Duration) (names []string) {
	now := time.Now()
	for name, period := range periods {
		at, started := due[name]
		if started && now.Before(at) {
			continue
		}
		due[name] = now.Add(period)
		if started {
			names = append(names, name)
		}
	}
	return names
}

// earliest is when the next period ends, or the zero time.
func (due timers) earliest() (first time.Time) {
	for _, at := range due {
		if first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}
