package folder

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/scd2c/scd2c/internal/core/render"
)

// edge leads to a flow from another, or from something that is not in the folder.
type edge struct {
	why     reason
	name    string
	outside bool
}

func (f *Flow) edges() (edges []edge) {
	switch source := f.Spec.Settings.Source; {
	case source.Kafka != nil:
		edges = append(edges, edge{reads, "topic " + source.Kafka.Topic, true})
	case len(source.Files) > 0:
		edges = append(edges, edge{reads, "files " + render.WithoutPasswords(strings.Join(source.Files, ", ")), true})
	case source.Elsewhere():
		edges = append(edges, edge{reads, source.Table.Label() + " of another database", true})
	case f.readsView():
		edges = append(edges, edge{reads, source.Table.Label(), true})
	}
	for _, l := range f.links {
		edges = append(edges, edge{l.why, l.to.Name(), false})
	}
	for _, input := range f.Elsewhere() {
		edges = append(edges, edge{joins, input.Target.String() + ", which is not in the folder", true})
	}
	return edges
}

// Graph lists flows in their order, each with what it depends on. All must have a Spec.
func Graph(flows []*Flow) string {
	var b strings.Builder
	for _, f := range flows {
		fmt.Fprintf(&b, "%s (%s)\n", render.Printable(f.Name(), ""), render.Printable(f.Path, ""))
		for _, e := range f.edges() {
			fmt.Fprintf(&b, "  %s %s\n", e.why, render.Printable(e.name, ""))
		}
	}
	return b.String()
}

// Mermaid is Graph as a flowchart, whose arrows point the way that the rows go.
func Mermaid(flows []*Flow) string {
	var nodes, arrows strings.Builder
	ids := map[string]string{}
	node := func(name string, outside bool) string {
		shape := `["` + mermaidText(name) + `"]`
		if outside {
			shape = "(" + shape + ")"
		}
		if ids[shape] == "" {
			ids[shape] = fmt.Sprint("n", len(ids)+1)
			fmt.Fprintf(&nodes, "  %s%s\n", ids[shape], shape)
		}
		return ids[shape]
	}
	arrow := map[reason]string{joins: "==>", reads: "-->", follows: "-. after .->", mayRead: "-. perhaps .->"}
	for _, f := range flows {
		to := node(f.Name(), false)
		for _, e := range f.edges() {
			fmt.Fprintf(&arrows, "  %s %s %s\n", node(e.name, e.outside), arrow[e.why], to)
		}
	}
	return "flowchart LR\n" + nodes.String() + arrows.String()
}

// markup is all that Mermaid, or the Markdown and HTML in its labels, could act on. An underscore within a word is not.
var markup = regexp.MustCompile(`[^\pL\pN _.,/-]|\b_+|_+\b`)

func mermaidText(name string) string {
	return markup.ReplaceAllStringFunc(render.Printable(name, ""), func(found string) (codes string) {
		for _, r := range found {
			codes += fmt.Sprintf("#%d;", r)
		}
		return codes
	})
}
