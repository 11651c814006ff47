package files

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source"
)

// This file tells from names alone that a snapshot is not whole, since half of one would delete the other half's keys.

// names lists all that a folder holds. Of a bucket it knows only what has been listed.
func (l *listing) names(folder string) []string {
	if l.folders == nil {
		l.folders = map[string][]string{}
		for address := range l.objects {
			for path := address; parentOf(path) != path; path = parentOf(path) {
				_, known := l.folders[parentOf(path)]
				l.folders[parentOf(path)] = append(l.folders[parentOf(path)], path[len(parentOf(path))+1:])
				if known {
					break
				}
			}
		}
	}
	if _, known := l.folders[folder]; !known && !flow.InBucket(folder) {
		entries, _ := os.ReadDir(folder) // one that cannot be listed shows nothing
		l.folders[folder] = make([]string, len(entries))
		for i, entry := range entries {
			l.folders[folder][i] = entry.Name()
		}
	}
	return l.folders[folder]
}

// listAround learns the names beside the parts in a bucket that a call names one by one.
func (l *listing) listAround(ctx context.Context, groups []group) error {
	for _, g := range groups {
		path := g.files[0].path
		folder := cmp.Or(g.folder, parentOf(path))
		isListed := slices.ContainsFunc(l.prefixes, func(prefix string) bool { return strings.HasPrefix(folder+"/", prefix) })
		if !flow.InBucket(path) || isListed || g.folder == "" && !source.IsPartName(path) {
			continue
		}
		if err := l.matchObjects(ctx, folder+"/", map[string]file{}); err != nil {
			return err
		}
		l.folders = nil
	}
	return nil
}

func pathIn(folder, name string) string {
	if flow.InBucket(folder) {
		return folder + "/" + name
	}
	return filepath.Join(folder, name)
}

// snapshotFolder is the highest folder that holds nothing but a file's snapshot, as dt=2025-03-04 is above
// dt=2025-03-04/country=no. Its version is zero if the file's own folder may hold others too.
func snapshotFolder(path string) (string, source.Version) {
	folder := parentOf(path)
	version := folderVersion(folder)
	for version.Natural != 0 && parentOf(folder) != folder && folderVersion(parentOf(folder)) == version {
		folder = parentOf(folder)
	}
	return folder, version
}

// neighbours lists the paths in a folder, and those in its key=value folders if deep is set.
func (l *listing) neighbours(folder string, deep bool) (paths []string) {
	for _, name := range l.names(folder) {
		paths = append(paths, pathIn(folder, name))
		if deep && strings.Contains(name, "=") {
			paths = append(paths, l.neighbours(pathIn(folder, name), true)...)
		}
	}
	return paths
}

// partLabel matches what tells one part's path from another's.
var partLabel = regexp.MustCompile(`=[^/\\]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+`)

// shapeOf is the same for the paths of all parts of an export.
func shapeOf(path string) string { return partLabel.ReplaceAllString(filepath.Clean(path), "") }

// wholeness judges the files of one listing.
type wholeness struct {
	Options
	*listing
	signs       map[string][]string // by folder, the paths in it that say whether it is finished
	parts       map[export]map[string]bool
	numbers     map[export]map[int]bool // of the parts that are counted without a total
	firstMarked *source.Version         // the earliest snapshot that has a UsualMarker; nil until it is looked for
}

// export is the files that are named as N of the same total.
type export struct {
	shape   string
	version source.Version
	total   int
}

var partOfTotal = regexp.MustCompile(`(?i)(\d+)[-_ ]?of[-_ ]?(\d+)`)

func (w *wholeness) exportOf(f file) (e export, part string) {
	m := partOfTotal.FindStringSubmatch(filepath.Base(f.path))
	if m == nil {
		return export{}, ""
	}
	e.shape = shapeOf(f.path)
	e.version, _ = source.VersionOf(f.path, w.At) // rows may have their own
	e.total, _ = strconv.Atoi(m[2])               // no export has more parts than fit
	return e, strings.TrimLeft(m[1], "0")
}

// countedPart matches the parts of writers that leave no number out. Spark does, and its names go on after the number.
var countedPart = regexp.MustCompile(`(?i)(?:(?:^|[^a-z])(?:part|chunk)[-_]?|^data_|0{8})(\d{1,5})(?:\.[a-z]\w*)*$`)

// countOf gives a part's export and number. The export is zero for another file.
func (w *wholeness) countOf(f file) (e export, number int) {
	m := countedPart.FindStringSubmatch(filepath.Base(f.path))
	if m == nil || w.Scoped {
		return export{}, 0
	}
	version, _ := source.VersionOf(f.path, "") // zero if it tells none
	if version.Natural == 0 || version.Bare {
		return export{}, 0
	}
	number, _ = strconv.Atoi(m[1]) // it has five digits at most
	return export{shape: shapeOf(f.path), version: version}, number
}

func (o Options) wholeness(l *listing) *wholeness {
	w := &wholeness{Options: o, listing: l, signs: map[string][]string{}, parts: map[export]map[string]bool{}}
	w.numbers = map[export]map[int]bool{}
	for _, f := range l.files {
		if e, number := w.countOf(f); e.shape != "" {
			if w.numbers[e] == nil {
				w.numbers[e] = map[int]bool{}
			}
			w.numbers[e][number] = true
		}
		if e, part := w.exportOf(f); e.total > 0 {
			if w.parts[e] == nil {
				w.parts[e] = map[string]bool{}
			}
			w.parts[e][part] = true
		}
	}
	return w
}

// whyPartial says what shows that the snapshot of a file is not all there, or is "".
func (w *wholeness) whyPartial(f file) string {
	if e, _ := w.exportOf(f); len(w.parts[e]) < e.total {
		return fmt.Sprintf("is one of %d parts, of which there are only %d", e.total, len(w.parts[e]))
	}
	folder, folderHas := snapshotFolder(f.path)
	version, _ := source.VersionOf(f.path, "") // zero if it tells none
	if _, known := w.signs[folder]; !known {
		w.signs[folder] = slices.DeleteFunc(w.neighbours(folder, folderHas.Natural != 0), func(path string) bool {
			name := filepath.Base(path)
			return name != UsualMarker && name != "_temporary" && (finishedName(name) == name || strings.HasPrefix(name, "."))
		})
	}
	signs := w.signs[folder]
	marked := slices.ContainsFunc(signs, func(path string) bool {
		return filepath.Base(path) == UsualMarker && strings.HasPrefix(parentOf(f.path)+"/", parentOf(path)+"/")
	})
	alone := version.Natural == 0 || version.Same(folderHas) // no other snapshot shares its folder
	for _, path := range signs {
		other, _ := source.VersionOf(finishedName(path), "")
		switch name := filepath.Base(path); {
		case name == "_temporary" && alone && !marked:
			return "waits for " + path + " to go"
		case finishedName(name) == name:
		case version.Same(other), (version.Natural == 0 || w.VersionsInRows) && shapeOf(finishedName(path)) == shapeOf(f.path):
			return "waits for " + path + " to be finished"
		}
	}
	// From one dated folder to the next a writer may count on, so there the first number says nothing.
	e, number := w.countOf(f)
	isGap := number > 1 && !w.numbers[e][number-1] && (!alone || w.numbers[e][0] || w.numbers[e][1])
	if isGap && !marked {
		return fmt.Sprintf("waits for part %d, or for a %s in %s to say that there is none",
			number-1, UsualMarker, folder)
	}
	if !marked && folderHas.Natural != 0 && alone && w.earliestMarked().Before(folderHas) {
		return fmt.Sprintf("waits for a %s in %s, as earlier snapshots have one", UsualMarker, folder)
	}
	return ""
}

// earliestMarked looks at the folders of the listed snapshots, and at those beside them.
func (w *wholeness) earliestMarked() source.Version {
	if w.firstMarked != nil {
		return *w.firstMarked
	}
	w.firstMarked = &source.Version{}
	seen := map[string]bool{}
	for _, f := range w.files {
		if seen[parentOf(f.path)] {
			continue
		}
		own, _ := snapshotFolder(f.path)
		folders := []string{parentOf(f.path)}
		if above := parentOf(own); !seen[above] {
			seen[above], folders = true, append(folders, w.neighbours(above, false)...)
		}
		seen[parentOf(f.path)] = true
		for _, folder := range folders {
			version := folderVersion(folder)
			isEarlier := version.Natural != 0 && (w.firstMarked.Natural == 0 || version.Before(*w.firstMarked))
			alike := folder == parentOf(f.path) || shapeOf(folder) == shapeOf(own)
			if isEarlier && alike && slices.Contains(w.names(folder), UsualMarker) {
				*w.firstMarked = version
			}
		}
	}
	return *w.firstMarked
}

// checkAllNamed refuses a call that names only some of a snapshot's parts. Files with other kinds of name may be other tables.
func (w *wholeness) checkAllNamed(groups []group) error {
	given, checked := map[string]bool{}, map[export]bool{}
	for _, f := range w.files {
		given[filepath.Clean(f.path)] = true
	}
	for _, g := range groups {
		for _, f := range g.files {
			version, _ := source.VersionOf(f.path, "") // zero if it tells none
			e := export{shape: shapeOf(f.path), version: version}
			if checked[e] || f.isPipe() || g.folder == "" && (version.Natural == 0 || !source.IsPartName(f.path)) {
				continue
			}
			checked[e] = true
			folder, deep := parentOf(f.path), g.folder != "" || !w.Scoped
			if g.folder != "" {
				folder = g.folder
			} else if deep {
				folder, _ = snapshotFolder(f.path)
			}
			for _, path := range w.neighbours(folder, deep) {
				if given[filepath.Clean(path)] || shapeOf(path) != e.shape {
					continue
				}
				if other, _ := source.VersionOf(path, ""); g.folder != "" || version.Same(other) {
					return diag.Spec.Errorf("the call leaves out %s, which is part of the same snapshot as %s",
						path, f.path).
						WithHint("name all of its parts, or their folder")
				}
			}
		}
	}
	return nil
}

// checkNoTableFormat refuses the files of a lakehouse table, among which are some that it no longer holds.
func (l *listing) checkNoTableFormat() error {
	checked := map[string]bool{}
	for _, f := range l.files {
		for folder := parentOf(f.path); !f.isPipe() && !checked[folder]; folder = parentOf(folder) {
			checked[folder] = true
			if format := l.tableFormat(folder); format != "" {
				return diag.Spec.Errorf("%s is %s table, whose folder also keeps files that are no longer part of it",
					folder, format).
					WithHint("export the table's rows or its change feed to another folder, or read it with " +
						"source.table")
			}
			if name := filepath.Base(folder); name != "data" && !strings.Contains(name, "=") {
				break
			}
		}
	}
	return nil
}

func (l *listing) tableFormat(folder string) string {
	names := l.names(folder)
	isMetadata := func(name string) bool { return strings.HasSuffix(name, ".metadata.json") }
	switch {
	case slices.Contains(names, "_delta_log"):
		return "a Delta"
	case slices.Contains(names, ".hoodie"):
		return "a Hudi"
	case slices.Contains(names, "metadata") && slices.ContainsFunc(l.names(pathIn(folder, "metadata")), isMetadata):
		return "an Iceberg"
	}
	return ""
}
