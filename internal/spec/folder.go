package spec

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// EachFile visits the files in and below a folder of specs. It passes over hidden files and folders.
func EachFile(dir string, visit func(path string) error) error {
	root := dir + string(filepath.Separator) // so that a link to a folder is followed
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		switch hidden := strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		return visit(path)
	})
}

// IsYAML reports whether a path is named as specs are.
func IsYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

var specKey = regexp.MustCompile(`(?m)(^|[{,]\s*)\x{FEFF}?["']?(target|keys|sequence_by)["']?\s*:`)

// Resembles tells a spec, even a wrong one, from the other YAML files of a folder.
func Resembles(text string) bool { return specKey.MatchString(strings.ReplaceAll(text, "\x00", "")) }
