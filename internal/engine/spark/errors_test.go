package spark

import (
	"errors"
	"testing"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

func TestADenialIsKnownUnderAnyHint(t *testing.T) {
	for a, isDenied := range map[answer]bool{
		{state: "42501"}: true,
		{exceptions: `["org.apache.hadoop.security.AccessControlException","java.io.IOException"]`}: true,
		{message: "java.nio.file.AccessDeniedException: s3a://lake/shop.db"}:                        true,
		{class: "TABLE_OR_VIEW_NOT_FOUND", state: "42P01"}:                                          false,
	} {
		err := diag.Schema.Errorf("reading: %w", a.explain()).WithHint("try again")
		if errors.Is(err, engine.ErrDenied) != isDenied {
			t.Errorf("%#v gives %v", a, err)
		}
	}
}
