package walk

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// watch checks that each call which is cut short has done all of a batch, or nothing.
type watch struct {
	*weather
	step    script.Step
	visible string // at the last look
	// For each target, what it showed before the first call, and then each time that it showed something else.
	sights [][]sight
}

// sight is a flow's tables at one moment, but for those that show refused.
type sight struct {
	tables  script.Tables
	refusal string
}

func (w *weather) watch(step script.Step) *watch {
	s := &watch{weather: w, step: step}
	s.isUntouched()
	for _, want := range step.Targets {
		s.sights = append(s.sights, []sight{w.sight(want)})
	}
	return s
}

func (w *walker) sight(want script.Target) sight {
	tables, refusal := w.show(want)
	return sight{tidyAll(want, tables), refusal}
}

func tidyAll(want script.Target, tables script.Tables) script.Tables {
	for table, rows := range tables {
		tables[table] = tidy(want, rows)
		for _, row := range tables[table] {
			delete(row, "changed_at")
		}
	}
	return tables
}

// agree reports whether all the wanted tables are shown, with their rows.
func agree(want script.Target, shown, wanted script.Tables) bool {
	return len(shown) == len(wanted) && sight{tables: tidyAll(want, shown)}.fits(wanted)
}

// fits reports whether each table that is seen has the rows that it has in the others.
func (s sight) fits(others script.Tables) bool {
	for table, rows := range s.tables {
		if !slices.Equal(model.Lines(rows), model.Lines(others[table])) {
			return false
		}
	}
	return true
}

// look is called after a call that did not finish. It reports whether any rows have changed since the last.
func (s *watch) look() (changed bool) {
	untouched := s.isUntouched()
	for i, want := range s.step.Targets {
		last := s.sights[i][len(s.sights[i])-1]
		now := last
		if !untouched {
			now = s.sight(want)
		}
		if !now.fits(last.tables) || now.refusal != last.refusal {
			// The server may have committed for the dead process between two of the tables.
			now, changed = s.sight(want), changed || !now.fits(last.tables)
			s.sights[i] = append(s.sights[i], now)
			s.checkRefusal(now, s.sights[i][0])
			s.notef("# %s shows something else", want.Spec)
			if s.step.Has("--transaction-rows") && now.refusal == "" {
				s.Do("verify") // for the aggregates, since only the target is compared below
			}
		}
		for _, sink := range want.Sinks {
			// A topic cannot be read past the dead process's transaction.
			if sink.Kind == script.ToFolder || sink.Kind == script.ToProgram && changed {
				s.replay(want, sink)
			}
		}
	}
	return changed
}

// isDone reports whether the only target was last seen as it should end.
func (s *watch) isDone() bool {
	last := s.sights[0][len(s.sights[0])-1]
	return last.refusal == "" && last.fits(s.step.Targets[0].Tables) && !last.fits(s.sights[0][0].tables)
}

// isUntouched reports whether a server has the same rows as at the last look. That is much cheaper than show, but
// cannot tell whether show would refuse.
func (s *watch) isUntouched() bool {
	if s.reader == nil || s.reshapes() {
		return false
	}
	last := s.visible
	s.visible = s.Visible(s.reader)
	return s.visible == last
}

func (s *watch) reshapes() bool {
	return slices.Contains([]string{"migrate", "reset", "adopt"}, s.step.Command)
}

// checkRefusal lets show refuse only while tables are being made, changed or dropped, and wants it to say what to do.
func (s *watch) checkRefusal(now, before sight) {
	reshapes := s.reshapes() || before.refusal != "" || strings.Contains(now.refusal, "migration")
	if now.refusal != "" && (!reshapes || !strings.Contains(now.refusal, "hint: ")) {
		s.t.Fatalf("after a call that was cut short, show says: %s", now.refusal)
	}
}

// finish compares all that was seen on the way with the start, the end, and what the model has between them.
func (s *watch) finish() {
	for i, want := range s.step.Targets {
		if len(s.sights[i]) == 1 {
			continue
		}
		allowed := append([]script.Tables{s.sights[i][0].tables, s.sight(want).tables}, want.Passing...)
		for _, seen := range s.sights[i][1:] {
			isSplit := s.step.Has("--transaction-rows")
			if isWhole := slices.ContainsFunc(allowed, seen.fits) || isSplit && seen.fitsByKey(allowed); !isWhole {
				s.t.Fatalf("a call that was cut short left %s half done:\n%s\nbefore:\n%s\nafter:\n%s",
					want.Spec, spell(seen.tables), spell(allowed[0]), spell(allowed[1]))
			}
		}
	}
}

// fitsByKey is for a batch that is split, of which each key has all or nothing.
func (s sight) fitsByKey(allowed []script.Tables) bool {
	keyOf := func(row model.Row) string { return row["id"] + "," + row["region"] }
	only := func(key string, tables script.Tables) script.Tables {
		isOther := func(row model.Row) bool { return keyOf(row) != key }
		return script.Tables{"": slices.DeleteFunc(slices.Clone(tables[""]), isOther)}
	}
	for _, tables := range append(allowed, s.tables) {
		for _, row := range tables[""] {
			own := sight{tables: only(keyOf(row), s.tables)}
			if !slices.ContainsFunc(allowed, func(a script.Tables) bool { return own.fits(only(keyOf(row), a)) }) {
				return false
			}
		}
	}
	return true
}

func spell(tables script.Tables) (text string) {
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		text += fmt.Sprintf("%s\n%.3000s\n", table, strings.Join(model.Lines(tables[table]), "\n"))
	}
	return text
}
