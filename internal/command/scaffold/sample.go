package scaffold

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/source/files"
	"github.com/scd2c/scd2c/internal/source/sources"
	"github.com/scd2c/scd2c/internal/spec"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// FromPath returns a spec, to be kept in specDir, for files like the one at path. The path - is stdin.
func FromPath(ctx context.Context, path, specDir string, stdin io.Reader) (Spec, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Spec{}, diag.Spec.Errorf("%s is a folder", path).
			WithHint("name one file in it; source.files in the spec can then name the folder")
	}
	sample, err := files.Sample(ctx, path, files.Options{Stdin: stdin, StdinName: "standard input"})
	if err != nil {
		return Spec{}, diag.Spec.Wrap(err)
	}
	defer sample.Close()
	src := sample.Parts[0]
	if path == "-" {
		return FromFile(ctx, src, "")
	}
	pattern := filepath.ToSlash(relativeTo(specDir, path))
	allParts, err := files.MarkedPattern(ctx, path, pattern)
	if err != nil {
		return Spec{}, err
	} else if allParts == "" {
		return FromFile(ctx, src, pattern)
	}
	// The file's folder has a marker. If the folder is a snapshot, the spec waits for that.
	d := &draft{sourceName: fileStem(src.Name)}
	d.source.Files, d.source.Marker = []string{allParts}, files.UsualMarker
	for folder := range strings.SplitSeq(allParts, "/") {
		if !strings.Contains(folder, "*") && fileStem(folder) != "" {
			d.sourceName = folder // since parts are named alike in every table
		}
	}
	return d.fromFile(ctx, src)
}

// relativeTo spells a relative path as it is seen from a folder, or else in full.
func relativeTo(folder, path string) string {
	whole, err := filepath.Abs(path)
	if err != nil || filepath.IsAbs(path) || flow.InBucket(path) {
		return path
	}
	folder, _ = filepath.Abs(folder) // the working directory is known by now
	if relative, err := filepath.Rel(folder, whole); err == nil {
		return relative
	}
	return whole
}

// FromTopic returns a spec for a topic, from its first messages.
func FromTopic(ctx context.Context, topic Topic) (Spec, error) {
	text := "{target: t, keys: k, sequence_by: s, source: {kafka: " + topic.yaml() + "}}"
	reader, err := spec.Parse("--kafka", []byte(text))
	if err != nil {
		return Spec{}, err
	}
	request := source.Request{Spec: reader, Limits: source.Limits{Rows: sampleRows, FromStart: true}}
	stream, err := sources.For(request).Open(ctx, request)
	if err != nil {
		return Spec{}, err
	}
	defer func() { _ = stream.Close() }() // it was only read
	sample, err := stream.Next(ctx)
	if errors.Is(err, io.EOF) || err == nil && sample.Parts[0].Size == 0 {
		return Spec{}, diag.Data.Errorf("the topic %q has no messages to take columns from", topic.Name).
			WithHint("try again once it has some")
	} else if err != nil {
		return Spec{}, err
	}
	src := sample.Parts[0]
	d := &draft{sourceName: lastName(topic.Name), topic: topic, startsLate: src.Message(1).Offset > 0}
	return d.fromFile(ctx, src)
}

// FromDatabase returns a spec, to be kept in specDir, for a table of db. address is empty if db is the flow's own.
func FromDatabase(
	ctx context.Context, db *engine.DB, name flow.TableName, address, specDir string,
) (written Spec, err error) {
	if spec.QueryHoldsPassword(name.Query) {
		return written, diag.Spec.Errorf("the query holds a password").WithHint(spec.QueryPasswordHint)
	}
	from := flow.Source{Table: name, DB: address}
	if spec.HoldsPassword(address) {
		from.DB, from.DBEnv = "", "SOURCE_DB"
	} else if address != "" && db.Embedded() {
		from.DB = relativeTo(specDir, address)
	}
	err = db.With(ctx, func(c *engine.Conn) error {
		described, err := c.Describe(ctx, schema.Foreign(name))
		if err != nil {
			return err
		}
		var columns []value.Column
		var key []string
		for _, column := range described {
			columns = append(columns, column.Column)
			if column.InPrimaryKey {
				key = append(key, column.Name)
			}
		}
		var sample [][]value.Value
		all := ir.Refer(columns...)
		rows := ir.SelectFrom(schema.Foreign(name, all...).Rows(), all.Map(schema.RawText).As(all))
		first := ir.Sort{Input: rows, Limit: sampleRows}
		err = c.Query(ctx, ir.Query{Rows: first}, func(texts []value.Value) error {
			row := make([]value.Value, len(texts))
			for i, cell := range texts {
				if cell.Valid { // one that does not fit says nothing of the column's role
					row[i], _ = value.Parse(cell.Text, columns[i].Type)
				}
			}
			sample = append(sample, row)
			return nil
		})
		written = FromTable(from, columns, key, sample)
		return err
	})
	return written, err
}
