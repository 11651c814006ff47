package flow

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
)

// JSON is the meaning as it is stored.
func (m *Meaning) JSON() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		panic(err) // it holds nothing that JSON cannot
	}
	return strings.TrimSpace(text.String())
}

// Fingerprint is a digest of the meaning, by which a script knows its own flow.
func (m *Meaning) Fingerprint() string {
	sum := sha256.Sum256([]byte(m.JSON()))
	return hex.EncodeToString(sum[:])
}
