package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/scaffold"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

func (a *app) initCommand() *cobra.Command {
	var table, query, sourceDB, manifest, output string
	var topic scaffold.Topic
	var tls, captures bool
	command := &cobra.Command{
		Use:   "init (FILE | --table TABLE | --query SELECT | --kafka BROKERS --topic TOPIC | --dbt MANIFEST)",
		Short: "Write a commented spec from a sample file, a table or a topic",
		Long: "Write a commented spec from a sample file, a table or a topic. The types come from the sample.\n" +
			"The keys and the sequence are guesses: check them before the first run, since they " +
			"cannot change later.\n" +
			"With --dbt, write a spec for each snapshot, and print the commands that adopt their tables.",
		Example: examples("init changes.csv -o flow.yaml",
			"init --table changes --db mysql://me@localhost/shop -o flow.yaml",
			"init --table customers --source-db postgres://me@localhost/shop --capture -o flow.yaml",
			"init --kafka localhost:9092 --topic shop.customers -o flow.yaml",
			"init --dbt target/manifest.json -o flows"),
		Args: func(c *cobra.Command, args []string) error {
			samples := append([]string{table, query, topic.Name, manifest}, args...)
			samples = slices.DeleteFunc(samples, func(s string) bool { return s == "" })
			ofTopic := slices.ContainsFunc([]string{"kafka", "topic", "registry", "sasl", "tls"}, c.Flags().Changed)
			switch {
			case ofTopic && (topic.Brokers == "" || topic.Name == ""):
				return errors.New("a topic needs both --kafka and --topic")
			case len(samples) != 1:
				return errors.New("name one sample file, or give --table, --query, --topic or --dbt")
			case manifest != "" && (output == "" || spec.IsYAML(output)):
				return errors.New("--dbt writes a spec for each snapshot, so name a folder with -o")
			case len(args) == 1 && spec.IsYAML(args[0]):
				return diag.Spec.Errorf("%s is a spec, but stands where a sample of data belongs", args[0]).
					WithHint("name the spec to write with -o")
			case captures && (sourceDB == "" || query != ""):
				return errors.New("--capture needs --table and --source-db")
			case sourceDB != "" && table == "" && query == "":
				return errors.New("--source-db says where --table is, so give that too")
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error {
			var written scaffold.Spec
			var err error
			if c.Flags().Changed("tls") {
				topic.TLS = &tls
			}
			switch specDir := filepath.Dir(output); {
			case manifest != "":
				return a.initFromDBT(manifest, output)
			case topic.Name != "":
				written, err = scaffold.FromTopic(c.Context(), topic)
			case captures:
				written, err = scaffold.FromLog(c.Context(), table, sourceDB)
			case table != "":
				written, err = a.specFromTable(c.Context(), flow.ParseTableName(table), sourceDB, specDir)
			case query != "":
				written, err = a.specFromTable(c.Context(), flow.QueryTable(query), sourceDB, specDir)
			default:
				written, err = scaffold.FromPath(c.Context(), args[0], specDir, a.stdin)
			}
			if err != nil {
				return err
			}
			if err := a.writeSpec(written.YAML, output); err != nil {
				return err
			}
			a.tellDoubts(written, output)
			if a.json {
				a.sayJSON(a.initLine(written, output))
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&table, "table", "", "a `TABLE` in --db to read instead of a file")
	flags.StringVar(&query, "query", "", "a `SELECT` to read in place of --table")
	flags.StringVar(&sourceDB, "source-db", "",
		"the `DATABASE` that has --table, if the history is to be kept in another")
	flags.BoolVar(&captures, "capture", false, "follow --table in the log of --source-db")
	flags.StringVar(&topic.Brokers, "kafka", "", "the `BROKERS` that have --topic, as host:port with commas between")
	flags.StringVar(&topic.Name, "topic", "", "a `TOPIC` whose first messages to read instead of a file")
	flags.StringVar(&topic.Registry, "registry", "", "the `URL` of the topic's schema registry")
	flags.StringVar(&topic.SASL, "sasl", "",
		"the brokers' login `MECHANISM`, for SCD2C_KAFKA_USER and SCD2C_KAFKA_PASSWORD")
	flags.BoolVar(&tls, "tls", false, "connect to the brokers with TLS (default: with --sasl)")
	flags.StringVar(&manifest, "dbt", "", "the `MANIFEST` of a dbt project whose snapshots to take over")
	flags.StringVarP(&output, "output", "o", "",
		"the `FILE` to write, with the spec's JSON Schema beside it for editors (default: standard output); "+
			"with --dbt, the folder")
	return command
}

// initLine is the JSON for a spec.
type initLine struct {
	head
	Spec     string   `json:"spec"`
	Output   string   `json:"output,omitempty"`
	Guesses  []string `json:"guesses"`
	Warnings []string `json:"warnings"`
	Snapshot string   `json:"snapshot,omitempty"`
	Adopt    string   `json:"adopt,omitempty"`
}

func (a *app) initLine(written scaffold.Spec, output string) initLine {
	return initLine{head: a.head(statusOK), Spec: written.YAML, Output: output,
		Guesses: list(written.Guesses), Warnings: list(written.Notes)}
}

func (a *app) specFromTable(
	ctx context.Context, table flow.TableName, sourceDB, specDir string,
) (scaffold.Spec, error) {
	if sourceDB != "" {
		db, err := session.OpenSource(drivers.Open, sourceDB, a.options)
		if err != nil {
			return scaffold.Spec{}, err
		}
		written, err := scaffold.FromDatabase(ctx, db, table, sourceDB, specDir)
		return written, session.ExplainSource(errors.Join(err, db.Close()))
	}
	options, err := engine.WithEnvironment(a.options)
	if err != nil {
		return scaffold.Spec{}, err
	}
	options.ReadOnly = true
	db, err := drivers.Open(a.address(), options)
	if err != nil {
		return scaffold.Spec{}, err
	}
	written, err := scaffold.FromDatabase(ctx, db, table, "", specDir)
	return written, errors.Join(err, db.Close())
}

func (a *app) writeSpec(text, output string) error {
	if output == "" && a.json {
		return nil // its line has the text
	} else if output == "" {
		return a.write(text, nil)
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return diag.Connection.Wrap(err)
	}
	err := writeNew(output, text)
	if errors.Is(err, fs.ErrExist) {
		return diag.Spec.Errorf("%s exists", output).WithHint("remove it, or choose another name")
	} else if err == nil {
		err = writeNew(filepath.Join(filepath.Dir(output), "flow.schema.json"), spec.Schema)
	}
	if errors.Is(err, fs.ErrExist) { // another spec's schema serves
		return nil
	}
	return diag.Connection.Wrap(err)
}

// tellDoubts repeats on the terminal what the spec's comments say, since a spec that runs is seldom read.
func (a *app) tellDoubts(written scaffold.Spec, output string) {
	for _, note := range written.Notes {
		a.note("warning: " + note)
	}
	if len(written.Guesses) > 0 {
		a.note("these are guesses from the sample:\n  " + strings.Join(written.Guesses, "\n  "))
	}
	if output == "" {
		return
	}
	a.specPath = output
	then := "then"
	if a.db != "" { // not repeated, since it may hold a password
		then = "then, with the same --db"
	}
	if len(written.Guesses) > 0 {
		then = "check its keys and sequence, " + then
	}
	a.note(fmt.Sprintf("wrote %s; %s: scd2c run %[1]s", output, then))
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
