package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// unfinishedEndings end the names that programs give a file while they write it.
var unfinishedEndings = []string{
	".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_",
}

// skippedEndings add those of editors.
var skippedEndings = append([]string{".swp", "~"}, unfinishedEndings...)

// walker finds the local files that patterns match.
type walker struct {
	found      map[string]file
	unfinished bool // see listing
}

func (w walker) match(pattern string) error {
	pattern = filepath.Clean(pattern)
	root := filepath.VolumeName(pattern)
	segments := strings.Split(pattern[len(root):], string(filepath.Separator))
	if segments[0] == "" {
		root += string(filepath.Separator)
	}
	if err := w.walk(filepath.Clean(root), segments); errors.Is(err, filepath.ErrBadPattern) {
		return badPattern(pattern)
	} else if err != nil {
		return diag.Connection.Errorf("cannot list %q: %w", pattern, err)
	}
	return nil
}

func badPattern(pattern string) error {
	return diag.Spec.Errorf("%q is not a valid pattern", pattern).WithHint("close each [ with ], or write it as [[]")
}

// walk adds the files under path that the remaining segments of a pattern match.
func (w walker) walk(path string, segments []string) error {
	if len(segments) == 0 || len(segments) == 1 && segments[0] == "**" {
		return w.walkTree(path, w.addFile)
	}
	segment, rest := segments[0], segments[1:]
	if segment == "**" {
		return w.walkTree(path, func(below string, isDir bool) error {
			if !isDir {
				return nil
			}
			return w.walk(below, rest)
		})
	}
	// A name that exists is taken literally: a spec may live in a folder called "[old]".
	_, missing := os.Lstat(filepath.Join(path, segment))
	if missing == nil && !strings.Contains(segment, "*") || !strings.ContainsAny(segment, "*?[") {
		return w.walk(filepath.Join(path, segment), rest)
	}
	if _, err := filepath.Match(segment, ""); err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		matched, err := filepath.Match(segment, w.nameOf(entry))
		if matched && !isSkipped(w.nameOf(entry), segment) {
			err = w.walk(filepath.Join(path, entry.Name()), rest)
		}
		if err != nil {
			return err
		}
	}
	return ignoreMissing(err)
}

// addFile adds path if it is a regular file, or a link to one.
func (w walker) addFile(path string, _ bool) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() {
		w.found[path] = localFile(path, info)
	}
	return ignoreMissing(err)
}

// walkTree visits root and everything under it whose name is not skipped.
// It follows a link to a folder only if that is root, since links can form a loop.
func (w walker) walkTree(root string, visit func(path string, isDir bool) error) error {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // without it, WalkDir would stop at a root that is a link
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return ignoreMissing(err)
		case path == root || !isSkipped(w.nameOf(entry), ""):
			return visit(path, entry.IsDir())
		case entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

func (w walker) nameOf(entry fs.DirEntry) string {
	if w.unfinished && !entry.IsDir() {
		return finishedName(entry.Name())
	}
	return entry.Name()
}

// finishedName is a name without the ending that it has while it is written.
func finishedName(name string) string {
	if ending := filepath.Ext(name); slices.Contains(unfinishedEndings, strings.ToLower(ending)) {
		return strings.TrimSuffix(name, ending)
	}
	return name
}

// isSkipped reports whether a name looks hidden or unfinished, and the pattern does not ask for such names.
func isSkipped(name, pattern string) bool {
	for _, start := range []string{".", "_", "~$"} {
		if strings.HasPrefix(name, start) && !strings.HasPrefix(pattern, start) {
			return true
		}
	}
	name, pattern = strings.ToLower(name), strings.ToLower(pattern)
	return slices.ContainsFunc(skippedEndings, func(ending string) bool {
		return strings.HasSuffix(name, ending) && !strings.HasSuffix(pattern, ending)
	})
}

// ignoreMissing drops the error for a path that does not exist, since files come and go during a walk.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
