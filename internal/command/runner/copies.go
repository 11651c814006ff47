package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/state/store"
)

// Under source.version_from a file's name does not tell its versions, and each half of one would delete the other.
// So the new files that are ready together and share a version become one batch.

// copies is what such a file holds.
type copies struct {
	member   string          // under which the file is noted as a part of a larger batch
	versions map[string]bool // nil for a file that is not new
}

// takeInSameVersions merges the files behind the batch that share a version with it, or with one that does.
func (a *attempt) takeInSameVersions(ctx context.Context) (merged bool, err error) {
	r, queue := a.run, a.queue
	if queue == nil || r.flow().VersionFrom == "" || len(queue.Names()) == 0 {
		return false, nil
	}
	own, known := r.queued[a.batch.Paths[0]]
	if !known || own.versions == nil {
		own = a.copies(ctx)
	}
	waiting := map[string]copies{}
	for _, name := range queue.Names() {
		waiting[name], known = r.queued[name]
		if !known {
			waiting[name], err = r.peek(ctx, queue, name)
			if err != nil {
				return false, err
			}
		}
	}
	r.queued = maps.Clone(waiting)
	versions, members, names := maps.Clone(own.versions), []string{own.member}, []string(nil)
	for found := true; found; {
		found = false
		for name, other := range waiting {
			if slices.ContainsFunc(slices.Collect(maps.Keys(other.versions)), func(v string) bool { return versions[v] }) {
				maps.Copy(versions, other.versions)
				members, names, found = append(members, other.member), append(names, name), true
				delete(waiting, name)
			}
		}
	}
	if len(names) > 0 {
		if err := queue.Merge(ctx, a.batch, names); err != nil {
			return false, err
		}
		a.content, a.members = a.batch.Content, members
	}
	r.queued, a.queue = waiting, nil
	return len(names) > 0, nil
}

// peek leaves what is wrong with a file to its own turn.
func (r *run) peek(ctx context.Context, queue source.Queue, name string) (copies, error) {
	b, err := queue.Peek(ctx, name)
	if err != nil {
		return copies{}, err
	}
	defer b.Close()
	other := r.newAttempt(b)
	done, err := other.fetch(ctx)
	if err == nil && !done {
		done, err = other.identifyFiles(ctx)
	}
	if done || err != nil {
		return copies{}, err
	}
	return other.copies(ctx), nil
}

// copies reads the file's versions, as far as it can be read.
func (a *attempt) copies(ctx context.Context) copies {
	f, config := a.run.flow(), a.run.reading(a.run.flow())
	config.IgnoreUnknown, config.Warn, config.WarnOnce = true, nil, nil
	if !config.Headerless {
		config.Columns = slices.DeleteFunc(config.Columns, func(c format.Column) bool { return !f.Feeds(c.Name, f.VersionFrom) })
	}
	found := copies{member: store.Member(a.identity.Content()), versions: map[string]bool{}}
	_ = a.batch.Rows(ctx, config, nil, func(_ int, row *format.Row) error { // the batch itself will fail in the same way
		version := ""
		for i, c := range config.Columns {
			if f.Feeds(c.Name, f.VersionFrom) {
				version += fmt.Sprintf("%q", row.Values[i].Text)
			}
		}
		found.versions[version] = true
		return nil
	})
	return found
}

// identifyFiles is identify, but knows a file that came in as a part of a larger batch.
func (a *attempt) identifyFiles(ctx context.Context) (done bool, err error) {
	r := a.run
	done, err = a.identify(ctx)
	if done || err != nil || r.flow().VersionFrom == "" || a.batch.ID != "" || r.job.Replace || r.tables.layout.Scratch {
		return done, err
	}
	content, err := r.session.Position(ctx, store.Member(a.identity.Content()))
	if content == "" {
		return false, err
	}
	whole := r.newAttempt(a.batch)
	whole.identity = store.IdentityOf(content)
	whole.identity.Version = store.AnyVersion
	done, err = whole.decide(ctx)
	if done {
		a.summary = whole.summary
	}
	return done, err
}

// noteMembers comes before the batch commits. A note counts only once the ledger has the batch.
func (a *attempt) noteMembers(ctx context.Context) error {
	s := a.run.session
	if len(a.members) == 0 || !a.run.committer.mode().permanent {
		return nil
	}
	if err := s.Ensure(ctx, s.Meta.Positions); err != nil {
		return err
	}
	return s.Conn.Transaction(ctx, func() error {
		for _, member := range a.members {
			if err := s.Store().SetPosition(ctx, member, a.identity.Content()); err != nil {
				return err
			}
		}
		return nil
	})
}
