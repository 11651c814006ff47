package record

// Spelling is a way to write a value that says how others in its column would have to be read. The values are stored.
type Spelling string

// The spellings.
const (
	LocalTime    Spelling = "local"         // a time without an offset
	OffsetTime   Spelling = "offset"        // a time with one, or a count since 1970
	DecimalComma Spelling = "decimal comma" // 2,5, without source.decimal_mark
	PointOrGroup Spelling = "point"         // 1.234 read as a fraction, without source.decimal_mark
)
