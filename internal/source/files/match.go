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

// unfinishedEndings are what programs call a file until they have written it.
var unfinishedEndings = []string{
	".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", ".swp", "~",
}

// Match returns the files that the patterns name, sorted, each once.
//
// A pattern is a glob, in which ** stands for any depth of folders. A folder
// stands for every file beneath it. Wildcards and folders pass over names that
// start with ".", "_" or "~$", or end as unfinished files do, unless the pattern
// spells that start or ending. A pattern that matches nothing is no error.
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

// walk adds what the remaining parts of a pattern match beneath path.
func (m matches) walk(path string, parts []string) error {
	if len(parts) == 0 {
		return m.add(path)
	}
	part, rest := parts[0], parts[1:]
	// A name that exists is no glob: a spec may live in a folder called "[old]".
	if _, err := os.Lstat(filepath.Join(path, part)); err == nil && !strings.Contains(part, "*") || !strings.ContainsAny(part, "*?[") {
		return m.walk(filepath.Join(path, part), rest)
	}
	if _, err := filepath.Match(part, ""); err != nil {
		return err
	}
	if part == "**" && len(rest) == 0 {
		return m.add(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return ignoreMissing(err)
	}
	if part == "**" {
		return m.descend(path, entries, parts)
	}
	for _, entry := range entries {
		matched, err := filepath.Match(part, entry.Name())
		if matched && !isSkipped(entry.Name(), part) {
			err = m.walk(filepath.Join(path, entry.Name()), rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// descend matches a leading ** with no folder, then with each. It follows no link to a folder, which could loop.
func (m matches) descend(path string, entries []fs.DirEntry, parts []string) error {
	if err := m.walk(path, parts[1:]); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() && !isSkipped(entry.Name(), "") {
			if err := m.walk(filepath.Join(path, entry.Name()), parts); err != nil {
				return err
			}
		}
	}
	return nil
}

// add adds a file, or all the files beneath a folder.
func (m matches) add(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return ignoreMissing(err)
	}
	if info.Mode().IsRegular() {
		m[path] = info
	}
	if !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return ignoreMissing(err)
	}
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		if isSkipped(entry.Name(), "") || entry.Type() == fs.ModeSymlink && isFolder(child) {
			continue
		}
		if err := m.add(child); err != nil {
			return err
		}
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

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

// ignoreMissing forgives a path that leads nowhere: files come and go during a walk.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
