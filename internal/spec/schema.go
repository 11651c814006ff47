package spec

import _ "embed"

// Schema is the JSON Schema of a spec, for editors.
//
//go:embed flow.schema.json
var Schema string
