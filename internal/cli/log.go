package cli

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
)

func (a *app) logCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "log SPEC",
		Short:   "List the batches, with their sources and what they did",
		Example: examples("log flow.yaml", "log flow.yaml --json"),
	}

	return a.onFlow(command, 0, func(ctx context.Context, _ []string) error {
		if a.json {
			return a.noFlowYet(inspect.Log(ctx, a.config, func(l inspect.Logged) error { a.sayJSON(l); return nil }))
		}
		text, number := value.Text.Type(), value.BigInt.Type()
		rows := render.New("table", a.stdout, []value.Column{
			{Name: "batch", Type: number}, {Name: "time", Type: text}, {Name: "source", Type: text},
			{Name: "id", Type: text}, {Name: "events", Type: number}, {Name: "opened", Type: number},
			{Name: "closed", Type: number}, {Name: "corrected", Type: number}, {Name: "state", Type: text},
		})
		if err := inspect.Log(ctx, a.config, func(l inspect.Logged) error { return rows.Add(logRow(l)) }); err != nil {
			return a.noFlowYet(err)
		}
		return rows.Close()
	})
}

// leadingHash matches an id that starts with a whole hash, of which the log shows 12 digits.
var leadingHash = regexp.MustCompile(`^([0-9a-f]{12})[0-9a-f]{52}`)

func logRow(l inspect.Logged) []value.Value {
	number := func(n int64) value.Value { return value.Of(strconv.FormatInt(n, 10)) }
	source, id, state := l.Source, leadingHash.ReplaceAllString(l.ID, "$1"), "applied"
	if source == "" {
		source = string(l.Kind)
	} else if !l.Kind.BringsEvents() {
		source = string(l.Kind) + " of " + source
	}
	if l.Undone {
		state = fmt.Sprintf("undone by %d", l.UndoneBy)
	}
	return []value.Value{number(l.Batch), value.Of(toSeconds(l.Time)), value.Of(source), value.Of(id),
		number(l.Events), number(l.Opened), number(l.Closed), number(l.Corrected), value.Of(state)}
}

func toSeconds(instant string) string { return instant[:len("2006-01-02T15:04:05")] + "Z" }
