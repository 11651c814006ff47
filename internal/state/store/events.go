package store

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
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
	seq, micros, committed := l.Stored.Seq, ir.Int(0), ir.Col("micros", ir.BigInt)
	if l.Flow.ValidTime == "" {
		micros = ir.Call(ir.OpMicros, ir.BigInt, l.Stored.Time)
	}
	logged := func(t *ir.Table) ir.Relation { // adopted rows are below 0
		return ir.SelectFrom(ir.Where(t.Rows(), seq[0].Ge(ir.Int(0))), seq.Outputs(), ir.Set(committed, micros))
	}
	events := ir.With("events", ir.Union{Inputs: []ir.Relation{logged(l.Target), logged(l.Aux)}})
	sorted := ir.SelectFrom(events, seq.Outputs(), ir.Set(committed, committed))
	var survey LogSurvey
	bindings := []engine.Binding{engine.Int(committed, &survey.Committed)}
	for i := range survey.Latest {
		bindings = append(bindings, engine.Int(seq[i], &survey.Latest[i]))
	}
	latest := ir.With("latest", ir.Sort{Input: sorted, Order: seq.Descending(), Limit: 1})
	if found, err := s.conn.Find(ctx, latest, bindings...); !found || err != nil {
		return nil, err
	}
	// On PostgreSQL, an event without a last commit sorts first, whatever its LSN.
	knowsCommit := seq[1].Gt(ir.Int(0))
	lowestChange := ir.Min(ir.When(knowsCommit, ir.Call(ir.OpGreatest, ir.BigInt, seq[1], seq[2])))
	highestFirst := ir.Max(ir.When(ir.Not(knowsCommit), seq[2]))
	return &survey, s.conn.Totals(ctx, ir.Where(events, seq[0].Eq(ir.Int(survey.Latest[0]))),
		engine.Bool(ir.CountIf(seq[3].Eq(ir.Int(flow.AfterPosition))).Gt(ir.Int(0)), &survey.Incremental),
		engine.Bool(lowestChange.Lt(highestFirst), &survey.LostOffsets))
}
