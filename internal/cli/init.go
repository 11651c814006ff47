package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/folder"
	"github.com/scd2c/scd2c/internal/command/scaffold"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/engine/drivers"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/source/kafka"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/state/session"
)

func (a *app) initCommand() *cobra.Command {
	var table, sourceDB, output string
	var topic scaffold.Topic
	var tls bool
	command := &cobra.Command{
		Use:   "init (FILE | --table TABLE | --kafka BROKERS --topic TOPIC)",
		Short: "Write a commented spec from a sample file, a table or a topic",
		Long: "Write a commented spec from a sample file, a table or a topic. The types come from the sample.\n" +
			"The keys and the sequence are guesses: check them before the first run, since they cannot change later.",
		Example: "  scd2c init changes.csv -o flow.yaml\n" +
			"  scd2c init --table changes --db mysql://me@localhost/shop -o flow.yaml\n" +
			"  scd2c init --kafka localhost:9092 --topic shop.customers -o flow.yaml",
		Args: func(c *cobra.Command, args []string) error {
			samples := slices.DeleteFunc(append([]string{table, topic.Name}, args...), func(s string) bool {
				return s == ""
			})
			ofTopic := slices.ContainsFunc([]string{"kafka", "topic", "registry", "sasl", "tls"}, c.Flags().Changed)
			if ofTopic && (topic.Brokers == "" || topic.Name == "") {
				return errors.New("a topic needs both --kafka and --topic")
			}
			if len(samples) != 1 {
				return errors.New("name one sample file, or give --table or --topic")
			}
			if len(args) == 1 && folder.IsYAML(args[0]) {
				return diag.Data.Errorf("%s is a spec, but stands where a sample of data belongs", args[0]).
					WithHint("name the spec to write with -o")
			}
			if sourceDB != "" && table == "" {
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
			if topic.Name != "" {
				written, err = specFromTopic(c.Context(), topic)
			} else if sourceDB != "" {
				written, err = a.specFromOtherDatabase(c.Context(), table, sourceDB, output)
			} else if table != "" {
				written, err = a.specFromTable(c.Context(), table)
			} else {
				written, err = a.specFromFile(c.Context(), args[0], output)
			}
			if err != nil {
				return err
			}
			if err := a.writeSpec(written.YAML, output); err != nil {
				return err
			}
			a.tellDoubts(written, output)
			return nil
		},
	}
	command.Flags().StringVar(&table, "table", "", "a `TABLE` in --db to read instead of a file")
	command.Flags().StringVar(&sourceDB, "source-db", "", "the `DATABASE` that has --table, if the history is to be kept in another")
	command.Flags().StringVar(&topic.Brokers, "kafka", "",
		"the `BROKERS` that have --topic, as host:port with commas between")
	command.Flags().StringVar(&topic.Name, "topic", "", "a `TOPIC` whose first messages to read instead of a file")
	command.Flags().StringVar(&topic.Registry, "registry", "", "the `URL` of the topic's schema registry")
	command.Flags().StringVar(&topic.SASL, "sasl", "",
		"the brokers' login `MECHANISM`, for SCD2C_KAFKA_USER and SCD2C_KAFKA_PASSWORD")
	command.Flags().BoolVar(&tls, "tls", false, "connect to the brokers with TLS (default: with --sasl)")
	command.Flags().StringVarP(&output, "output", "o", "", "the `FILE` to write, with the spec's JSON Schema beside it for editors (default: standard output)")
	return command
}

func (a *app) specFromTable(ctx context.Context, table string) (scaffold.Spec, error) {
	options, err := engine.WithEnvironment(a.options)
	if err != nil {
		return scaffold.Spec{}, err
	}
	options.ReadOnly = true
	db, err := drivers.Open(a.address(), options)
	if err != nil {
		return scaffold.Spec{}, err
	}
	written, err := scaffold.SpecFromTable(ctx, db, flow.Source{Table: flow.ParseTableName(table)})
	return written, errors.Join(err, db.Close())
}

func (a *app) specFromOtherDatabase(ctx context.Context, table, address, output string) (scaffold.Spec, error) {
	db, err := session.OpenSource(address, a.options)
	if err != nil {
		return scaffold.Spec{}, err
	}
	defer func() { _ = db.Close() }() // it was only read
	source := flow.Source{Table: flow.ParseTableName(table), DB: address}
	if spec.HoldsPassword(address) {
		source.DB, source.DBEnv = "", "SOURCE_DB"
	} else if db.Embedded() && !filepath.IsAbs(address) {
		source.DB, err = relativeTo(filepath.Dir(output), address)
		if err != nil {
			return scaffold.Spec{}, err
		}
	}
	written, err := scaffold.SpecFromTable(ctx, db, source)
	return written, session.ExplainSource(err)
}

func specFromTopic(ctx context.Context, topic scaffold.Topic) (scaffold.Spec, error) {
	settings, err := topic.Settings()
	if err != nil {
		return scaffold.Spec{}, err
	}
	stream, err := kafka.Open(ctx, settings, "", source.Limits{Rows: scaffold.SampleRows, FromStart: true})
	if err != nil {
		return scaffold.Spec{}, err
	}
	defer func() { _ = stream.Close() }() // it was only read
	sample, err := stream.Next(ctx)
	if errors.Is(err, io.EOF) || err == nil && sample.Parts[0].Size == 0 {
		return scaffold.Spec{}, diag.Data.Errorf("the topic %q has no messages to take columns from", topic.Name).
			WithHint("try again once it has some")
	} else if err != nil {
		return scaffold.Spec{}, err
	}
	return scaffold.FromTopic(ctx, sample.Parts[0], topic)
}

func (a *app) specFromFile(ctx context.Context, path, output string) (scaffold.Spec, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return scaffold.Spec{}, diag.Spec.Errorf("%s is a folder", path).
			WithHint("name one file in it; source.files in the spec can then name the folder")
	}
	sample, err := files.Sample(ctx, path, files.Options{Stdin: a.stdin, StdinName: "standard input"})
	if err != nil {
		return scaffold.Spec{}, diag.Spec.Wrap(err)
	}
	defer sample.Close()
	if path == "-" {
		return scaffold.FromFile(ctx, sample.Parts[0], "")
	}
	pattern := path
	if !filepath.IsAbs(path) && !flow.InBucket(path) {
		pattern, err = relativeTo(filepath.Dir(output), path)
		if err != nil {
			return scaffold.Spec{}, err
		}
	}
	pattern = filepath.ToSlash(pattern)
	allParts, err := files.MarkedPattern(ctx, path, pattern)
	if err != nil {
		return scaffold.Spec{}, err
	} else if allParts != "" {
		return scaffold.FromPart(ctx, sample.Parts[0], allParts, files.UsualMarker)
	}
	return scaffold.FromFile(ctx, sample.Parts[0], pattern)
}

func relativeTo(folder, path string) (string, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	path, err = filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.Rel(folder, path)
}

func (a *app) writeSpec(text, output string) error {
	if output == "" {
		_, err := io.WriteString(a.stdout, text)
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o777); err != nil {
		return err
	}
	if err := writeNew(output, text); errors.Is(err, fs.ErrExist) {
		return diag.Spec.Errorf("%s exists", output).WithHint("remove it, or choose another name")
	} else if err != nil {
		return err
	}
	if err := writeNew(filepath.Join(filepath.Dir(output), "flow.schema.json"), spec.Schema); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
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
	a.note(fmt.Sprintf("wrote %s; check its keys and sequence, %s: scd2c run %[1]s", output, then))
}

func writeNew(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
