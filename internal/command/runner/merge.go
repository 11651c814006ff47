package runner

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
)

// Under source.version_from a file's name does not tell its versions, and each half of one would delete the other.
// So the new files that are ready together and share a version become one batch.

// queuedFile is what such a file holds.
type queuedFile struct {
	member   string          // under which the file is noted as a part of a larger batch
	versions map[string]bool // nil for a file that is not new
}

// mergeSameVersions takes in the files behind the batch that share a version with it, or with one that does.
// It then looks the batch up again.
func (a *attempt) mergeSameVersions(ctx context.Context) (err error) {
	if a.queue != nil && a.flow().VersionFrom != "" && len(a.queue.Names()) > 0 {
		if err := a.merge(ctx); err != nil {
			return err
		}
		a.queue = nil
	}
	if len(a.members) == 0 {
		return nil
	}
	a.lookup, err = a.lookUp(ctx, a.batch, a.batch.Content)
	if err != nil || a.skipped != nil || a.mode != durable {
		return err
	}
	return a.notePositions(ctx, a.identity.Content(), a.members...) // a note counts only once the ledger has the batch
}

func (a *attempt) merge(ctx context.Context) (err error) {
	own := a.queued[a.batch.Paths[0]]
	if own.versions == nil {
		own = a.readVersions(ctx)
	}
	waiting := map[string]queuedFile{}
	for _, name := range a.queue.Names() {
		waiting[name], err = a.peek(ctx, name)
		if err != nil {
			return err
		}
	}
	a.queued = maps.Clone(waiting)
	versions, members, names := maps.Clone(own.versions), []string{own.member}, []string(nil)
	isTaken := func(version string) bool { return versions[version] }
	for found := true; found; {
		found = false
		for name, other := range waiting {
			if slices.ContainsFunc(slices.Collect(maps.Keys(other.versions)), isTaken) {
				maps.Copy(versions, other.versions)
				members, names, found = append(members, other.member), append(names, name), true
				delete(waiting, name)
			}
		}
	}
	if len(names) > 0 {
		if err := a.queue.Merge(ctx, a.batch, names); err != nil {
			return err
		}
		a.members = members
	}
	a.queued = waiting
	return nil
}

// peek reads a file of the queue, unless an earlier batch has.
func (a *attempt) peek(ctx context.Context, name string) (queuedFile, error) {
	if file, known := a.queued[name]; known {
		return file, nil
	}
	b, err := a.queue.Peek(ctx, name)
	if err != nil {
		return queuedFile{}, err
	}
	defer b.Close()
	fetching := a.newAttempt(b)
	if err := fetching.fetch(ctx); fetching.skipped != nil || err != nil {
		return queuedFile{}, err
	}
	other, err := a.lookUpFile(ctx, b, b.Content)
	if other.skipped != nil || err != nil {
		return queuedFile{}, err
	}
	return other.readVersions(ctx), nil
}

// readVersions reads as far as it can. What is wrong with the file is left to its own batch, which fails likewise.
func (l *lookup) readVersions(ctx context.Context) queuedFile {
	f, config := l.flow(), source.Reading(l.session.Spec, l.flow())
	config.IgnoreUnknown = true
	isOther := func(c format.Column) bool { return !f.Feeds(c.Name, f.VersionFrom) }
	if !config.Headerless {
		config.Columns = slices.DeleteFunc(config.Columns, isOther)
	}
	found := queuedFile{member: l.identity.Member(), versions: map[string]bool{}}
	_ = l.batch.Rows(ctx, config, nil, func(_ int, row *format.Row) error {
		version := ""
		for i, c := range config.Columns {
			if !isOther(c) {
				version += strconv.Quote(row.Values[i].Text)
			}
		}
		found.versions[version] = true
		return nil
	})
	return found
}
