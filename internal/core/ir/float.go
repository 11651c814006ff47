package ir

// Operations on a user's columns of 32-bit floats.
const (
	OpFloatText Op = "floattext" // RawText, in which such a float has the fewest digits that tell it from all others
	OpAsFloat   Op = "asfloat"   // a double, rounded to 32 bits
)
