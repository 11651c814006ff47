package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Identity says what makes two batches the same: they hold the same, were read alike, and have one version.
//
// The ledger has it as a content and an id. Only this file makes and reads their forms, which never change:
//
//	content  DIGEST                         if neither place nor settings count, as in all of format 1
//	         DIGEST@PLACE/SETTINGS          with dashes for one that does not
//	         either, marked as Unfinished   for each slice but the last
//	id       NAME                           if the caller or the source names the batch
//	         CONTENT                        else, for a change feed
//	         snapshot VERSION DIGEST        else; followed by " without TAG" if versions were left out
//	         ID+2, ID+3                     when it is applied again
//	         ID#1/3, ID after 7#1/3         each slice but the last, of a feed and of a snapshot
type Identity struct {
	Digest  string // of the bytes, or of a table's rows: schema.QuickDigestOfRows, or DigestOfRows before format 3
	Version string // of a snapshot, or AnyVersion if its rows have their own
	// Name is the caller's or the source's own. A name stands for one input, and two names for two.
	Name string
	// Settings and Place are each a tag, or empty where they do not count.
	// One that either batch lacks is not compared, so that a spec may gain or lose the setting.
	Settings string // those that pick rows from the input, or say whose they are
	Place    string // where the input was found
	// Without is a tag of the versions that were left out. Such a batch brings only some of its input.
	Without string
}

// AnyVersion stands for the versions of a batch that holds several.
const AnyVersion = "set"

const (
	digestLength = 32 // that a content keeps beside its tags
	tagLength    = 11
)

var noTag = strings.Repeat("-", tagLength)

// tag is a short digest of some texts, or empty for none.
func tag(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(texts, "\x00"))))[:tagLength]
}

// DecodedFrom adds what counts of how a flow reads some bytes, and of the paths where it found them.
func (i Identity) DecodedFrom(f *flow.Flow, paths []string) Identity {
	i.Settings = tag(f.SelectingSettings())
	if i.Name != "" {
		return i
	}
	var places []string
	for _, path := range paths {
		for _, field := range f.FromPath(path) {
			places = append(places, field.Name+"="+field.Value.Text)
		}
		if f.LastWins { // the same rows in a later file are news
			places = append(places, fromSpec(f.SpecPath, path))
		}
	}
	slices.Sort(places)
	i.Place = tag(slices.Compact(places))
	return i
}

// fromSpec spells a path in one way, from wherever the command is given and the project is moved.
func fromSpec(spec, path string) string {
	folder, _ := filepath.Abs(filepath.Dir(spec)) // these fail only without a present folder, and then so does Rel
	absolute, _ := filepath.Abs(path)
	relative, err := filepath.Rel(folder, absolute)
	if err != nil || flow.InBucket(path) {
		return path
	}
	return filepath.ToSlash(relative)
}

// LeavingOut is the identity of the same input without some of its versions.
func (i Identity) LeavingOut(versions []string) Identity {
	i.Without = fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(versions, ","))))
	return i
}

// OneVersion is the version of a batch that has just one, or "".
func (i Identity) OneVersion() string {
	if i.Version == AnyVersion {
		return ""
	}
	return i.Version
}

// Content is what the ledger holds of the identity, besides its id.
func (i Identity) Content() string {
	if i.Settings == "" && i.Place == "" || len(i.Digest) < digestLength {
		return i.Digest
	}
	return i.Digest[:digestLength] + "@" + cmp.Or(i.Place, noTag) + "/" + cmp.Or(i.Settings, noTag)
}

// IdentityOf undoes Content, also for a load that is unfinished.
func IdentityOf(content string) Identity {
	digest, tags, _ := strings.Cut(strings.TrimPrefix(content, program.UnfinishedPrefix), "@")
	place, settings, _ := strings.Cut(strings.ReplaceAll(tags, noTag, ""), "/")
	return Identity{Digest: digest, Place: place, Settings: settings}
}

// SameInput reports whether a batch with this content held the same, and came from the same place if that counts.
func (i Identity) SameInput(content string) bool {
	short := func(digest string) string { return digest[:min(len(digest), digestLength)] }
	other := IdentityOf(content)
	return short(i.Digest) == short(other.Digest) && agree(i.Place, other.Place)
}

// Same reports whether it was also read alike.
func (i Identity) Same(content string) bool {
	return i.SameInput(content) && agree(i.Settings, IdentityOf(content).Settings)
}

func agree(a, b string) bool { return a == b || a == "" || b == "" }

// ownID is the id that it has without a name.
func (i Identity) ownID() string {
	if i.Version == "" {
		return i.Content()
	}
	return fmt.Sprintf("snapshot %s %.16s", i.Version, i.Digest)
}

// firstID is that of the first batch with this identity.
func (i Identity) firstID() string {
	if i.Without != "" { // the whole may still take the name
		return i.ownID() + " without " + i.Without
	}
	return cmp.Or(i.Name, i.ownID())
}

// FreeID is the first of the identity's ids that no load has finished, and that no undo has ended.
func (i Identity) FreeID(candidates []Entry, undos Undos) string {
	taken := map[string]bool{}
	for _, e := range candidates {
		load, isSlice := e.Load()
		taken[load] = taken[load] || !isSlice || undos.Of(e.Batch) > 0 || !i.Same(e.Content) && i.Name == ""
	}
	id := i.firstID()
	for n := 2; taken[id]; n++ {
		id = fmt.Sprintf("%s+%d", i.firstID(), n)
	}
	return id
}

// HasOwnID reports whether one of the Candidates has the id that this batch gets without a name.
func (i Identity) HasOwnID(f *flow.Flow, e Entry) bool {
	switch {
	case i.Without != "":
		return e.Bears(i.firstID())
	case i.Version == "":
		return i.Name == ""
	case i.Version == AnyVersion:
		return e.SnapshotVersion() == i.Version
	}
	return f.SameVersion(e.SnapshotVersion(), i.Version)
}

// Member names, among the positions, the content of the larger batch that took in this file.
func (i Identity) Member() string {
	return fmt.Sprintf("file %.24x", sha256.Sum256([]byte(i.Content())))
}

// Objects names, among the positions, the digest of the objects whose versions have this stamp.
func Objects(stamp string) string { return "objects " + stamp[:48] }

// Unfinished is the content recorded for a split load until its last slice commits.
func Unfinished(content string) string {
	if content == "" || IsUnfinished(content) {
		return content
	}
	return program.UnfinishedPrefix + content[:56]
}

// IsUnfinished reports whether a content is such a one.
func IsUnfinished(content string) bool { return strings.HasPrefix(content, program.UnfinishedPrefix) }

// SliceID names any slice of a load but the last, which has the load's own id.
func SliceID(load string, slice, slices int64) string {
	return fmt.Sprintf("%s#%d/%d", load, slice+1, slices)
}

// SnapshotSlicesName names one try at a split snapshot, given the LastChange. Another batch can take the place of what
// its slices wrote, so they count as done only while they are the flow's latest batches. Else a new try starts over.
func (i Identity) SnapshotSlicesName(last *Entry) string {
	last, start := cmp.Or(last, &Entry{}), i.ownID()+" after "
	name, _, isSlice := strings.Cut(last.ID, "#")
	if isSlice && strings.HasPrefix(name, start) && last.LoadContent() == Unfinished(i.Content()) {
		return name
	}
	return fmt.Sprint(start, last.Batch)
}

var (
	sliceForm    = regexp.MustCompile(`(?s)^(.*)#\d+/\d+$`)
	snapshotForm = regexp.MustCompile(
		`^snapshot (\S+) [0-9a-f]{16}( without [0-9a-f]+)?(?:\+\d*)*(?: after \d+#\d+/\d+)?$`)
	repeatForm = regexp.MustCompile(`^(\+\d*)*$`)
	// MayBeSlice holds for the ledger's rows that Load could call a slice.
	MayBeSlice = like(schema.LedgerID, "%#%/%")
	likeEscape = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
)

// Load names the load that the batch is a slice of, or else is the batch's own id.
func (e Entry) Load() (name string, isSlice bool) {
	if m := sliceForm.FindStringSubmatch(e.ID); m != nil && (e.Content == "" || IsUnfinished(e.Content)) {
		return m[1], true
	}
	return e.ID, false
}

// Bears reports whether the batch's load has an id, or one of those that repeats of it get.
func (e Entry) Bears(id string) bool {
	load, _ := e.Load()
	rest, has := strings.CutPrefix(load, id)
	return has && repeatForm.MatchString(rest)
}

// LoadContent is the same for all slices of a load.
func (e Entry) LoadContent() string { return Unfinished(e.Content) }

// SnapshotVersion is the version in the id, or "" if the caller named the batch.
func (e Entry) SnapshotVersion() string {
	if m := snapshotForm.FindStringSubmatch(e.ID); m != nil {
		return m[1]
	}
	return ""
}

// IsPartial reports whether the batch brought only some of its input: a slice, or some of its versions.
func (e Entry) IsPartial() bool {
	_, isSlice := e.Load()
	m := snapshotForm.FindStringSubmatch(e.ID)
	return isSlice || m != nil && m[2] != ""
}

// Candidates lists, in order, the batches whose ids an identity could have had. It reads them by the ids' index.
func (s Store) Candidates(ctx context.Context, i Identity) ([]Entry, error) {
	var patterns []ir.Expr
	startsWith := func(start string) { patterns = append(patterns, like(schema.LedgerID, start+"%")) }
	if i.Name != "" {
		startsWith(likeEscape.Replace(i.Name))
	}
	if day, _, _ := strings.Cut(i.Version, "T"); i.Version != "" { // dates may have become times since
		startsWith(fmt.Sprintf("snapshot %s%% %.16s", day, i.Digest))
	} else if i.Name == "" {
		startsWith(fmt.Sprintf("%.*s", digestLength, i.Digest))
	}
	var e Entry
	return list(ctx, s, s.ledger(ir.Or(patterns...)), ir.Tuple{schema.LedgerBatch}, &e, e.bindings()...)
}

// LastWithoutPlace is when the last batch was applied for which the place did not count.
func (s Store) LastWithoutPlace(ctx context.Context) (at string, err error) {
	rows := s.ledger(ir.Or(ir.Not(like(schema.LedgerContent, "%@%")), like(schema.LedgerContent, "%@"+noTag+"%")))
	err = s.conn.Totals(ctx, rows, engine.Text(ir.Max(schema.LedgerTime), &at))
	return at, err
}
