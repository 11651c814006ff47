package store

import (
	"context"
	"math"
	"slices"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/core/value"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/sql/schema"
)

// LogSurvey is what a flow's stored events show of its log.
type LogSurvey struct {
	Latest    [4]int64 // the highest position
	Committed int64    // that event's time in microseconds; 0 under valid_time

	// Of the highest epoch.
	Incremental bool // it has rows of an incremental snapshot
	LostOffsets bool // an event of PostgreSQL sorts before one with a lower LSN, for lack of a last commit
}

// SurveyLog reads what the stored events of a flow with an old order show of its log. It scans the
// target and aux, so it is for a flow that has stored nothing of its log. It returns nil if there is no event.
func (s Store) SurveyLog(ctx context.Context, l *schema.Layout) (*LogSurvey, error) {
	survey, err := s.latestEvent(ctx, l)
	if survey == nil || err != nil {
		return nil, err
	}
	seq, lowestChange, highestFirst := l.Stored.Seq, int64(math.MaxInt64), int64(0)
	for _, table := range []*ir.Table{l.Target, l.Aux} {
		var incremental, change, first int64
		// On PostgreSQL, an event without a last commit sorts first, whatever its LSN.
		knowsCommit := seq[1].Gt(ir.Int(0))
		lowest := ir.Min(ir.When(knowsCommit, ir.Call(ir.OpGreatest, ir.BigInt, seq[1], seq[2])))
		err := s.conn.Totals(ctx, ir.Where(table.Rows(), seq[0].Eq(ir.Int(survey.Latest[0]))),
			engine.Int(ir.CountIf(seq[3].Eq(ir.Int(flow.AfterPosition))), &incremental),
			engine.Int(lowest.Else(ir.Int(math.MaxInt64)), &change),
			engine.Int(ir.Max(ir.When(ir.Not(knowsCommit), seq[2])), &first))
		if err != nil {
			return nil, err
		}
		survey.Incremental = survey.Incremental || incremental > 0
		lowestChange, highestFirst = min(lowestChange, change), max(highestFirst, first)
	}
	survey.LostOffsets = lowestChange < highestFirst
	return survey, nil
}

func (s Store) latestEvent(ctx context.Context, l *schema.Layout) (survey *LogSurvey, err error) {
	seq, micros := l.Stored.Seq, ir.Int(0)
	if l.Flow.ValidTime == "" {
		micros = ir.Call(ir.OpMicros, ir.BigInt, l.Stored.Time)
	}
	for _, table := range []*ir.Table{l.Target, l.Aux} {
		logged := ir.Where(table.Rows(), seq[0].Ge(ir.Int(0))) // adopted rows are below 0
		rows := ir.SelectFrom(logged, seq.Outputs(), []ir.Output{micros.As("micros")})
		latest := ir.Query{Rows: ir.Sort{Input: rows, Order: seq.Descending(), Limit: 1}}
		err := s.conn.Query(ctx, latest, func(row []value.Value) error {
			var at [4]int64
			for i := range at {
				at[i] = engine.Integer(row[i])
			}
			if survey == nil || slices.Compare(at[:], survey.Latest[:]) > 0 {
				survey = &LogSurvey{Latest: at, Committed: engine.Integer(row[4])}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return survey, nil
}
