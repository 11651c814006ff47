package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/scd2c/scd2c/internal/command/inspect"
	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/render"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format/parquet"
	"github.com/scd2c/scd2c/internal/state/session"
)

var rowFormats = append(slices.Clone(render.Formats), "parquet")

// rowFlags say how a command prints its rows.
type rowFlags struct {
	command        *cobra.Command
	format, output string
	sql            bool
	timeline       func(inspect.Heading) bool // whether the rows are all the versions of one key; may be nil
}

func addRowFlags(command *cobra.Command) *rowFlags {
	how, flags := &rowFlags{command: command}, command.Flags()
	flags.StringVar(&how.format, "format", "table", "the `FORMAT`: table, csv, jsonl or parquet")
	flags.StringVarP(&how.output, "output", "o", "", "the `FILE` to write the rows to (default: standard output)")
	flags.BoolVar(&how.sql, "sql", false, "print the SQL, and do not run it")
	completeWith(command, "format", rowFormats)
	return how
}

func (how *rowFlags) hasFormat() bool { return how.command.Flags().Changed("format") }

func (a *app) checkRowFlags(how *rowFlags) error {
	switch err := checkFormat(how.format, rowFormats); {
	case err != nil:
		return err
	case how.output != "" && how.sql:
		return diag.Spec.Errorf("--output is for rows, and --sql reads none")
	case how.output != "" && !how.hasFormat():
		return diag.Spec.Errorf("--output needs --format").WithHint("give --format csv, jsonl, parquet or table")
	case how.output != "" || how.sql:
	case a.json && how.hasFormat():
		return diag.Spec.Errorf("--json and --format both say what goes to standard output").
			WithHint("leave one out, or send the rows to a file with --output")
	case how.format == "parquet" && isTerminal(a.stdout):
		return diag.Spec.Errorf("Parquet is not for a terminal").WithHint("name a file with --output")
	}
	return nil
}

// mayDraw reports whether the rows go to a person who has asked for no format.
func (a *app) mayDraw(how *rowFlags) bool { return isTerminal(a.stdout) && !how.hasFormat() && !a.json }

// list prints some rows of the flow, or their query.
func (a *app) list(ctx context.Context, how *rowFlags, rows inspect.Rows) error {
	if err := a.checkRowFlags(how); err != nil {
		return err
	} else if how.sql {
		return a.writeSQL(inspect.SQL(ctx, a.config, rows))
	}
	return a.printRows(how, func(start inspect.Start) error { return inspect.Read(ctx, a.config, rows, start) })
}

// printRows prints the rows that read gives, or writes them to --output.
func (a *app) printRows(how *rowFlags, read func(inspect.Start) error) error {
	var heading inspect.Heading
	var count int64
	write := func(to io.Writer) error {
		var rows render.Rows
		err := read(func(h inspect.Heading) func([]value.Value) error {
			heading, rows = h, a.newRows(how, to, h)
			return func(row []value.Value) error { count++; return diag.Connection.Wrap(rows.Add(row)) }
		})
		if err != nil {
			return err
		}
		return diag.Connection.Wrap(rows.Close())
	}
	if how.output == "" {
		return a.noRowsYet(write(a.stdout))
	}
	if err := a.replaceFile(how.output, write); err != nil || !a.json {
		return a.noRowsYet(err)
	}
	a.sayJSON(struct {
		head
		Output  string   `json:"output"`
		Rows    int64    `json:"rows"`
		Key     []string `json:"key,omitempty"`
		Start   string   `json:"start,omitempty"`
		End     string   `json:"end,omitempty"`
		OpenEnd string   `json:"open_end,omitempty"`
	}{a.head(statusOK), how.output, count, heading.Key, heading.Start, heading.End, heading.OpenEnd})
	return nil
}

func (a *app) newRows(how *rowFlags, to io.Writer, h inspect.Heading) render.Rows {
	switch {
	case a.json && how.output == "":
		return render.Enclosed(to, h.Columns)
	case how.format == "parquet":
		return parquet.NewWriter(to, h.Columns)
	case how.timeline != nil && how.timeline(h) && a.mayDraw(how):
		return render.Timeline{Columns: h.Columns, Key: h.Key, Start: h.Start, End: h.End, OpenEnd: h.OpenEnd}.To(to)
	}
	return render.New(how.format, to, h.Columns)
}

// noRowsYet is noFlowYet for a command that prints rows.
func (a *app) noRowsYet(err error) error {
	if errors.Is(err, session.ErrNoFlow) {
		return a.idle(err.Error())
	}
	return err
}

// replaceFile leaves the file as it was unless write succeeds.
func (a *app) replaceFile(path string, write func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() || isFile(old, a.address()) || isFile(old, a.specPath) {
			return diag.Spec.Errorf("--output %s is the database, the spec, or no plain file", path).
				WithHint("choose another name")
		}
		linked, _ := filepath.EvalSymlinks(path)
		path, mode = cmp.Or(linked, path), old.Mode().Perm()
	}
	unfinished := filepath.Join(filepath.Dir(path), ".scd2c-"+rand.Text()+".tmp")
	file, err := os.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return diag.Connection.Errorf("cannot write %s: %w", path, errors.Unwrap(err)).
			WithHint("check that its folder exists and is writable")
	}
	defer func() { _ = os.Remove(unfinished) }() // it is gone once renamed
	if err := errors.Join(write(file), diag.Connection.Wrap(file.Close())); err != nil {
		return err
	}
	return diag.Connection.Wrap(os.Rename(unfinished, path))
}

func isFile(info fs.FileInfo, path string) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(info, other)
}
