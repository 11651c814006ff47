package capture

import (
	"cmp"
	"context"
	"time"

	"github.com/scd2c/scd2c/internal/core/flow"
)

// Lag is how far a flow is behind its source, and what that costs there. Its JSON is part of what status --json prints.
type Lag struct {
	Name     string    `json:"name"` // of the slot and the publication
	Position string    `json:"position,omitempty"`
	Through  time.Time `json:"read_through,omitzero"`
	// The rest is as in dblog.Retention.
	Behind  int64 `json:"behind_bytes"`
	Held    int64 `json:"held_bytes"`
	Left    int64 `json:"left_bytes"`
	Expires int64 `json:"expires_seconds,omitempty"`
}

// Measure asks the source about a flow that shares its log under a name, and may have stored a position.
// It fails with dblog.ErrLost if the log is no longer all that the flow needs.
func Measure(ctx context.Context, from flow.Source, name, stored string) (*Lag, error) {
	server, err := Server(from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = server.Close() }() // it was only read
	p, err := parse(server, stored)
	if err == nil && stored == "" { // its copy is under way, or was killed
		p.at, err = server.End(ctx)
	} else if err == nil {
		err = server.Check(ctx, p.Name, p.at)
	}
	if err != nil {
		return nil, err
	}
	name = cmp.Or(p.Name, name)
	r, err := server.Retention(ctx, name, p.at)
	if err != nil {
		return nil, err
	}
	return &Lag{name, p.Log, p.Through, r.Behind, r.Held, r.Left, int64(r.Expires.Seconds())}, nil
}
