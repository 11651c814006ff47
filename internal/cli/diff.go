package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
)

func (a *app) diffCommand() *cobra.Command {
	var comparison inspect.Comparison
	command := &cobra.Command{
		Use:   "diff SPEC --from X --to Y",
		Short: "List the keys that were added, removed or changed between two times",
		Long: "Compare each key's row at one time with its row at another, and print the old and the new values.\n" +
			"A key has changed if a tracked column differs. What happened in between plays no part.",
		Example: examples("diff flow.yaml --from 2025-02-28 --to 2025-03-31",
			"diff flow.yaml --from 100 --to 200 --key 7 --format jsonl"),
	}
	flags := command.Flags()
	flags.StringVar(&comparison.From, "from", "", "the time or sequence `X` of the old values")
	flags.StringVar(&comparison.To, "to", "", "the time or sequence `Y` of the new values")
	key := flags.String("key", "", "only this key, as `V[,V]`")
	how := addRowFlags(command)
	flags.SortFlags = false
	require(command, "from", "to")

	return a.onFlow(command, 0, func(ctx context.Context, _ []string) error {
		if flags.Changed("key") {
			comparison.Key = splitValues(*key)
		}
		return a.list(ctx, how, comparison)
	})
}
