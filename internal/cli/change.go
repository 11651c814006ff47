package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/admin"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/sql/program"
)

// proposer says what a command would do, and does it if told to act.
type proposer func(ctx context.Context, act bool) (admin.Proposal, error)

// changing completes a command that shows what it would do, and does it only with --yes.
func (a *app) changing(command *cobra.Command, propose proposer) *cobra.Command {
	yes := command.Flags().Bool("yes", false, "make the change; without this it is only shown")
	printSQL := command.Flags().Bool("sql", false, "print the SQL that --yes would run")
	return a.onFlow(command, 0, func(ctx context.Context, _ []string) error {
		if *yes && *printSQL {
			return diag.Spec.Errorf("give --sql to review, or --yes to act, not both")
		}
		proposal, err := propose(ctx, *yes)
		switch {
		case err != nil:
			return err
		case len(proposal.Lines) == 0 && proposal.SQL == "":
			a.note("there is nothing to do")
			a.sayChanges(statusIdle, "", nil)
		case *printSQL:
			return a.writeSQL(proposal.SQL, nil)
		case *yes:
			a.sayChanges(statusApplied, "done:", proposal.Lines)
		default:
			a.sayChanges(statusProposed, "nothing is changed yet; with --yes this would:", proposal.Lines)
		}
		return nil
	})
}

func (a *app) sayChanges(status, title string, changes []string) {
	if a.json {
		a.sayJSON(struct {
			head
			Changes []string `json:"changes"`
		}{a.head(status), list(changes)})
	} else if title != "" {
		a.say("%s", strings.Join(append([]string{title}, changes...), "\n  "))
	}
}

func (a *app) undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "undo SPEC --batch N[,N]",
		Short: "Take batches back, and keep all the others",
		Long: "Make the flow what it would be had those batches never come. " +
			"The undo is itself a batch, which aggregates and sinks follow.\n" +
			"Their files are not applied again unless run is given --again.",
		Example: examples("log flow.yaml", "undo flow.yaml --batch 12", "undo flow.yaml --batch 12,15-17 --yes"),
	}
	batches := command.Flags().StringSlice("batch", nil,
		"the batches, as `N[,N]` with the numbers that log prints; 5-7 is a range")
	require(command, "batch")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		numbers, err := program.ParseBatches(strings.Join(*batches, ","))
		if err != nil {
			return admin.Proposal{}, diag.Spec.Errorf("--batch: %w", err).WithHint("scd2c log lists the numbers")
		}
		return admin.Undo(ctx, a.config, numbers, act)
	})
}

func (a *app) migrateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "migrate SPEC",
		Short: "Bring the stored flow in line with a changed spec",
		Long: "Bring the stored flow in line with a changed spec. " +
			"A different track list recomputes past history from the\n" +
			"stored events, and a different state_schema moves scd2c's own tables.\n" +
			"A migration that is interrupted finishes when it is run again.",
		Example: examples("migrate flow.yaml", "migrate flow.yaml --rename town=city --yes"),
	}
	pairs := command.Flags().StringSlice("rename", nil, "a column's new name, as `OLD=NEW`; may be repeated")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		renames := map[string]string{}
		for _, pair := range *pairs {
			from, to, _ := strings.Cut(pair, "=")
			if from == "" || to == "" || renames[from] != "" {
				return admin.Proposal{}, diag.Spec.Errorf("cannot use --rename %q", pair).
					WithHint("give each column once, as OLD=NEW")
			}
			renames[from] = to
		}
		return admin.Migrate(ctx, a.config, renames, act)
	})
}

func (a *app) adoptCommand() *cobra.Command {
	var adoption admin.Adoption
	command := &cobra.Command{
		Use:   "adopt SPEC --table TABLE",
		Short: "Start a new flow from a history made by another tool",
		Long: "Start a new flow from a history made by dbt snapshots, Databricks, hand-written SQL or another flow.\n" +
			"Gaps become deletes, overlaps are refused, and the old table is only read.",
		Example: examples("adopt flow.yaml --table customers_snapshot",
			"adopt flow.yaml --table old_dim --start eff_from --end eff_to --yes"),
	}
	flags := command.Flags()
	table := flags.String("table", "", "the `TABLE` in --db that holds the old history")
	flags.StringVar(&adoption.Start, "start", "",
		"its start `COLUMN` (default: dbt_valid_from, __START_AT or valid_from)")
	flags.StringVar(&adoption.End, "end", "", "its end `COLUMN`")
	inclusive := flags.Bool("inclusive-ends", false,
		"its ends are a version's last day or instant, not the first after it")
	flags.StringVar(&adoption.OpenEnd, "open-end", "",
		"the `END` from which on a row is current (default: NULL, or over 100 years ahead)")
	flags.StringVar(&adoption.SurrogateKey, "surrogate-key", "",
		"its `COLUMN` of ids, such as dbt_scd_id, which the versions then keep in output.surrogate_key")
	flags.StringVar(&adoption.Deleted, "deleted", "",
		"its `COLUMN` that is true of a row that stands for a delete (default: dbt_is_deleted)")
	flags.StringVar(&adoption.Ignore, "ignore", "", "a `COLUMN` of the old tool's own, which the source does not have")
	require(command, "table")
	command.MarkFlagsRequiredTogether("start", "end")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		adoption.Table = flow.ParseTableName(*table)
		if flags.Changed("inclusive-ends") {
			adoption.InclusiveEnds = inclusive
		}
		return admin.Adopt(ctx, a.config, adoption, act)
	})
}

func (a *app) forgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "forget SPEC --key V[,V]",
		Short: "Erase keys, and drop their later events",
		Long: "Erase keys from all of the flow's tables, and drop their later events.\n" +
			"A DuckDB file is written anew.\n" +
			"Input files, backups and what sinks have already received are beyond its reach.",
		Example: examples("forget flow.yaml --key 7 --yes", "forget flow.yaml --key 7 --key 8 --yes"),
	}
	texts := command.Flags().StringArray("key", nil,
		"a key, as `V[,V]` with a value for each of its columns; may be repeated")
	require(command, "key")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		var keys [][]string
		for _, text := range *texts {
			keys = append(keys, splitValues(text))
		}
		return admin.Forget(ctx, a.config, keys, act)
	})
}

func (a *app) compactCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "compact SPEC --before X",
		Short: "Drop the aux rows that only events older than X could need",
		Long: "Drop the aux rows that only events older than X could need. The target stays as it is.\n" +
			"From then on, such events are counted and skipped, and no earlier batch can be undone.",
		Example: examples("compact flow.yaml --before 2024-01-01 --yes"),
	}
	before := command.Flags().String("before", "", "a sequence value, as `X[,X]` if the sequence has several columns")
	require(command, "before")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		return admin.Compact(ctx, a.config, splitValues(*before), act)
	})
}

func (a *app) resetCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reset SPEC",
		Short: "Drop the flow's own tables, and nothing else",
		Long: "Drop the flow's own tables, and nothing else. " +
			"The record of forgotten keys stays, so that no reload brings them back.",
		Example: examples("reset flow.yaml --yes"),
	}
	all := command.Flags().Bool("all", false, "also drop the record of forgotten keys")
	return a.changing(command, func(ctx context.Context, act bool) (admin.Proposal, error) {
		return admin.Reset(ctx, a.config, *all, act)
	})
}
