package capture

import (
	"context"

	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// Lag says what the source keeps for a flow that has stored a position, and under which name.
// It fails with dblog.ErrLost if that is no longer all that the flow needs.
func Lag(ctx context.Context, from flow.Source, stored string) (name string, r dblog.Retention, err error) {
	server, err := Server(from)
	if err != nil {
		return "", r, err
	}
	defer func() { _ = server.Close() }() // it was only read
	p, err := parse(server, stored)
	if err == nil {
		err = server.Check(ctx, p.Name, p.at)
	}
	if err == nil {
		r, err = server.Retention(ctx, p.Name, p.at)
	}
	return p.Name, r, err
}
