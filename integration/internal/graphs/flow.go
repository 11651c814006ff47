package graphs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/scd2c/scd2c/integration/internal/model"
	"github.com/scd2c/scd2c/integration/internal/script"
)

// flow is what a flow of events and a joined one have in common.
type flow struct {
	name    string
	clock   clock
	scd1    bool
	keys    []column
	columns []column
	output
	home    string // state_schema
	written string // its spec, as the file has it

	started  bool            // it has a batch
	versions []model.Version // of its target, without the columns of output
	// Since a joined flow's last run, an input has had a batch, or one that need leave no record.
	behind, untraced bool

	passing []script.Tables // in the step that is being made
	applied []script.Load

	events *feed // nil if it is joined
	join   *join
}

// output is that section of a spec.
type output struct{ named, openEnd, current, surrogateKey, markers, view bool }

func (d dice) output() output {
	return output{d.oneIn(2), d.oneIn(3), d.oneIn(2), d.oneIn(2), d.oneIn(3), d.oneIn(6)}
}

// changeOutput takes away no column, since another flow may read it.
func (d dice) changeOutput(o *output) {
	o.openEnd, o.markers = o.openEnd != d.oneIn(3), o.markers != d.oneIn(3)
	o.current, o.surrogateKey = o.current || d.oneIn(4), o.surrogateKey || d.oneIn(4)
}

func (f *flow) interval() (start, end string) {
	return choose(f.named, "valid_from", "__START_AT"), choose(f.named, "valid_to", "__END_AT")
}

func (f *flow) readable() []column {
	all := slices.Concat(f.keys, f.columns)
	if f.scd1 {
		return all
	}
	start, end := f.interval()
	all = append(all, column{start, moment}, column{end, moment})
	if f.current {
		all = append(all, column{"is_current", truth})
	}
	if f.surrogateKey {
		all = append(all, column{"version_id", word})
	}
	return all
}

// lines builds a spec.
type lines struct{ strings.Builder }

func (l *lines) add(wanted bool, format string, args ...any) {
	if wanted {
		fmt.Fprintf(l, format+"\n", args...)
	}
}

func (f *flow) file() string { return f.name + ".yaml" }

func (f *flow) spec() string {
	var l lines
	l.add(true, "target: %s", f.name)
	l.add(f.home != "", "state_schema: %s", f.home)
	if f.join != nil {
		f.writeJoin(&l)
	} else {
		f.writeFeed(&l)
	}
	l.add(!f.scd1 || f.view || f.named, "output:")
	l.add(f.named, "  changed_at: changed_at")
	l.add(f.view, "  view: %s_view", f.name)
	if start, end := f.interval(); !f.scd1 {
		l.add(true, "  start: %s\n  end: %s", start, end)
		l.add(f.openEnd, "  open_end: %q", f.clock.text(farFuture))
		l.add(f.current, "  current: is_current")
		l.add(f.surrogateKey, "  surrogate_key: version_id")
		l.add(f.markers, "  deleted: gone")
	}
	return l.String()
}

func (f *flow) keyRow(key string) model.Row {
	row := model.Row{}
	for i, cell := range strings.Split(key, ",") {
		row[f.keys[i].name] = cell
	}
	return row
}

// table is the target with all its columns.
func (f *flow) table() model.Table {
	t := model.Table{SCD1: f.scd1, Versions: slices.Clone(f.versions)}
	for i, v := range t.Versions {
		t.Versions[i].Values = f.shown(v)
	}
	return t
}

func (f *flow) tables() script.Tables {
	tables := script.Tables{"": nil}
	for _, v := range f.table().Versions {
		tables[""] = append(tables[""], v.Values)
	}
	if f.join != nil && f.join.aggregates {
		tables[f.aggregate()] = f.groups()
	}
	return tables
}

func (f *flow) shown(v model.Version) model.Row {
	row := f.keyRow(v.Key)
	maps.Copy(row, v.Values)
	if f.scd1 {
		return row
	}
	start, end := f.interval()
	row[start] = f.clock.text(v.Start)
	if !v.Current || f.openEnd {
		row[end] = f.clock.text(choose(v.Current, farFuture, v.End))
	}
	if f.current {
		row["is_current"] = strconv.FormatBool(v.Current)
	}
	if f.markers {
		row["gone"] = strconv.FormatBool(v.Marker)
	}
	if f.surrogateKey {
		row["version_id"] = f.versionID(v)
	}
	return row
}

// versionID follows the recipe in docs/tasks/querying.md. In a joined flow the start stands for the sequence.
func (f *flow) versionID(v model.Version) string {
	fields, sequence := strings.Split(v.Key, ","), v.Start
	if f.join == nil {
		sequence = v.First[0]
	}
	if f.keys[0].kind == code {
		fields[0] = fmt.Sprintf("%d:%s", utf8.RuneCountInString(fields[0]), fields[0])
	}
	sum := sha256.Sum256([]byte(strings.Join(append(fields, f.clock.hashed(sequence)), ",")))
	return fmt.Sprintf("%x", sum[:16])
}
