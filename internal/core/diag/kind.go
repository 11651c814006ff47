package diag

// Kind says what is at fault.
type Kind string

// The kinds of error.
const (
	Spec        Kind = "spec"        // the spec or the call
	Data        Kind = "data"        // the input
	Schema      Kind = "schema"      // the stored tables, or the columns of the source
	Connection  Kind = "connection"  // a server, a file, or the way to it
	Lock        Kind = "lock"        // another writer
	Difference  Kind = "difference"  // verify or golden found a difference, or status --check a problem
	Interrupted Kind = "interrupted" // a signal, or the caller's context, ended the call
	Internal    Kind = "internal"    // scd2c, or a cause that it does not know
)

// Exit codes.
const (
	Refused   = 1 // the data or the database refused
	Misused   = 2 // the call or the spec is wrong
	Different = 3 // a check found something
)

// ExitCode returns the process's exit code for err.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	return From(err).Kind.exitCode()
}

func (k Kind) exitCode() int {
	switch k {
	case Spec:
		return Misused
	case Difference:
		return Different
	}
	return Refused
}
