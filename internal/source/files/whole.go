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
	"sync"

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
		if !flow.InBucket(path) || l.isListed(folder+"/") || g.folder == "" && !source.IsPartName(path) {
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
	signs       map[string][]string       // by folder, the paths in it that say whether it is finished
	versions    map[string]source.Version // by path, of the listed files
	numbers     map[export]map[int]bool   // of the parts that are there
	firstMarked func() source.Version     // findFirstMarked, once
}

// export is the files that are numbered as parts of one snapshot.
type export struct {
	shape   string
	version source.Version
	total   int // 0 if their names do not tell it
}

var (
	partOfTotal = regexp.MustCompile(`(?i)(\d+)[-_ ]?of[-_ ]?(\d+)`)
	// These writers leave no number out. Spark does, and its names go on after the number.
	countedPart = regexp.MustCompile(`(?i)(?:(?:^|[^a-z])(?:part|chunk)[-_]?|^data_|0{8})(\d{1,5})(?:\.[a-z]\w*)*$`)
)

func (w *wholeness) versionOf(f file) source.Version {
	if _, known := w.versions[f.path]; !known {
		w.versions[f.path] = pathVersion(f.path)
	}
	return w.versions[f.path]
}

// partOf gives a part's export and number. The export is zero for another file.
func (w *wholeness) partOf(f file) (e export, number int) {
	m := partOfTotal.FindStringSubmatch(filepath.Base(f.path))
	if m != nil {
		e.total, _ = strconv.Atoi(m[2]) // no export has more parts than fit
		if w.At == "" {
			e.version = w.versionOf(f)
		}
	} else {
		m = countedPart.FindStringSubmatch(filepath.Base(f.path))
		if m == nil || w.Scoped || w.versionOf(f).Natural == 0 || w.versionOf(f).Bare {
			return export{}, 0
		}
		e.version = w.versionOf(f)
	}
	e.shape = shapeOf(f.path)
	number, _ = strconv.Atoi(m[1])
	return e, number
}

func (o Options) wholeness(l *listing) *wholeness {
	w := &wholeness{Options: o, listing: l, signs: map[string][]string{}}
	w.versions, w.numbers = map[string]source.Version{}, map[export]map[int]bool{}
	w.firstMarked = sync.OnceValue(l.findFirstMarked)
	for _, f := range l.files {
		e, number := w.partOf(f)
		if w.numbers[e] == nil {
			w.numbers[e] = map[int]bool{}
		}
		w.numbers[e][number] = true
	}
	return w
}

// whyPartial says what shows that the snapshot of a file is not all there, or is "".
func (w *wholeness) whyPartial(f file) string {
	e, number := w.partOf(f)
	there, version := w.numbers[e], w.versionOf(f)
	if len(there) < e.total {
		return fmt.Sprintf("is one of %d parts, of which there are only %d", e.total, len(there))
	}
	folder, folderHas := snapshotFolder(f.path)
	if _, known := w.signs[folder]; !known {
		w.signs[folder] = slices.DeleteFunc(w.neighbours(folder, folderHas.Natural != 0), func(path string) bool {
			name := filepath.Base(path)
			isUnfinished := finishedName(name) != name && !strings.HasPrefix(name, ".")
			return name != UsualMarker && name != "_temporary" && !isUnfinished
		})
	}
	signs := w.signs[folder]
	marked := slices.ContainsFunc(signs, func(path string) bool {
		return filepath.Base(path) == UsualMarker && strings.HasPrefix(parentOf(f.path)+"/", parentOf(path)+"/")
	})
	alone := version.Natural == 0 || version.Same(folderHas) // no other snapshot shares its folder
	for _, path := range signs {
		finished := finishedName(path)
		goesByShape := version.Natural == 0 || w.VersionsInRows
		switch name := filepath.Base(path); {
		case name == "_temporary" && alone && !marked:
			return "waits for " + path + " to go"
		case finished == path:
		case version.Same(pathVersion(finished)), goesByShape && shapeOf(finished) == shapeOf(f.path):
			return "waits for " + path + " to be finished"
		}
	}
	// From one dated folder to the next a writer may count on, so there the first number says nothing.
	isGap := e.total == 0 && number > 1 && !there[number-1] && (!alone || there[0] || there[1])
	if isGap && !marked {
		return fmt.Sprintf("waits for part %d, or for a %s in %s to say that there is none",
			number-1, UsualMarker, folder)
	}
	if !marked && folderHas.Natural != 0 && alone && w.firstMarked().Before(folderHas) {
		return fmt.Sprintf("waits for a %s in %s, as earlier snapshots have one", UsualMarker, folder)
	}
	return ""
}

// findFirstMarked is the earliest snapshot that has a UsualMarker, among those listed and those beside them.
func (l *listing) findFirstMarked() (first source.Version) {
	seen := map[string]bool{}
	for _, f := range l.files {
		if seen[parentOf(f.path)] {
			continue
		}
		own, _ := snapshotFolder(f.path)
		folders := []string{parentOf(f.path)}
		if above := parentOf(own); !seen[above] {
			seen[above], folders = true, append(folders, l.neighbours(above, false)...)
		}
		seen[parentOf(f.path)] = true
		for _, folder := range folders {
			version := folderVersion(folder)
			isEarlier := version.Natural != 0 && (first.Natural == 0 || version.Before(first))
			alike := folder == parentOf(f.path) || shapeOf(folder) == shapeOf(own)
			if isEarlier && alike && slices.Contains(l.names(folder), UsualMarker) {
				first = version
			}
		}
	}
	return first
}

// checkAllNamed refuses a call that names only some of a snapshot's parts.
// Files with other kinds of name may be other tables.
func (w *wholeness) checkAllNamed(groups []group) error {
	given, checked := map[string]bool{}, map[export]bool{}
	for _, f := range w.files {
		given[filepath.Clean(f.path)] = true
	}
	for _, g := range groups {
		for _, f := range g.files {
			version := w.versionOf(f)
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
				if g.folder != "" || version.Same(pathVersion(path)) {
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
