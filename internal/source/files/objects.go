package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/scratch"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/remote/s3"
	"github.com/scd2c/scd2c/internal/source"
)

// object is a file in a bucket.
type object struct {
	s3.Object
	store *s3.Client
	copy  *scratch.File // set from its download until a batch takes it
}

// matchObjects lists all that starts as the pattern does, and keeps what a walk of such folders would find.
func (l *listing) matchObjects(ctx context.Context, pattern string, found map[string]file) error {
	if problem := flow.BucketProblem(pattern); problem != "" {
		return diag.Spec.Errorf("an s3:// address %s", problem).WithHint("write s3://bucket/folder")
	}
	pattern = strings.TrimRight(pattern, "/")
	segments := strings.Split(pattern, "/")
	for _, segment := range segments {
		if _, err := path.Match(segment, ""); err != nil {
			return badPattern(pattern)
		}
	}
	prefix := pattern
	if wildcard := strings.IndexAny(pattern, `*?[`); wildcard >= 0 {
		prefix = pattern[:wildcard]
	} else if len(segments) == 3 { // the whole bucket
		prefix += "/"
	}
	l.prefixes = append(l.prefixes, prefix)
	return l.store.List(ctx, prefix, func(o s3.Object) {
		dropFolderMarkers(found, o.Address)
		l.objects[o.Address] = true
		name := o.Address
		if l.unfinished {
			name = finishedName(name)
		}
		isFolder := strings.HasSuffix(name, "/") || strings.HasSuffix(name, "_$folder$") // a console's mark; Hadoop's
		if !isFolder && matchesKey(segments, strings.Split(name, "/")) {
			listed := &object{Object: o, store: l.store}
			found[o.Address] = file{path: o.Address, size: o.Size, modified: o.Modified, object: listed}
		}
	})
}

// dropFolderMarkers leaves out the empty objects that are named as one of an address's folders.
// They are listed before it.
func dropFolderMarkers(found map[string]file, address string) {
	for i, letter := range address {
		if letter == '/' && found[address[:i]].object != nil && found[address[:i]].size == 0 {
			delete(found, address[:i])
		}
	}
}

func matchesKey(segments, names []string) bool {
	switch {
	case len(segments) == 0 || len(segments) == 1 && segments[0] == "**" && len(names) > 0:
		return !slices.ContainsFunc(names, func(name string) bool { return isSkipped(name, "") })
	case len(names) == 0:
		return false
	case segments[0] == "**":
		return matchesKey(segments[1:], names) || !isSkipped(names[0], "") && matchesKey(segments, names[1:])
	}
	matched, _ := path.Match(segments[0], names[0]) // the pattern is valid
	matched = segments[0] == names[0] || matched && !isSkipped(names[0], segments[0])
	return matched && matchesKey(segments[1:], names[1:])
}

func (l *listing) isListed(address string) bool {
	return slices.ContainsFunc(l.prefixes, func(prefix string) bool { return strings.HasPrefix(address, prefix) })
}

// hasObject asks the store only about an address that was not listed.
func (l *listing) hasObject(ctx context.Context, address string) (bool, error) {
	if l.isListed(address) {
		return l.objects[address], nil
	}
	return l.store.Exists(ctx, address)
}

// download copies the object to a temporary file, unless that is done, since a part is read more than once.
func (o *object) download(ctx context.Context) (format.Source, error) {
	if o.copy == nil {
		temp, err := scratch.Create()
		if err != nil {
			return format.Source{}, err
		}
		err = o.store.Download(ctx, o.Object, temp)
		if errors.Is(err, s3.ErrReplaced) {
			err = diag.Data.Errorf("%s %w", o.Address, source.ErrChanged).WithHint("run the command again")
		}
		if err != nil {
			temp.Discard()
			return format.Source{}, err
		}
		o.copy = temp
	}
	info, err := o.copy.Stat()
	return format.Source{Name: o.Address, Data: local{o.copy.File, info}, Size: o.Size}, err
}

func (o *object) discard() {
	if o != nil && o.copy != nil {
		o.copy.Discard()
		o.copy = nil
	}
}

// stampOf names the versions of some objects. It is empty if one is a local file, or has no version.
func stampOf(files []file) string {
	var versions []string
	for _, f := range files {
		if f.object == nil || f.object.Version == "" {
			return ""
		}
		versions = append(versions, f.object.Version)
	}
	slices.Sort(versions)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(versions, " "))))
}
