package program

import "github.com/scd2c/scd2c/internal/core/diag"

// ErrSecretAsText refuses rows with secrets on an engine whose capabilities have RowsAsText.
var ErrSecretAsText = diag.Spec.Errorf("this engine takes rows only as part of a statement, which it keeps and shows, " +
	"so secret cannot be kept").
	WithHint("take the secret columns out before the rows come here, or read them from a table of the cluster, with " +
		"source.table")
