package files

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

// group is files that go into one batch: a single one, or those of a folder with a marker.
type group struct {
	folder string // empty for a single file
	files  []file
	place  int    // among the groups of its listing
	reason string // why it waits, reading on from its name; empty if it does not
	quiet  bool   // that is not worth a note
}

func (g group) name() string { return cmp.Or(g.folder, g.files[0].path) }

// parentOf is the folder that holds a path. That of a root or a bucket is itself.
func parentOf(path string) string {
	if !flow.InBucket(path) {
		return filepath.Dir(path)
	}
	if i := strings.LastIndexByte(path, '/'); i >= len(flow.BucketScheme) {
		return path[:i]
	}
	return path
}

// pathVersion is zero for a path that tells none.
func pathVersion(path string) source.Version {
	version, _ := source.VersionOf(path, "")
	return version
}

func folderVersion(folder string) source.Version { return pathVersion(folder + "/any") }

// version is, for a folder, the time that all its files' paths tell, or else the folder's own version,
// or else the number that they all tell.
func (g group) version(at string) (source.Version, error) {
	first, err := source.VersionOf(g.files[0].path, at)
	if g.folder == "" || at != "" {
		return first, err
	}
	differing := slices.IndexFunc(g.files, func(f file) bool { return !pathVersion(f.path).Same(first) })
	own := folderVersion(g.folder)
	switch {
	case differing < 0 && (first.Natural != value.BigInt || own.Natural == 0):
		return first, nil
	case own.Natural != 0:
		return own, nil
	case err != nil:
		return first, err
	}
	return first, diag.Spec.Errorf("under source.complete_marker the files of %s are one snapshot, but %s and %s do "+
		"not tell one version", g.folder, g.files[0].path, g.files[differing].path).
		WithHint("put each snapshot in a folder of its own, such as 2025-03-04 or version=7, or give --at")
}

// markedFolder finds the marker in a folder, or in one above that holds only this snapshot, as dt=2025-03-04 is above
// dt=2025-03-04/country=no. Without a marker, it returns the last folder that could have it.
func (l *listing) markedFolder(ctx context.Context, folder, marker string) (_ string, marked bool, err error) {
	for {
		if flow.InBucket(folder) {
			marked, err = l.hasObject(ctx, folder+"/"+marker)
		} else {
			_, err = os.Stat(filepath.Join(folder, marker))
			marked, err = err == nil, ignoreMissing(err)
		}
		if marked || err != nil {
			return folder, marked, err
		}
		parent, version := parentOf(folder), folderVersion(folder)
		isPlain := version.Natural == 0 && !strings.Contains(filepath.Base(folder), "=")
		if parent == folder || folderVersion(parent) != version || isPlain {
			return folder, false, nil
		}
		folder = parent
	}
}

// groups gives the files by the folder whose marker they need, or without a marker each alone.
// A pipe needs none, and the marker itself is no data.
func (l *listing) groups(ctx context.Context, marker string) (groups []group, err error) {
	byParent, byFolder := map[string]int{}, map[string]int{}
	for _, f := range l.files {
		if filepath.Base(f.path) == marker {
			continue
		} else if f.isPipe() || marker == "" {
			groups = append(groups, group{files: []file{f}, place: len(groups)})
			continue
		}
		i, known := byParent[parentOf(f.path)]
		if !known {
			folder, marked, err := l.markedFolder(ctx, parentOf(f.path), marker)
			if err != nil {
				return nil, err
			}
			i, known = byFolder[folder]
			if !known {
				i, groups = len(groups), append(groups, group{folder: folder, place: len(groups)})
				if !marked {
					groups[i].reason = "waits for its " + marker
				}
			}
			byParent[parentOf(f.path)], byFolder[folder] = i, i
		}
		groups[i].files = append(groups[i].files, f)
	}
	return groups, nil
}

// takeReady returns the groups that wait for nothing. Of each other one it tells, unless noted has its reason.
func (o Options) takeReady(groups []group, noted map[string]string) (ready []group) {
	for _, g := range groups {
		switch {
		case g.reason == "":
			ready = append(ready, g)
		case g.quiet || noted[g.name()] == g.reason:
		case strings.HasPrefix(g.reason, "waits"):
			o.notef("%s %s, and is not applied until then", g.name(), g.reason)
		default:
			o.notef("%s %s, so it waits", g.name(), g.reason)
		}
	}
	return ready
}

// UsualMarker is the file that Hadoop and Spark write last.
const UsualMarker = "_SUCCESS"

var endingInName = regexp.MustCompile(`(\.[A-Za-z]+)?$`)

// MarkedPattern gives a pattern for the parts of all snapshots that are laid out as a sample's is, or "" if
// the sample's folder has no UsualMarker. Spelled is the sample's path as the spec is to have it, with slashes.
func MarkedPattern(ctx context.Context, sample, spelled string) (string, error) {
	folder := parentOf(sample)
	if _, marked, err := newListing(s3.New()).markedFolder(ctx, folder, UsualMarker); !marked {
		return "", err
	}
	segments := strings.Split(spelled, "/")
	segments[len(segments)-1] = "*" + endingInName.FindString(path.Base(spelled))
	for i := len(segments) - 2; i >= 0 && segments[i] == filepath.Base(folder) && parentOf(folder) != folder; i-- {
		key, _, isPair := strings.Cut(segments[i], "=")
		digit := strings.IndexAny(segments[i], "0123456789")
		switch isYear := len(segments[i]) == 4 && strings.Trim(segments[i], "0123456789") == ""; {
		case isPair:
			segments[i] = key + "=*"
		case folderVersion(folder).Natural == 0 && !isYear:
			return strings.Join(segments, "/"), nil
		case digit >= 0:
			segments[i] = segments[i][:digit] + "[0-9]*"
		}
		folder = parentOf(folder)
	}
	return strings.Join(segments, "/"), nil
}
