package capture

import (
	"encoding/json"
	"time"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// position is how far a flow has read. Its JSON is stored.
type position struct {
	Name  string `json:"name"` // of the flows that share the log
	Table string `json:"table"`
	Log   string `json:"log"`
	// Through is a time before which the flow has all commits.
	Through time.Time `json:"through"`
	// Copy and Commits are the sequence of the last transaction that changed the table.
	Copy    int64 `json:"copy"`
	Commits int64 `json:"commits"`
	// State is the table's when it was last compared, and Truncated says that it may have been emptied since.
	State     string `json:"state"`
	Truncated bool   `json:"truncated,omitempty"`

	at dblog.Position // what Log spells
}

// parse gives the zero position for no text.
func parse(server dblog.Server, text string) (p position, err error) {
	if text == "" {
		return p, nil
	}
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		return p, diag.Schema.Errorf("cannot read the stored position in the source's log: %w", err).
			WithHint("it was edited, or written by a later scd2c")
	}
	p.at, err = server.Parse(p.Log)
	if err != nil {
		return p, dblog.Lost("the flow has followed the log of another kind of database")
	}
	return p, nil
}

func (p *position) reaches(t time.Time) {
	if t.After(p.Through) {
		p.Through = t.UTC()
	}
}

func (p position) String() string {
	p.Log = p.at.String()
	text, _ := json.Marshal(p) // of strings, numbers and a time
	return string(text)
}
