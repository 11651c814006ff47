package load

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/scd2c/scd2c/compiler"
	"github.com/scd2c/scd2c/internal/command/quarantine"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/core/ir"
	"github.com/scd2c/scd2c/internal/engine"
	"github.com/scd2c/scd2c/internal/source"
	"github.com/scd2c/scd2c/internal/sql/program"
	"github.com/scd2c/scd2c/internal/sql/schema"
	"github.com/scd2c/scd2c/internal/state/session"
	"github.com/scd2c/scd2c/internal/state/store"
)

// ErrNothingNew says that a table has no rows that are news, so that reading it makes no batch.
var ErrNothingNew = errors.New("nothing new")

// Loader loads the batches of one run.
type Loader struct {
	Session           *session.Session
	Follow, FromStart bool
	Permanent         bool   // what it writes stays, as in no dry run or trial
	PositionName      string // of the spec's source

	Warn        func(subject, message string) // of one subject only the first counts
	Progress    func(b *source.Batch, doing string, done, total int64)
	Commit      func(ctx context.Context, write func() error) error
	UndoneLoads func(context.Context) (ids []string, err error)

	Layout    *schema.Layout    // nil until Use
	Options   program.Options   // of the steps; a batch may change them
	Positions map[string]string // those that have committed, by name

	input       program.Input
	compiled    *program.Batch
	compiledFor program.Options
	cursor      cursorProgress
	resumedLog  string // stands in for a stored log that the flow does not have yet
	matched     bool   // a message was of the flow's table
	otherTable  string // one that source.only_table left out
}

// Use has the batches from now on go to these tables.
func (l *Loader) Use(layout *schema.Layout, options program.Options) {
	l.Layout, l.Options, l.input, l.compiled = layout, options, program.NewInput(layout, options), nil
}

// Steps apply the input table under the present Options. They are compiled only when those have changed.
func (l *Loader) Steps(split bool) (*program.Batch, error) {
	options := l.Options
	options.Split = split
	if l.compiled == nil || !reflect.DeepEqual(options, l.compiledFor) {
		steps, err := compiler.For(l.Layout).Batch(l.Session.Conn.Capabilities(), options)
		if err != nil {
			return nil, err
		}
		l.compiled, l.compiledFor = &steps, options
	}
	return l.compiled, nil
}

// Store is the bookkeeping of the tables in use, which may be scratch tables.
func (l *Loader) Store() store.Store { return store.New(l.Session.Conn, l.Layout.Meta) }

func (l *Loader) flow() *flow.Flow { return l.Layout.Flow }

// Input is one batch as rows. It outlives a lost connection, so that the batch is decoded once.
type Input struct {
	*Loader
	Rows     int64
	Viewed   bool                // the database reads the file by itself, anew for each statement
	Contexts quarantine.Contexts // of the rows that may be set aside

	batch     *source.Batch
	spool     *engine.Spool // the decoded rows, once they are all there
	feed      feed
	spellings spellings
}

// NewInput reads nothing yet.
func (l *Loader) NewInput(b *source.Batch) *Input { return &Input{Loader: l, batch: b} }

// Close drops the decoded rows.
func (in *Input) Close() {
	for _, spool := range []*engine.Spool{in.spool, in.feed.doubts.spool} {
		if spool != nil {
			spool.Close()
		}
	}
}

// Load fills the input table anew, for the batch with this id. It sets the Content of a batch that is a table.
func (in *Input) Load(ctx context.Context, id string) (err error) {
	conn := in.Session.Conn
	in.Options.Doubts = nil
	if in.batch.InDatabase {
		create := ir.Prepare.Step(ir.Create{Table: in.input.Table}, "")
		if err := conn.MakeEmpty(ctx, engine.Room{}, create); err != nil {
			return err
		}
		return in.readTable(ctx)
	}
	in.Viewed = in.viewParquet(ctx)
	if in.Viewed || ctx.Err() != nil {
		return ctx.Err()
	}
	if in.spool == nil {
		in.spool, err = in.decode(ctx, id)
		if err != nil {
			return err
		}
	}
	in.Rows = in.spool.Rows
	in.Progress(in.batch, "loading", 0, 0)
	doubts := in.feed.doubts
	in.Options.Doubts = slices.Sorted(maps.Keys(doubts.kinds)) // for the batch's steps to settle
	if err := conn.Fill(ctx, in.spool); err != nil || doubts.spool == nil {
		return err
	}
	return conn.Fill(ctx, doubts.spool)
}
