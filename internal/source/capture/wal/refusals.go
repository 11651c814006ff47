package wal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

// check refuses a table whose changes the log would not tell whole, or whose writers would fail once it is published.
// The keys and the name are empty while they are not known.
func (t *table) check(name string, keys []string) error {
	return cmp.Or(t.checkKind(), t.checkKeys(keys), t.checkPublication(), t.checkSetup(name))
}

func (t *table) checkKind() error {
	for _, l := range t.Leaves {
		if !l.Logged {
			return diag.Schema.Errorf("the log does not have the rows of %s, which is unlogged, or no table", l.Name).
				WithHint("capture the tables behind a view; if it is unlogged, run: ALTER TABLE %s SET LOGGED;", l.Name)
		}
	}
	switch {
	case !t.Partitioned && len(t.Parts) > 1:
		return diag.Schema.Errorf("other tables inherit from %s, and no index keeps their keys apart", t.Quoted).
			WithHint("capture each of those by itself, or read this one without capture")
	case t.Partitioned && t.PrimaryKey == nil:
		return diag.Schema.Errorf("%s has no primary key, so once it is published, UPDATE and DELETE would fail "+
			"on each new partition", t.Quoted).WithHint("give it a primary key")
	}
	return nil
}

func (t *table) checkKeys(keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	var names, quoted []string
	for _, c := range t.sent() {
		names = append(names, c.Name)
	}
	keys = slices.Clone(keys)
	for i, key := range keys {
		at := slices.Index(names, key)
		if at < 0 {
			at = value.IndexName(names, key)
		}
		if at < 0 {
			return diag.Schema.Errorf("the log of %s does not carry the key %q", t.Quoted, key).
				WithHint("%s", diag.Choose(key, "columns that it carries", names))
		}
		keys[i], quoted = names[at], append(quoted, pgx.Identifier{names[at]}.Sanitize())
	}
	list := strings.Join(quoted, ", ")
	if !slices.ContainsFunc(t.Unique, func(index []string) bool { return within(index, keys) }) {
		return diag.Schema.Errorf("two rows of %s can have the same %s, if only inside a transaction", t.Quoted, list).
			WithHint("choose other keys, or make these NOT NULL and run: CREATE UNIQUE INDEX ON %s (%s);",
				t.Quoted, list)
	}
	return t.checkIdentities(keys, list)
}

func (t *table) checkIdentities(keys []string, list string) error {
	const byIndex = "ALTER TABLE %s REPLICA IDENTITY USING INDEX, with a unique index on (%s)"
	// From 18 on, the server refuses to change a published row whose identity has a column that is not sent.
	blocks := func(l leaf) int {
		return slices.IndexFunc(t.Columns, func(c column) bool {
			return t.Version >= 18 && c.Unsent && (l.Full || slices.Contains(l.Identity, c.Name))
		})
	}
	var mends []string
	for _, l := range t.Leaves {
		isShort := !l.Full && !within(keys, l.Identity)
		if at := blocks(l); at >= 0 {
			return diag.Schema.Errorf("the replica identity of %s has the generated column %q, so once it is "+
				"published, UPDATE and DELETE would fail", l.Name, t.Columns[at].Name).
				WithHint("use "+byIndex, l.Name, list)
		} else if isShort && blocks(leaf{Full: true}) >= 0 {
			mends = append(mends, fmt.Sprintf("use "+byIndex+";", l.Name, list))
		} else if isShort {
			mends = append(mends, fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL;", l.Name))
		}
	}
	if len(mends) > 0 {
		return mendable(diag.Schema.Errorf("the replica identity of %s lacks some of %s, so the log would not say "+
			"which key is deleted or changed", t.Quoted, list), mends...)
	}
	return nil
}

func (t *table) checkPublication() error {
	p := t.Publication
	if p == nil {
		return nil
	}
	switch name := p.Name; {
	case p.Broad:
		return mendable(diag.Schema.Errorf("the publication %s is for all tables or for a schema, so it would not "+
			"show that one has left it", name), "DROP PUBLICATION "+name+";")
	case !p.Whole:
		return mendable(diag.Schema.Errorf("the publication %s leaves out or renames some changes", name),
			"ALTER PUBLICATION "+name+" SET (publish = 'insert, update, delete, truncate', "+
				"publish_via_partition_root = true);")
	case p.Filtered:
		return mendable(diag.Schema.Errorf("the publication %s leaves out rows or columns of %s", name, t.Quoted),
			fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s;", name, t.Quoted), t.publishing(name))
	case p.Relative != "":
		return diag.Schema.Errorf("%s shares rows with %s, which is captured too, and the log gives a row one name",
			t.Quoted, p.Relative).WithHint("capture the partitioned table in both flows, and narrow one with where")
	}
	return nil
}

// checkSetup names all that the server and the account lack at once.
func (t *table) checkSetup(name string) error {
	var problems, mends []string
	need := func(has bool, problem, mend string) {
		if !has {
			problems, mends = append(problems, problem), append(mends, mend)
		}
	}
	need(t.Logical, "wal_level is not logical", "ALTER SYSTEM SET wal_level = logical; -- and restart the server")
	need(t.MayReplicate, "the account may not replicate", "ALTER ROLE "+t.Account+" REPLICATION;")
	need(t.MayUse, "the account may not use the schema", "GRANT USAGE ON SCHEMA "+t.Schema+" TO "+t.Account+";")
	need(t.MaySelect, "the account may not read the table", "GRANT SELECT ON "+t.Quoted+" TO "+t.Account+";")
	need(!t.HidesRows, "a policy may hide rows from the account", "ALTER ROLE "+t.Account+" BYPASSRLS;")
	mayBePublished := t.Member != "" || t.MayPublish || name == "" && t.OthersPublish
	need(mayBePublished, "the account may not publish the table", t.publishing(sharedPublication))
	if len(problems) > 0 {
		problem := diag.Connection.Errorf("cannot capture %s: %s", t.Quoted, strings.Join(problems, "; "))
		return mendable(problem, mends...)
	}
	return nil
}

func mendable(problem *diag.Error, statements ...string) error {
	return problem.WithHint("have an administrator run:\n  %s", strings.Join(statements, "\n  "))
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
