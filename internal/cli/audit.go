package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/state/session"
)

func (a *app) logCommand() *cobra.Command {
	command := a.onFlow(&cobra.Command{
		Use:     "log SPEC",
		Short:   "List the batches, with their sources and what they did",
		Example: "  scd2c log flow.yaml\n  scd2c log flow.yaml --json",
	}, 0, func(ctx context.Context, config session.Config, _ []string) error {
		if a.json {
			return a.noFlowYet(inspect.Log(ctx, config, func(l inspect.Logged) error { a.sayJSON(l); return nil }))
		}
		rows := render.New("table", a.stdout, logColumns())
		if err := inspect.Log(ctx, config, func(l inspect.Logged) error { return rows.Add(logRow(l)) }); err != nil {
			return a.noFlowYet(err)
		}
		return rows.Close()
	})
	command.Flags().BoolVar(&a.json, "json", false, "print one line of JSON for each batch, with its whole id and all its counts")
	return command
}

func logColumns() []value.Column {
	text, number := value.Text.Type(), value.BigInt.Type()
	return []value.Column{{Name: "batch", Type: number}, {Name: "time", Type: text}, {Name: "source", Type: text}, {Name: "id", Type: text},
		{Name: "events", Type: number}, {Name: "opened", Type: number}, {Name: "closed", Type: number}, {Name: "corrected", Type: number}, {Name: "state", Type: text}}
}

func logRow(l inspect.Logged) []value.Value {
	const hashDigits, shownDigits = 64, 12
	number := func(n int64) value.Value { return value.Of(strconv.FormatInt(n, 10)) }
	source, id, state := l.Source, l.ID, "applied"
	if source == "" {
		source = string(l.Kind)
	} else if !l.Kind.BringsEvents() {
		source = string(l.Kind) + " of " + source
	}
	if len(id) >= hashDigits && isHex(id[:hashDigits]) {
		id = id[:shownDigits] + id[hashDigits:]
	}
	if l.Undone {
		state = fmt.Sprintf("undone by %d", l.UndoneBy)
	}
	return []value.Value{number(l.Batch), value.Of(toSeconds(l.Time)), value.Of(source), value.Of(id),
		number(l.Events), number(l.Opened), number(l.Closed), number(l.Corrected), value.Of(state)}
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func toSeconds(instant string) string { return instant[:len("2006-01-02T15:04:05")] + "Z" }

var timelineMarks = map[string]string{
	program.Opened: "●", program.Current: "●", program.NoChange: "├", program.Superseded: "├", program.Deleted: "○", program.Truncated: "○",
}

func (a *app) explainCommand() *cobra.Command {
	var format, key string
	var printSQL bool
	var command *cobra.Command
	command = a.onFlow(&cobra.Command{
		Use:     "explain SPEC --key V[,V]",
		Short:   "List a key's events, each with its batch, its source and what it did",
		Example: "  scd2c explain flow.yaml --key 7",
	}, 0, func(ctx context.Context, config session.Config, _ []string) error {
		if err := checkFormat(format); err != nil {
			return err
		}
		x, err := inspect.Explain(ctx, config, splitValues(key), printSQL)
		switch {
		case err != nil:
			return a.noFlowYet(err)
		case printSQL:
			_, err = fmt.Fprint(a.stdout, x.SQL)
			return err
		case len(x.Events) == 0:
			a.note("the flow has no event for " + x.Key)
			return nil
		case isTerminal(a.stdout) && !command.Flags().Changed("format"):
			return x.Draw(a.stdout, timelineMarks)
		}
		return x.Print(format, a.stdout)
	})
	flags := command.Flags()
	flags.StringVar(&key, "key", "", "the key, as `V[,V]` with one value for each of its columns")
	flags.StringVar(&format, "format", "table", "the `FORMAT`: table, csv or jsonl; on a terminal the default is a timeline")
	flags.BoolVar(&printSQL, "sql", false, "print the queries, and run none")
	require(command, "key")
	completeWith(command, "format", render.Formats)
	return command
}
