package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// Identity says what makes two batches the same: they hold the same, were read alike, and have one version.
// The forms in which it is stored, as a batch's content and id, never change.
type Identity struct {
	Digest string // of the bytes, or of a table's rows
	// Settings and Place are each a Tag, or empty where they do not count.
	// One that either batch lacks is not compared, so that a spec may gain or lose the setting.
	Settings string // those that pick rows from the input, or say whose they are
	Place    string // where the input was found
	Version  string // of a snapshot, or AnyVersion if its rows have their own

	// Name is the caller's or the source's own. A name stands for one input, and two names for two.
	Name string
	// Without is a Tag of the versions that were left out. Such a batch is only a part of its input.
	Without string
}

// AnyVersion stands for the versions of a batch that holds several.
const AnyVersion = "set"

const (
	digestLength = 32 // that a content keeps beside its tags
	tagLength    = 11
)

var noTag = strings.Repeat("-", tagLength)

// Tag is a short digest of some texts, or empty for none.
func Tag(texts ...string) string {
	if len(texts) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(texts, "\x00"))))[:tagLength]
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

// SameInput reports whether two batches hold the same, and came from the same place if that counts.
func (i Identity) SameInput(other Identity) bool {
	short := func(digest string) string { return digest[:min(len(digest), digestLength)] }
	return short(i.Digest) == short(other.Digest) && agree(i.Place, other.Place)
}

// Same reports whether they were also read alike.
func (i Identity) Same(other Identity) bool {
	return i.SameInput(other) && agree(i.Settings, other.Settings)
}

func agree(a, b string) bool { return a == b || a == "" || b == "" }

// ID is that of the first batch with this identity. Later ones get ID+2, ID+3 and so on.
func (i Identity) ID() string {
	if i.Without != "" { // the whole may still take the name
		return i.OwnID() + " without " + i.Without
	}
	return cmp.Or(i.Name, i.OwnID())
}

// OwnID is the id that it has without a name.
func (i Identity) OwnID() string {
	if i.Version == "" {
		return i.Content()
	}
	return fmt.Sprintf("snapshot %s %.16s", i.Version, i.Digest)
}

// Unfinished is the content recorded for a split load until its last slice commits.
func Unfinished(content string) string { return program.UnfinishedPrefix + content[:56] }

// SliceID names any slice of a load but the last, which has the load's own id.
func SliceID(load string, slice, slices int64) string {
	return fmt.Sprintf("%s#%d/%d", load, slice+1, slices)
}

var (
	sliceForm    = regexp.MustCompile(`(?s)^(.*)#\d+/\d+$`)
	snapshotForm = regexp.MustCompile(`^snapshot (\S+) [0-9a-f]{16}( without [0-9a-f]+)?(?:\+\d*)*(?: after \d+#\d+/\d+)?$`)
	repeatForm   = regexp.MustCompile(`^(\+\d*)*$`)
	// MayBeSlice holds for the ledger's rows that Load could call a slice.
	MayBeSlice = ir.Test(ir.OpLike, schema.LedgerID, ir.Str("%#%/%"))
	likeEscape = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")
)

// Load names the load that the batch is a slice of, or else is the batch's own id.
func (e Entry) Load() (name string, isSlice bool) {
	if parts := sliceForm.FindStringSubmatch(e.ID); parts != nil && (e.Content == "" || strings.HasPrefix(e.Content, program.UnfinishedPrefix)) {
		return parts[1], true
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
func (e Entry) LoadContent() string {
	if e.Content == "" || strings.HasPrefix(e.Content, program.UnfinishedPrefix) {
		return e.Content
	}
	return Unfinished(e.Content)
}

// SnapshotVersion is the version in the id, or "" if the caller named the batch.
func (e Entry) SnapshotVersion() string {
	if parts := snapshotForm.FindStringSubmatch(e.ID); parts != nil {
		return parts[1]
	}
	return ""
}

// IsPartial reports whether the batch brought only a part of its input: a slice, or some of its versions.
func (e Entry) IsPartial() bool {
	_, isSlice := e.Load()
	parts := snapshotForm.FindStringSubmatch(e.ID)
	return isSlice || parts != nil && parts[2] != ""
}

// Candidates lists, in order, the batches whose ids an identity could have had. It reads them by the ids' index.
func (s Store) Candidates(ctx context.Context, i Identity) (entries []Entry, err error) {
	var patterns []ir.Expr
	like := func(pattern string) {
		patterns = append(patterns, ir.Test(ir.OpLike, schema.LedgerID, ir.Str(pattern)))
	}
	if i.Name != "" {
		like(likeEscape.Replace(i.Name) + "%")
	}
	if day, _, _ := strings.Cut(i.Version, "T"); i.Version != "" { // dates may have become times since
		like(fmt.Sprintf("snapshot %s%% %.16s%%", day, i.Digest))
	} else if i.Name == "" {
		like(fmt.Sprintf("%.*s%%", digestLength, i.Digest))
	}
	err = s.EachEntry(ctx, ir.Or(patterns...), func(e Entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// LastWithoutPlace is when the last batch was applied for which the place did not count.
func (s Store) LastWithoutPlace(ctx context.Context) (at string, err error) {
	has := func(pattern string) ir.Expr { return ir.Test(ir.OpLike, schema.LedgerContent, ir.Str(pattern)) }
	rows := ir.Where(s.meta.Ledger.Rows(), ir.Or(ir.Not(has("%@%")), has("%@"+noTag+"%")))
	err = s.conn.Totals(ctx, rows, engine.Text(ir.Max(schema.LedgerTime), &at))
	return at, err
}
