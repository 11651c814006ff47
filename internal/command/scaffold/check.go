package scaffold

import (
	"cmp"
	"context"

	"github.com/scd2c/scd2c/internal/format"
	"github.com/scd2c/scd2c/internal/format/record"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/spec"
)

// checkAgainst reads the sample as the spec says to, and notes the first thing that a run would refuse.
func (d *draft) checkAgainst(ctx context.Context, src format.Source) {
	if err := d.readAsWritten(ctx, src); err != nil && ctx.Err() == nil {
		d.notef("As it stands, scd2c run refuses the sample:\n%v", err)
	}
}

func (d *draft) readAsWritten(ctx context.Context, src format.Source) error {
	parsed, err := spec.Parse("the spec", []byte(d.yaml()))
	if err != nil {
		return err
	}
	f, err := parsed.Resolve(spec.Known{})
	if err != nil {
		return err
	}
	spellings := format.Spellings{}
	cfg := source.Reading(parsed, f)
	cfg.Tombstones = f.Source.IsStream()
	cfg.Spelled = func(c format.Column, s record.Spelling) error { return spellings.Note(c, s, "") }
	return format.Read(ctx, src, cfg, func(row *format.Row) error {
		if row.Problem != nil {
			return row.Problem.WithHint("%s, or set on_bad_row: quarantine", cmp.Or(row.Problem.Hint, "correct it"))
		}
		return nil
	})
}
