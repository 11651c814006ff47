package spec

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

const maxPartitions = 256

var (
	sinkNameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	// passwordSyntax finds user:password@ at the start of an address, or a password among its parameters.
	passwordSyntax = regexp.MustCompile(`(?is)^[^:/\\]*:.+@|[?&;](password|passwd|pwd|token|authorization)=`)
)

func (c *checker) checkSinks() {
	var names []string
	for _, e := range c.named(c.top.get("sinks")) {
		if !sinkNameSyntax.MatchString(e.key.text) {
			c.fail(e.key, codeBadName, "use 1 to 64 letters, digits, hyphens and underscores",
				"a sink cannot be named %s", quote(e.key.text))
		}
		c.distinct(&names, e.key, e.key.text, "sinks")
		if section := c.section(e.value, sinkKeys); section != nil {
			sink := c.sink(e.key, section)
			c.checkUnshared(e.key, sink)
			c.flow.Sinks = append(c.flow.Sinks, sink)
		}
	}
}

func (c *checker) sink(name, section *node) flow.Sink {
	sink := flow.Sink{
		Name:       name.text,
		Of:         c.logChanges(section.get("of")),
		Partitions: int(c.integer(section.get("partitions"), 1, maxPartitions)),
		Dir:        c.pathOrBucket(section.get("dir")),
		RawDir:     section.textOf("dir"),
		Table:      c.tableName(section.get("table"), false),
		DB:         c.database(section.get("db")),
		DBEnv:      c.variable(section.get("db_env")),
		Kafka:      c.kafka(section.get("kafka"), sinkKafkaKeys),
		Program:    c.boolean(section.get("program"), true) && section.has("program"),
	}
	destinations := []string{"dir", "table", "kafka"}
	if sink.Program {
		destinations = append(destinations, "program")
	}
	destination, database := c.atMostOne(section, destinations...), c.atMostOne(section, "db", "db_env")
	switch {
	case destination == "":
		c.fail(name, codeMissingKey, "give it dir, table, kafka or program: true",
			"the sink %s has nowhere to write", quote(sink.Name))
	case !section.has("table"):
		c.forbid(true, section, "applies only to a table sink", "take it out", "db", "db_env")
	case destination == "table" && database == "":
		c.fail(name, codeMissingKey, "give it db, or db_env to name a variable that holds the address",
			"the sink %s does not say which database its table is in", quote(sink.Name))
	}
	return sink
}

// logChanges marks the table whose changes a sink receives, and returns its name if it is an aggregate.
func (c *checker) logChanges(of *node) string {
	if of == nil {
		c.flow.Logged = true
	}
	if c.text(of) == "" {
		return ""
	}
	var names []string
	for i, aggregate := range c.flow.Aggregates {
		if strings.EqualFold(aggregate.Name, of.text) {
			c.flow.Aggregates[i].Logged = true
			return aggregate.Name
		}
		names = append(names, aggregate.Name)
	}
	hint := diag.Choose(of.text, "aggregates", names)
	if strings.EqualFold(of.text, c.flow.Target.Name) {
		hint = "a sink without of receives the target's changes"
	}
	if listed := c.top.get("aggregates"); listed == nil || listed.kind == mappingKind || listed.kind == blankKind {
		c.fail(of, codeBadValue, hint, "unknown aggregate %s", quote(of.text))
	}
	return ""
}

// HoldsPassword reports whether a database's address has one, and so cannot stand in a spec.
func HoldsPassword(address string) bool {
	_, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		rest = strings.TrimPrefix(address, filepath.VolumeName(address))
	}
	return passwordSyntax.MatchString(rest)
}

func (c *checker) database(n *node) string {
	switch address := c.text(n); {
	case HoldsPassword(address):
		c.fail(n, codeSecret, "put the whole address in an environment variable, and name that with db_env",
			"%s holds a password", n.label)
		return ""
	case strings.Contains(address, "://") || address == "":
		return address
	}
	return c.filePath(n)
}

// checkUnshared refuses two sinks with the same destination. Their pids are the same, so each would skip what the other
// wrote.
func (c *checker) checkUnshared(at *node, sink flow.Sink) {
	for _, other := range c.flow.Sinks {
		sameDir := sink.Dir != "" && absolute(sink.Dir) == absolute(other.Dir) && other.Dir != ""
		sameMirror := sameTable(sink.Table, other.Table) && sink.DB == other.DB && sink.DBEnv == other.DBEnv
		if sameDir || sameMirror {
			c.fail(at, codeConflict, "give each sink a folder or table of its own",
				"the sinks %s and %s write to the same place", quote(other.Name), quote(sink.Name))
			return
		}
	}
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && !flow.InBucket(path) {
		return whole
	}
	return path
}
