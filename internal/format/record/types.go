package record

import (
	"encoding/base64"

	"github.com/scd2c/scd2c/internal/core/value"
)

// Types are what a schema says of a record that has been rewritten as JSON: by image ("" for the
// record itself, or a member such as "after"), and then by field.
type Types map[string]map[string]value.Type

// Apply gives the cells of an image their types, and the forms that JSON could not show.
func (t Types) Apply(image string, cells []Cell) {
	fields := t[image]
	for i := 0; fields != nil && i < len(cells); i++ {
		c := &cells[i]
		c.SchemaType = fields[c.Name]
		if c.Form != String && c.Form != DatabaseText {
			continue
		}
		switch c.SchemaType.Kind {
		case value.Text, value.JSON:
			c.Form = DatabaseText
		case value.Date, value.Time, value.Timestamp, value.TimestampTZ, value.UUID:
			c.Form = ISO
		case value.Blob:
			if bytes, err := base64.StdEncoding.DecodeString(c.Text); err == nil {
				c.Form, c.Text = Bytes, string(bytes)
			}
		}
	}
}
