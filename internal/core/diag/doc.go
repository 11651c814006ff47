// Package diag has the one type of error that scd2c reports.
//
// An Error has a kind, which gives the exit code; whether a retry can help; a place; a message; a hint; and the
// values of the input that it quotes. The kind makes it:
//
//	return diag.Data.Errorf("%s is no date", diag.Quote(text)).
//		WithHint("set source.date_format")
//
// It may be wrapped with %w, by this package or by fmt. From then gives the facts of the whole chain.
// The mistakes of a spec go into a List, which reports them all in the order of the file:
//
//	orders.yaml:7:12: unknown column "updatd_at" in the sequence (unknown-column)
//	hint: did you mean "updated_at"?
//
// The package imports nothing else of the project.
package diag
