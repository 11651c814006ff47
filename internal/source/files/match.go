package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/scd2c/scd2c/internal/fault"
)

// unfinishedEndings end the names that programs give a file while they write it.
var unfinishedEndings = []string{
	".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", ".swp", "~",
}

// Match returns the files that the patterns name, sorted and without repeats.
//
// A pattern is a glob, in which ** stands for any depth of folders. A folder stands
// for every file under it. Wildcards and folders skip hidden and unfinished files,
// such as .a.csv, _SUCCESS and a.csv.part, unless the pattern asks for them, as
// _* and *.part do. A pattern that matches nothing is no error.
func Match(patterns []string) ([]string, error) {
	found, err := match(patterns)
	return slices.Sorted(maps.Keys(found)), err
}

// matches holds the files found so far.
type matches map[string]fs.FileInfo

func match(patterns []string) (matches, error) {
	found := matches{}
	for _, pattern := range patterns {
		pattern = filepath.Clean(pattern)
		root := filepath.VolumeName(pattern)
		parts := strings.Split(pattern[len(root):], string(filepath.Separator))
		if parts[0] == "" {
			root += string(filepath.Separator)
		}
		if err := found.walk(filepath.Clean(root), parts); errors.Is(err, filepath.ErrBadPattern) {
			return nil, fault.Usagef("%q is not a valid pattern\nhint: close each [ with ], or write it as [[]", pattern)
		} else if err != nil {
			return nil, fmt.Errorf("cannot list %q: %w", pattern, err)
		}
	}
	return found, nil
}

// walk adds the files under path that the remaining parts of a pattern match.
func (m matches) walk(path string, parts []string) error {
	if len(parts) == 0 || len(parts) == 1 && parts[0] == "**" {
		return walkTree(path, m.addFile)
	}
	part, rest := parts[0], parts[1:]
	if part == "**" {
		return walkTree(path, func(below string, isDir bool) error {
			if !isDir {
				return nil
			}
			return m.walk(below, rest)
		})
	}
	// A name that exists is taken literally: a spec may live in a folder called "[old]".
	if _, err := os.Lstat(filepath.Join(path, part)); err == nil && !strings.Contains(part, "*") || !strings.ContainsAny(part, "*?[") {
		return m.walk(filepath.Join(path, part), rest)
	}
	if _, err := filepath.Match(part, ""); err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		matched, err := filepath.Match(part, entry.Name())
		if matched && !isSkipped(entry.Name(), part) {
			err = m.walk(filepath.Join(path, entry.Name()), rest)
		}
		if err != nil {
			return err
		}
	}
	return ignoreMissing(err)
}

// addFile adds path if it is a regular file, or a link to one.
func (m matches) addFile(path string, _ bool) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() {
		m[path] = info
	}
	return ignoreMissing(err)
}

// walkTree visits root and everything under it whose name is not skipped.
// It follows a link to a folder only if that is root, since links can form a loop.
func walkTree(root string, visit func(path string, isDir bool) error) error {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // without it, WalkDir would stop at a root that is a link
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return ignoreMissing(err)
		case path == root || !isSkipped(entry.Name(), ""):
			return visit(path, entry.IsDir())
		case entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// isSkipped reports whether a name looks hidden or unfinished, and the pattern does not ask for such names.
func isSkipped(name, pattern string) bool {
	for _, start := range []string{".", "_", "~$"} {
		if strings.HasPrefix(name, start) && !strings.HasPrefix(pattern, start) {
			return true
		}
	}
	name, pattern = strings.ToLower(name), strings.ToLower(pattern)
	return slices.ContainsFunc(unfinishedEndings, func(ending string) bool {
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
