package wal

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// state is stored with a flow. A stamp is the transaction that last wrote a row of the catalog.
type state struct {
	ID      uint32          `json:"id"`
	Member  string          `json:"member"` // its entry in the publication, and the publication's stamp
	Columns []column        `json:"columns"`
	Parts   map[string]part `json:"parts"` // the table and all below it, by their numbers
}

type column struct {
	Number int               `json:"number"`
	Name   string            `json:"name"`
	Stamp  string            `json:"stamp"`
	Type   string            `json:"type"`
	Output string            `json:"output"`           // the function that spells a value; a domain has its base type's
	Unsent bool              `json:"unsent,omitempty"` // it is generated, and the log leaves it out
	Filled bool              `json:"filled,omitempty"` // the rows from before it was added have its default
	Labels map[string]string `json:"labels,omitempty"` // of an enum
}

type part struct {
	Name  string `json:"name"`
	Link  string `json:"link,omitempty"` // the stamp of its tie to its parent
	File  string `json:"file,omitempty"` // at first its own number; a partitioned table has none
	Stamp string `json:"stamp"`
	Whole bool   `json:"whole"` // it was made as a partition, or is empty
}

func (*server) Compare(table flow.TableName, before, now string, truncated bool) error {
	var old, present state
	if err := cmp.Or(json.Unmarshal([]byte(before), &old), json.Unmarshal([]byte(now), &present)); err != nil {
		return dblog.Lost("what was stored of %s is not of PostgreSQL", table)
	}
	switch {
	case old.ID != present.ID:
		return dblog.Lost("another table has taken the name %s", table)
	case old.Member != present.Member:
		return dblog.Lost("%s has been out of its publication, or that was altered", table)
	}
	what := cmp.Or(present.columnsSince(old), present.partsSince(old), present.filesSince(old, truncated))
	if what != "" {
		return dblog.Lost("the log of %s does not tell of the rows that changed when %s", table, what)
	}
	return nil
}

// columnsSince says what has given a column other values, even if no file was written.
func (s state) columnsSince(old state) string {
	for _, c := range s.Columns {
		at := slices.IndexFunc(old.Columns, func(o column) bool { return o.Number == c.Number || o.Name == c.Name })
		switch {
		case c.Unsent, at < 0 && !c.Filled:
			continue
		case at < 0:
			return fmt.Sprintf("the column %q was added with a default", c.Name)
		case old.Columns[at].Number != c.Number || old.Columns[at].Name != c.Name || old.Columns[at].Unsent:
			return fmt.Sprintf("the column %q was renamed or replaced", c.Name)
		}
		for id, label := range old.Columns[at].Labels {
			if present, has := c.Labels[id]; has && present != label {
				return fmt.Sprintf("a label of the column %q was renamed", c.Name)
			}
		}
	}
	return ""
}

func (s state) partsSince(old state) string {
	for _, id := range slices.Sorted(maps.Keys(old.Parts)) {
		if p, has := s.Parts[id]; !has || p.Link != old.Parts[id].Link {
			return "the partition " + old.Parts[id].Name + " was detached or dropped"
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.Parts)) {
		if _, had := old.Parts[id]; !had && !s.Parts[id].Whole {
			return "the partition " + s.Parts[id].Name + " was attached"
		}
	}
	return ""
}

// filesSince judges new files. VACUUM FULL changes no value, and the log has the TRUNCATE of a whole table. But only
// an altered column tells those from ALTER TYPE ... USING, and nothing tells the first from a partition's TRUNCATE.
func (s state) filesSince(old state, truncated bool) string {
	var moved []part
	for _, id := range slices.Sorted(maps.Keys(s.Parts)) {
		p := s.Parts[id]
		if was, had := old.Parts[id]; p.File != "" && p.File != cmp.Or(was.File, id) {
			moved = append(moved, p)
		} else if p.File != "" && had {
			truncated = false // that would have given each a new file
		}
	}
	if len(moved) == 0 {
		return ""
	}
	for _, c := range s.Columns {
		isSame := func(o column) bool { return o.Number == c.Number && o.Stamp == c.Stamp }
		if !c.Unsent && !slices.ContainsFunc(old.Columns, isSame) {
			return fmt.Sprintf("the column %q was altered and the table rewritten", c.Name)
		}
	}
	for _, p := range moved {
		if p.Link != "" && (!truncated || p.Stamp != moved[0].Stamp) {
			return "the partition " + p.Name + " was truncated or rewritten"
		}
	}
	return ""
}
