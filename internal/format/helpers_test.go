package format_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/infer"
)

func source(name, content string) format.Source {
	return format.Source{Name: name, Data: strings.NewReader(content), Size: int64(len(content))}
}

// config reads columns from "id bigint; name text". The first is the key.
func config(t testing.TB, columns string, reading flow.Reading) format.Config {
	cfg := format.Config{Reading: reading}
	for i, column := range strings.Split(columns, "; ") {
		name, typeName, _ := strings.Cut(column, " ")
		typ, err := value.ParseType(typeName)
		if err != nil {
			t.Fatal(err)
		}
		cfg.Columns = append(cfg.Columns, format.Column{Column: value.Column{Name: name, Type: typ}, Key: i == 0})
	}
	return cfg
}

// transcript reads src and tells what came of it, one line for each row, warning and error.
func transcript(src format.Source, cfg format.Config) string {
	var lines []string
	cfg.Warn = func(warning *diag.Error) { lines = append(lines, "warning: "+warning.Error()) }
	err := format.Read(context.Background(), src, cfg, func(row *format.Row) error {
		lines = append(lines, describe(row, cfg))
		return nil
	})
	if err != nil {
		lines = append(lines, "error: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func describe(row *format.Row, cfg format.Config) string {
	var cells []string
	for i, v := range row.Values {
		cells = append(cells, value.Display(v, cfg.Columns[i].Type))
		if !v.Valid {
			cells[i] = "NULL"
		}
	}
	text := strings.Join(cells, "|")
	if e := row.Event; e.Action != "" {
		position := ",,"
		switch s := e.Stamp; {
		case !e.Time.Valid || s.Committed.IsZero() || s.Tombstone:
		case s.Log != "":
			position = fmt.Sprintf("%d,%d,%d", s.Position[0], s.Position[1], s.Position[2])
		default:
			position = fmt.Sprintf("%d,,", s.Committed.UnixMicro())
		}
		text = fmt.Sprintf("%s %s @%s %s", e.Action, text, position, e.Time.Text)
	}
	if row.Problem != nil {
		problem := diag.Error{Message: row.Problem.Message, Hint: row.Problem.Hint}
		text += fmt.Sprintf(" bad line %d %v: %s", row.Line, row.Unreadable, &problem)
	}
	return text
}

// expect compares with want, in which "…" stands for any text.
func expect(t *testing.T, got, want string) {
	t.Helper()
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(got, parts[0])
	for i, part := range parts[1:] {
		if i == len(parts)-2 {
			ok, rest = ok && strings.HasSuffix(rest, part), ""
		} else if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	if !ok || rest != "" {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func inferred(cfg format.Config, sources ...format.Source) string {
	columns, err := infer.Columns(context.Background(), sources, cfg)
	if err != nil {
		return "error: " + err.Error()
	}
	var spelled []string
	for _, c := range columns {
		spelled = append(spelled, c.Name+" "+c.Type.String())
	}
	return strings.Join(spelled, "; ")
}
