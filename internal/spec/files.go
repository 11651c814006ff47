package spec

import (
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
)

// pathOrBucket is filePath for a place that may be in a bucket.
func (r *report) pathOrBucket(n *node) string {
	if n == nil || n.kind != scalarKind || !strings.Contains(n.text, "://") {
		return r.filePath(n)
	}
	if !flow.InBucket(n.text) {
		r.fail(n, codeBadValue, "name a path on this machine, or s3://bucket/folder", "%s cannot be this kind of URL", n.label)
		return ""
	}
	if problem := flow.BucketProblem(n.text); problem != "" {
		r.fail(n, codeBadValue, "write s3://bucket/folder", "%s %s", n.label, problem)
		return ""
	}
	return strings.TrimRight(n.text, "/")
}

func (c *checker) checkMarker() {
	n := c.source.get("complete_marker")
	switch name := c.text(n); {
	case name == "" || c.orderUnknown:
	case !c.flow.Source.Snapshots:
		c.forbid(c.source, "applies only to snapshots", "set source.snapshots: true, or take it out", "complete_marker")
	case c.source.get("table") != nil:
		c.forbid(c.source, "applies only to files", "take it out", "complete_marker")
	case strings.ContainsAny(name, `/\*?[`) || strings.Trim(name, ".") == "":
		c.fail(n, codeBadValue, "write a file's name, without a folder or a wildcard, such as _SUCCESS", "%s cannot be %s", n.label, diag.Quote(name))
	default:
		c.flow.Source.Marker = name
	}
}
