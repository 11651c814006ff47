package store

import (
	"crypto/sha256"
	"fmt"
)

// Run is what the calls of run with one id have applied so far. It is kept as JSON.
type Run struct {
	Finished  bool  `json:"finished"`
	LastBatch int64 `json:"last_batch"`
	Counts
}

// RunName names it among the positions.
func RunName(id string) string {
	digest := sha256.Sum256([]byte(id))
	return fmt.Sprintf("run %x", digest[:24])
}
