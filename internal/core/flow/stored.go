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

// Fingerprint is a hash of the meaning. A compiled script uses it to check that the tables belong to its flow.
func (m *Meaning) Fingerprint() string {
	sum := sha256.Sum256([]byte(m.JSON()))
	return hex.EncodeToString(sum[:])
}
